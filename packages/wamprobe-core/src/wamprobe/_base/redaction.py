"""Keeps credentials, hosts, user names and home paths out of everything that is stored."""

import contextlib
import getpass
import math
import re
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .options import OPTION_START

REDACTED = "<redacted>"
_PRIVATE_KEY = re.compile(
    r"secret|passw|passphrase|credential|bearer|cookie|authorization|(token|key)$|(^|[_.-])"
    r"(token|pass|pwd?|pat|auth|jwt|signature|session|login|user(name)?|host(name)?|address|email)"
    r"($|[_.-])",
    re.IGNORECASE,
)
_DIGEST_KEY = re.compile(r"revision|commit|sha|hash|digest|fingerprint", re.IGNORECASE)
_KNOWN_TOKEN = re.compile(r"\b(hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox\w-|AKIA|eyJ)[\w.-]{12,}")
_TOKEN_LIKE = re.compile(r"(?=\w*\d)(?=\w*[A-Za-z])[A-Za-z0-9]{20,}")
_URL = re.compile(r"\b([a-z][a-z0-9+.-]*)://\S*", re.IGNORECASE)
_ABSOLUTE_PATH = re.compile(r"(?<![\w./<>~-])(?:[A-Za-z]:)?(?:[/\\][^/\\,:=]+){2,}[/\\]?")
_OPTION = re.compile(r"(\s*[A-Za-z_][\w.-]*)=(.*)", re.DOTALL)


def is_private(key: str) -> bool:
    """Whether an option or field of this name may hold a credential, a user or a host."""
    return bool(_PRIVATE_KEY.search(key))


def scrub(value: Any, specs: Iterable[str] = ()) -> Any:
    """JSON data that is safe to publish.

    Private values in `specs`, which are `NAME,key=value` texts, go wherever they recur.
    """
    secrets = {
        match[2]
        for spec in specs
        for part in OPTION_START.split(spec)
        if (match := _OPTION.fullmatch(part)) and is_private(match[1]) and len(match[2]) >= 6
    }
    names = [socket.gethostname()]
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        names.append(getpass.getuser())
    patterns = [re.escape(secret) for secret in sorted(secrets, key=len, reverse=True)]
    patterns += [rf"(?<![\w-]){re.escape(name)}(?![\w-])" for name in names if len(name) >= 3]
    return _scrub(value, "", re.compile("|".join([_KNOWN_TOKEN.pattern, *patterns])))


def _scrub(value: Any, key: str, private: re.Pattern[str]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if is_private(key):
        return REDACTED
    if isinstance(value, Mapping):
        return {str(name): _scrub(item, str(name), private) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrub(item, key, private) for item in value]
    if isinstance(value, int | float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str | Path):
        parts = (_scrub_part(part, key) for part in OPTION_START.split(str(value)))
        return private.sub(REDACTED, ",".join(parts))
    return f"<{type(value).__name__}>"  # Arrays and objects may be weights.


def _scrub_part(text: str, key: str) -> str:
    if option := _OPTION.fullmatch(text):
        name, value = option.groups()
        return f"{name}={REDACTED if is_private(name) else _scrub_part(value, name)}"
    text = _URL.sub(rf"\1://{REDACTED}", text)
    text = _ABSOLUTE_PATH.sub(_shorten, text)
    return text if _DIGEST_KEY.search(key) else _TOKEN_LIKE.sub(REDACTED, text)


def _shorten(match: re.Match[str]) -> str:
    path = Path(match[0].replace("\\", "/"))
    if path.is_relative_to(Path.cwd()) and not Path.home().is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd()).as_posix()
    return f".../{path.name}"
