"""Keeps credentials, hosts, user names and home paths out of everything that is stored."""

import contextlib
import getpass
import math
import re
import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core._base.options import OPTION_START

from .credentials import (
    OPTION,
    REDACTED,
    conceal,
    is_credential,
    known_credentials,
    may_be_credential,
    words,
)

_PERSONAL = re.compile(r"(^|_)(login|user(_?name)?|host(_?name)?|addr(ess)?|ip|e_?mail)s?$")
_NOBODYS = {"root", "user", "admin", "ubuntu", "runner", "localhost", "app", "test", "dev", "node"}
"""Names that say nothing of who or where, and are ordinary words too."""
_URL = re.compile(r"(?<![\w+.-])([a-z][a-z0-9+.-]*)://\S*", re.IGNORECASE)
_ADDRESS = re.compile(
    # An account on a host, but not a repository at a revision or an image at a digest.
    rf"(?:{REDACTED}@\S+|(?<![\w.+-])[\w.+-]+@(?!sha\d)[\w.-]*(?::\S+|\.[A-Za-z]{{2,}}\b(?![\w.-]*\d)"
    r"|(?:\.\d+){3}))|\b\d{1,3}(?:\.\d{1,3}){3}:\d+"
)
_HOME = re.compile(
    r"(?<![\w.~-])(?:[A-Za-z]:)?[/\\]+(?:home|Users)[/\\]+[^/\\\s,:=\"']+(?![^\s,:\"'])"
)
_ABSOLUTE_PATH = re.compile(r"(?<![\w./<>~-])(?:[A-Za-z]:)?(?:[/\\][^/\\,:=]+){2,}[/\\]?")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}")
_HASHED = re.compile(
    r"rev|commit|sha|hash|digest|fingerprint|md5|sum|etag|git|version|snapshot|signature"
    r"|checkpoint|ckpt|weights|model|encoder|vae|stats|data|code|config",
    re.IGNORECASE,
)
_SERVICE = re.compile(r"wandb|comet|\bapi\b", re.IGNORECASE)
"""Their keys look like commits."""


def is_access(name: str) -> bool:
    """Whether an option or field of this name holds a credential, a user or a host."""
    return is_credential(name) or bool(_PERSONAL.search(words(name)))


def scrub(value: Any, specs: Iterable[str] = ()) -> Any:
    """JSON data that is safe to publish.

    Credentials in the environment and in `specs`, which are `NAME,key=value` texts, go wherever
    they recur. Hashes stay.
    """
    if value is None:
        return None
    return _Scrubber(known_credentials(specs, _credentials_in(value))).data(value, "")


def _credentials_in(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _credentials_in(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _credentials_in(item, name)
    elif isinstance(value, str) and is_credential(name):
        yield value


class _Scrubber:
    def __init__(self, credentials: list[str]) -> None:
        self._credentials = credentials
        host = socket.gethostname()
        names = [host, host.partition(".")[0]]
        with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
            names.append(getpass.getuser())
        own = [re.escape(name) for name in names if len(name) >= 3 and name not in _NOBODYS]
        self._own_names = re.compile(rf"(?<![\w-])(?:{'|'.join(own) or '(?!)'})(?![\w-])")

    def data(self, value: Any, name: str, within: str = "") -> Any:
        """`name` is the value's own key, and `within` holds the keys above it."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool):
            return value
        if _is_private(name, value):
            return REDACTED
        if isinstance(value, Mapping):
            return self._mapping(value, f"{within} {name}")
        if isinstance(value, list | tuple):
            named = zip(value, _names_in(value, name), strict=True)
            return [self.data(item, own, f"{within} {name}") for item, own in named]
        if isinstance(value, int | float):
            return value if math.isfinite(value) else str(value)
        if isinstance(value, str | Path):
            return self._text(str(value), f"{within} {name}")
        return f"<{type(value).__name__}>"  # Arrays and objects may be weights.

    def _mapping(self, mapping: Mapping[Any, Any], within: str) -> dict[str, Any]:
        scrubbed: dict[str, Any] = {}
        for key, item in mapping.items():
            shown = self._text(str(key), within)
            if shown in scrubbed:  # Two paths may shorten to one.
                shown = f"{shown} ({len(scrubbed) + 1})"
            # A file's name, unlike an option's, says nothing of the value under it.
            name = "" if re.search(r"[/\\]|\.(json|pt|bin|txt)$", str(key)) else str(key)
            scrubbed[shown] = self.data(item, name, within if name else f"{within} sha")
        return scrubbed

    def _text(self, text: str, within: str) -> str:
        for value in self._credentials:  # Before the text is split, as one may hold a comma.
            text = text.replace(value, REDACTED)
        return ",".join(self._part(part, within) for part in OPTION_START.split(text))

    def _part(self, text: str, within: str) -> str:
        if option := OPTION.fullmatch(text):
            name, value = option.groups()
            if _is_private(name, value):
                return f"{name}={REDACTED}"
        text = _URL.sub(rf"\1://{REDACTED}", text)
        text = _ADDRESS.sub(REDACTED, conceal(text, ()))
        text = _ABSOLUTE_PATH.sub(_shorten, _HOME.sub("~", text))
        text = self._own_names.sub(REDACTED, text)

        def judge(word: re.Match[str]) -> str:
            context = f"{within} {text[max(0, word.start() - 60) : word.start()]}"
            return REDACTED if _looks_random(word[0], context) else word[0]

        return _LONG_WORD.sub(judge, text)


def _is_private(name: str, value: Any) -> bool:
    return bool(name) and (is_access(name) or may_be_credential(name, value))


def _names_in(items: Sequence[Any], name: str) -> list[str]:
    """The name of each item: the flag before it, the first of a pair, or else the list's."""
    names = [name] * len(items)
    for position, item in enumerate(items[:-1]):
        if isinstance(item, str) and re.fullmatch(
            r"--?[\w.-]+" if len(items) > 2 else r"[\w.-]+", item
        ):
            names[position + 1] = item
    return names


def _looks_random(word: str, context: str) -> bool:
    """Whether a long run of letters and digits is neither a hash nor a name."""
    if word.isalpha() or word.isdigit():
        return False
    if re.fullmatch(r"[0-9a-f]+|[0-9A-F]+", word):
        # The nearest name decides, as in {"wandb": {"commit": ...}}.
        hashed, service = (_last(names, context) for names in (_HASHED, _SERVICE))
        return service > hashed or (hashed < 0 and len(word) < 64)
    spoken = [
        part
        for part in re.findall(r"[A-Z][a-z]{2,}|[a-z]{5,}", word)
        if len(re.findall(r"(?i)[aeiouy]", part)) >= len(part) / (5 if part[0].isupper() else 3)
        and not re.search(r"(?i)[^aeiouy]{4}|q[^u]", part)
    ]
    return sum(map(len, spoken)) < 0.7 * len(word)


def _last(pattern: re.Pattern[str], text: str) -> int:
    return max((match.start() for match in pattern.finditer(text)), default=-1)


def _shorten(match: re.Match[str]) -> str:
    path = Path(match[0].replace("\\", "/"))
    if path.is_relative_to(Path.cwd()) and not Path.home().is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd()).as_posix()
    is_home = path == Path.home() or path.parent.name in ("home", "Users")
    return "~" if is_home else f".../{path.name}"
