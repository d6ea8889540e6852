"""The names of contexts and branches: read from files, and matched with the suite's."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import LIMITS

from ._arrays import StoredArray

_MAX_ID_BYTES = 4096


def read_labels(array: StoredArray) -> list[str]:
    """One label per context. Text, bytes and whole numbers all become text."""
    if len(array.shape) != 1 or not 0 < array.shape[0] <= LIMITS["contexts"]:
        raise array.wrong_shape(f"one id per context, for at most {LIMITS['contexts']:,}")
    if array.dtype.kind not in "USiuf" or not 0 < array.dtype.itemsize <= _MAX_ID_BYTES:
        raise UsageError(f"{array.label} has the type {array.dtype}; expected names or numbers")
    values = array.whole()
    if array.dtype.kind == "f":
        if not (np.isfinite(values) & (values == values.round())).all():
            raise UsageError(f"{array.label} holds fractions; expected names or whole numbers")
        values = values.astype(np.int64)
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in values.tolist()
    ]


def read_ids(array: StoredArray) -> list[str]:
    """Labels that are all different."""
    ids = read_labels(array)
    if len(set(ids)) < len(ids):
        doubled, count = Counter(ids).most_common(1)[0]
        raise UsageError(f"{array.label} holds the context {doubled!r} {count} times")
    return ids


def read_names(array: StoredArray, rows: Array) -> Array:
    """Text [C,K], from names per context or one list for all."""
    names = array.take(rows) if len(array.shape) == 2 else np.tile(array.whole(), (len(rows), 1))
    return np.char.decode(names, errors="replace") if names.dtype.kind == "S" else names.astype(str)


def match_ids(given: Sequence[str], suite: Sequence[str], count: int, label: str) -> Array:
    """Where in `given` each of the suite's first `count` contexts is."""
    if given == suite:
        return np.arange(count)
    if not set(given) <= set(suite):  # The folder 007 is the context 7.
        plain_given, plain_suite = list(map(unpadded, given)), list(map(unpadded, suite))
        if len(set(plain_given)) == len(given) and len(set(plain_suite)) == len(suite):
            given, suite = plain_given, plain_suite
    known = set(suite)
    if foreign := [name for name in given if name not in known]:
        if all(map(str.isdigit, given)) and not any(map(str.isdigit, suite)):
            raise UsageError(
                f"{label} numbers its contexts, as in {foreign[0]!r}. Unless it belongs to another "
                f"suite, name them by the suite's context_ids: {suite[0]!r} to {suite[-1]!r}"
            )
        raise UsageError(
            f"{label} belongs to another suite (another task, seed, horizon or number of "
            f"contexts): {len(foreign)} of its context ids are unknown, such as {foreign[0]!r}. "
            f"This suite's run from {suite[0]!r} to {suite[-1]!r}"
        )
    rows = {name: row for row, name in enumerate(given)}
    if missing := [index for index in range(count) if suite[index] not in rows]:
        hint = ""
        if missing[0] == len(given):
            hint = f". To score only the first {len(given)}, pass --contexts {len(given)}"
        raise UsageError(
            f"{label} is missing {len(missing)} of the suite's {count} contexts, "
            f"such as {suite[missing[0]]!r}{hint}"
        )
    return np.array([rows[name] for name in suite[:count]])


def unpadded(name: str) -> str:
    """A number without its leading zeros. Any other name stays as it is."""
    return re.sub(r"^0+(?=[0-9]+$)", "", name)
