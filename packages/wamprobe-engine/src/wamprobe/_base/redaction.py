"""Keeps credentials, URLs and the home folder out of everything that is stored."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .credentials import REDACTED, conceal, is_credential, known_credentials
from .specs import OPTION_START

_URL = re.compile(r"(?<![\w+.-])([a-z][a-z0-9+.-]*)://\S*", re.IGNORECASE)
_SSH_URL = re.compile(r"(?<![\w.+-])[\w.+-]+@(?!sha\d)[\w.-]+:\S+")
"""`user@host:path`, but not an image at a digest."""
_ANY_HOME = re.compile(r"(?<![\w.~-])(?:[A-Za-z]:)?[/\\]+(?:home|Users)[/\\]+[^/\\\s,:=\"']+")


def scrub(value: Any, specs: Iterable[str] = ()) -> Any:
    """JSON data that is safe to publish.

    Credentials in the environment and in `specs`, which are `NAME,key=value` texts, are removed
    wherever they recur.
    """
    if value is None:
        return None
    return _scrubbed(value, "", known_credentials(specs, _credentials_in(value, "")))


def _named_items(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """A container's items, each named by its key, by the flag before it, or else by `name`."""
    if isinstance(value, Mapping):
        yield from ((str(key), item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        for before, item in zip(["", *value], value, strict=False):
            is_name = isinstance(before, str) and (len(value) == 2 or before.startswith("-"))
            yield (before if is_name and re.fullmatch(r"[\w.-]+", before) else name), item


def _credentials_in(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, str) and is_credential(name, value):
        yield value
    for key, item in _named_items(value, name):
        yield from _credentials_in(item, key)


def _scrubbed(value: Any, name: str, known: list[str]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if name and is_credential(name, value):
        return REDACTED
    if isinstance(value, Mapping):
        scrubbed: dict[str, Any] = {}
        for key, item in _named_items(value, name):
            shown = _scrubbed_text(key, known)
            if shown in scrubbed:  # Two URLs become the same text.
                shown = f"{shown} ({len(scrubbed) + 1})"
            scrubbed[shown] = _scrubbed(item, key, known)
        return scrubbed
    if isinstance(value, list | tuple):
        return [_scrubbed(item, key, known) for key, item in _named_items(value, name)]
    if isinstance(value, int | float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str | Path):
        return _scrubbed_text(str(value), known)
    return f"<{type(value).__name__}>"  # Arrays and objects may be weights.


def _scrubbed_text(text: str, known: list[str]) -> str:
    for value in known:  # Before the text is split, as one may hold a comma.
        text = text.replace(value, REDACTED)
    # A URL ends where the next option begins.
    text = ",".join(_URL.sub(rf"\1://{REDACTED}", part) for part in OPTION_START.split(text))
    text = _SSH_URL.sub(REDACTED, conceal(text, ()))
    if (home := Path.home()).name:
        text = re.sub(rf"(?<![\w.~-]){re.escape(str(home))}(?![\w.-])", "~", text)
    return _ANY_HOME.sub("~", text)
