"""Calls a factory with options that are given as text."""

import contextlib
import difflib
import inspect
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .errors import UsageError

T = TypeVar("T")

_BOOLEANS = {"true": True, "false": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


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
        accepted = _accepted(build, named[key]) if key in named else ()
        values[key] = _convert(text, accepted, f"the option {key!r} of {what}")
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in values:
            raise UsageError(f"{what} needs the option {name}=...")
    return build(**values)


def _accepted(build: Callable[..., Any], parameter: inspect.Parameter) -> tuple[Any, ...]:
    """The plain types and literal values that a parameter takes; empty if it takes others too."""
    if parameter.annotation is parameter.empty:
        return (str,) if isinstance(parameter.default, str) else ()
    target = getattr(build, "func", build)
    function = inspect.unwrap(target.__init__ if inspect.isclass(target) else target)
    # One at a time, since another annotation may name a type that only a type checker imports.
    alone = types.SimpleNamespace(__annotations__={"option": parameter.annotation})
    try:
        hint = typing.get_type_hints(alone, getattr(function, "__globals__", {}))["option"]
    except (NameError, AttributeError, TypeError):
        return ()
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    accepted: list[Any] = []
    for member in typing.get_args(hint) if is_union else [hint]:
        kind = typing.get_origin(member) or member
        if kind is typing.Literal:
            accepted += typing.get_args(member)
        elif kind in (*_KINDS, types.NoneType):
            accepted.append(kind)
        elif inspect.isclass(kind) and issubclass(kind, os.PathLike):
            accepted.append(str)
        else:
            return ()
    return tuple(accepted)


def _convert(text: str, accepted: tuple[Any, ...], what: str) -> Any:
    accepted = accepted or (*_KINDS, types.NoneType)
    literals = {str(value): value for value in accepted if not inspect.isclass(value)}
    if text in literals:
        return literals[text]
    if types.NoneType in accepted and text.lower() in ("none", "null"):
        return None
    if bool in accepted and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    for kind in (int, float):
        if kind in accepted:
            with contextlib.suppress(ValueError):
                return kind(text)
    if str in accepted:
        return text
    expected = [*literals, *(words for kind, words in _KINDS.items() if kind in accepted)]
    raise UsageError(f"{what} must be {' or '.join(expected)}, not {text!r}")
