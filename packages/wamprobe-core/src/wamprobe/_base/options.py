"""`NAME[,key=value...]`, and calling a factory with such options."""

import contextlib
import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .errors import UsageError

T = TypeVar("T")

OPTION_START = re.compile(r",(?=\s*[A-Za-z_][\w.-]*=)")
_BOOLEANS = {"true": True, "false": False}
_KINDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}


def parse_spec(text: str) -> tuple[str, dict[str, str]]:
    """The name and the options, still as text. A comma not followed by `key=` is kept."""
    name, *parts = OPTION_START.split(text)
    options: dict[str, str] = {}
    for part in parts:
        key, _, value = part.partition("=")
        key = key.strip().replace("-", "_")
        if key in options:
            raise UsageError(f"the option {key!r} is given twice")
        options[key] = value.strip()
    return name.strip(), options


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = sorted(known)
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from: {', '.join(known)}" if known else "there are none"


def call_with_options(build: Callable[..., T], options: Mapping[str, str], what: str) -> T:
    """Call `build`, reading each option as the type that its parameter is annotated with."""
    signature = inspect.signature(build)
    named = {
        name: parameter
        for name, parameter in signature.parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    open_ended = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    values = {}
    for key, text in options.items():
        if key not in named and not open_ended:
            raise UsageError(f"{what} has no option {key!r}; {suggest(key, named)}")
        kinds = _accepted_kinds(named[key]) if key in named else set()
        values[key] = _convert(text, kinds, f"the option {key!r} of {what}")
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in values:
            raise UsageError(f"{what} needs the option {name}=...")
    return build(**values)


def _accepted_kinds(parameter: inspect.Parameter) -> set[str]:
    """Names of the plain types in the annotation; empty if it allows others too."""
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return {"str"} if isinstance(parameter.default, str) else set()
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    kinds = {"str" if "Path" in part else part.strip() for part in text.split("|")}
    return kinds if kinds <= {*_KINDS, "None"} else set()


def _convert(text: str, kinds: set[str], what: str) -> Any:
    allowed = kinds or {*_KINDS, "None"}
    if "None" in allowed and text.lower() in ("none", "null"):
        return None
    if "bool" in allowed and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    for kind in (int, float):
        if kind.__name__ in allowed:
            with contextlib.suppress(ValueError):
                return kind(text)
    if "str" in allowed:
        return text
    expected = " or ".join(words for kind, words in _KINDS.items() if kind in allowed)
    raise UsageError(f"{what} must be {expected}, not {text!r}")
