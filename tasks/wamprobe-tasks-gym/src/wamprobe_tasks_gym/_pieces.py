"""What a user supplies for an environment, as Python objects or as text from the command line."""

import functools
import hashlib
import inspect
import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import StateGroup, UsageError, load_attribute

_REFERENCE = re.compile(r".+:[A-Za-z_][\w.]*")


def resolve(piece: Any) -> Any:
    """The object that `file.py:attr` or `module:attr` names; anything else as it is."""
    named = isinstance(piece, str) and (_REFERENCE.fullmatch(piece) or piece.endswith(".py"))
    return load_attribute(piece) if named else piece


def function(piece: Any, option: str, *parameters: str) -> Any:
    """The function that `piece` is or names, or None. It must take these parameters."""
    if (target := resolve(piece)) is None:
        return None
    try:
        inspect.signature(target).bind(*parameters)
    except TypeError:
        raise UsageError(
            f"{option} must be a function of ({', '.join(parameters)}), written as file.py:name"
        ) from None
    except ValueError:  # A compiled function has no signature.
        pass
    return target


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(item) for item in re.split(r"[,\s]+", text.strip("[]() "))]
    except ValueError:
        raise UsageError(
            f"{option} must be numbers, as in {option}=0,1, or file.py:name, not {text!r}"
        ) from None


def position_group(positions: Any, unit: str) -> StateGroup:
    columns = np.ravel(numbers(positions, "positions") if isinstance(positions, str) else positions)
    if columns.dtype.kind not in "iuf" or not np.isfinite(columns).all() or (columns % 1).any():
        raise UsageError(f"positions must be column numbers, as in positions=0,1, not {positions}")
    return StateGroup("position", columns.tolist(), unit)


def checked_groups(groups: Any, size: int) -> tuple[StateGroup, ...]:
    """The user's groups, which must fit a state of `size` columns."""
    if not isinstance(groups, Sequence) or not all(isinstance(g, StateGroup) for g in groups):
        raise UsageError("groups must be a list of wamprobe.StateGroup, written as file.py:NAME")
    for group in groups:
        if max(group.indices) >= size:
            raise UsageError(
                f"group {group.name!r} names column {max(group.indices)}, and the state has "
                f"{size} columns, counted from 0"
            )
    return tuple(groups)


def describe(piece: Any) -> Any:
    """A piece as JSON data, the same in every process."""
    if isinstance(piece, np.ndarray | np.generic):
        return describe(piece.tolist())
    if isinstance(piece, float) and not np.isfinite(piece):
        return str(piece)
    if isinstance(piece, str | int | float | None):
        return piece
    if isinstance(piece, list | tuple | range):
        return [describe(item) for item in piece]
    if isinstance(piece, dict):
        return {str(key): describe(item) for key, item in piece.items()}
    if isinstance(piece, StateGroup):
        return describe(attrs.asdict(piece))
    if isinstance(piece, functools.partial):
        return describe([piece.func, piece.args, piece.keywords])
    return getattr(piece, "__qualname__", type(piece).__qualname__)


def digest(*pieces: Any) -> str:
    """A hash of the pieces' own source or values. It does not cover the code that they call."""
    texts = []
    for piece in pieces:
        texts.append(repr(describe(piece)))
        code = piece.func if isinstance(piece, functools.partial) else piece
        try:
            texts.append(inspect.getsource(code))
        except (OSError, TypeError):  # Data, or typed at a prompt.
            continue
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
