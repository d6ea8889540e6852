"""Checks on stored numbers, with messages that name the file."""

from collections.abc import Mapping, Sequence

import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import StoredArray

_MAX_MAGNITUDE = 1e30


def check_shape(array: StoredArray, axes: Mapping[str, int | None], more: bool = False) -> None:
    """`axes` gives each size, or None for any. With `more`, further axes may follow."""
    if array.dtype.kind not in "fiub":
        hint = "; convert bfloat16 to float32 first" if array.dtype.str == "|V2" else ""
        raise UsageError(f"{array.label} has the type {array.dtype}; expected real numbers{hint}")
    shape = array.shape
    fits = len(shape) >= len(axes) if more else len(shape) == len(axes)
    if fits and 0 not in shape and all(map(lambda a, b: a in (None, b), axes.values(), shape)):
        return
    wanted = [f"{name}: {size}" if size else name for name, size in axes.items()] + ["..."] * more
    branches, hint = axes.get("branches") or 0, ""
    if branches > 1 and shape[:1] == ((axes.get("contexts") or 0) * branches,):
        hint = ". Reshape its rows so that contexts and branches each have an axis"
    elif "steps" in axes and len(shape) == len(axes) + 1:
        hint = ". If its third axis holds samples, pass --samples"
    raise UsageError(
        f"{array.label} has the shape {list(shape)}; expected [{', '.join(wanted)}]{hint}"
    )


def finite(values: Array, label: str, context_ids: Sequence[str]) -> Array:
    """`values[C,...]`, refused if one is NaN or infinite."""
    if values.dtype.kind != "f" or not values.size:
        return values
    if float(values.min()) >= -_MAX_MAGNITUDE and float(values.max()) <= _MAX_MAGNITUDE:
        return values
    index = tuple(np.argwhere(~(np.abs(values.astype(np.float64)) <= _MAX_MAGNITUDE))[0])
    raise UsageError(
        f"{label} holds {values[index]} in context {context_ids[index[0]]}, at "
        f"{list(map(int, index[1:]))}; expected finite numbers below {_MAX_MAGNITUDE:g}"
    )
