"""The options of the task `gym`, which come as Python objects or as text from the command line."""

import contextlib
import functools
import hashlib
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import StateGroup, UsageError, load_attribute
from wamprobe_core.plugin import suggest

_REFERENCE = re.compile(r".+:[A-Za-z_][\w.]*|.*\.py")
MAX_WARMUP = 10_000
FUNCTIONS = {
    "state": ("env",),
    "scorer": ("states", "goal"),
    "candidates": ("observation", "rng", "count", "horizon"),
    "policy": ("observation", "rng"),
    "starts": ("env", "rng"),
    "goal_frames": ("env", "camera"),
    "succeeds": ("states", "goal"),
}
"""The options that must be functions, with their parameters. Fingerprints depend on this order."""


def check(options: Mapping[str, Any], known: Sequence[str]) -> None:
    """Refuse options that are unknown, out of range or in conflict."""
    for key in options:
        if key not in known and not key.startswith("env."):
            raise UsageError(
                f"task 'gym' has no option {key!r} (the environment's own is env.{key}=...); "
                f"{suggest(key, known)}"
            )
    if not isinstance(options.get("id", ""), str):
        raise UsageError("id is the name of a registered environment; pass any other as make=")
    if bool(options.get("id")) == ("make" in options):
        raise UsageError("task 'gym' needs either id=<EnvId> or make=file.py:function")
    if "positions" in options and "groups" in options:
        raise UsageError("give either positions or groups, not both")
    if options["unit"] and "positions" not in options:
        raise UsageError("unit is that of the columns in positions=..., which is not given")
    if not isinstance(options.get("env", {}), dict):
        raise UsageError("write the environment's arguments as env.NAME=VALUE")
    if not 0 <= options.get("warmup", 0) <= MAX_WARMUP:
        raise UsageError(f"warmup must be between 0 and {MAX_WARMUP:,}, not {options['warmup']}")
    if options["restore"] not in ("auto", "mujoco", "replay"):
        raise UsageError(f"restore must be auto, mujoco or replay, not {options['restore']!r}")


def load(option: str, value: Any) -> Any:
    """The object that `file.py:attr` or `module:attr` names, or else `value`, checked."""
    if isinstance(value, str) and _REFERENCE.fullmatch(value):
        value = load_attribute(value)
    if option in ("noop", "positions") and isinstance(value, str) and value != "zeros":
        try:
            return [float(item) for item in re.split(r"[,\s]+", value.strip("[]() "))]
        except ValueError:
            raise UsageError(
                f"{option} must be numbers, as in {option}=0,1, or file.py:name, not {value!r}"
            ) from None
    parameters = ("observation",) if option == "noop" and callable(value) else FUNCTIONS.get(option)
    if parameters and value is not None:
        try:
            with contextlib.suppress(ValueError):  # A compiled function has no signature.
                inspect.signature(value).bind(*parameters)
        except TypeError:
            wanted = f"a function of ({', '.join(parameters)})"
            raise UsageError(f"{option} must be {wanted}, written as file.py:name") from None
    return value


def declared_groups(positions: Any, unit: str, groups: Any, size: int) -> Any:
    """The user's groups or None. They must fit a state of `size` columns."""
    if positions is not None:
        columns = np.ravel(positions)
        if columns.dtype.kind not in "iuf" or not np.isfinite(columns).all() or (columns % 1).any():
            raise UsageError(f"positions must be column numbers, such as 0,1, not {positions}")
        groups = [StateGroup("position", columns.tolist(), unit)]
    if groups is None:
        return None
    if not isinstance(groups, Sequence) or not all(isinstance(g, StateGroup) for g in groups):
        raise UsageError("groups must be a list of wamprobe.StateGroup, written as file.py:NAME")
    for group in groups:
        if max(group.indices) >= size:
            raise UsageError(
                f"group {group.name!r} names column {max(group.indices)}, and the state has "
                f"{size} columns, counted from 0"
            )
    return groups


def describe(value: Any) -> Any:
    """An option's value as JSON data, the same in every process."""
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple | range):
        return [describe(item) for item in value]
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, StateGroup):
        return describe(attrs.asdict(value))
    if isinstance(value, functools.partial):
        return describe([value.func, value.args, value.keywords])
    return getattr(value, "__qualname__", type(value).__qualname__)


def source_digest(*values: Any) -> str:
    """A hash of values, and of the source of those that are code, but not of what that calls."""
    texts = []
    for value in values:
        texts.append(repr(describe(value)))
        code = value.func if isinstance(value, functools.partial) else value
        with contextlib.suppress(OSError, TypeError):  # Data, or code typed at a prompt.
            texts.append(inspect.getsource(code))
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
