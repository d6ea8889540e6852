"""Changes or selects the rows of attrs records whose fields share their first axis."""

from collections.abc import Callable, Iterable, Sized
from typing import Any, TypeVar

import attrs
import numpy as np

Record = TypeVar("Record", bound=attrs.AttrsInstance)


def map_fields(change: Callable[[Any], Any], record: Record) -> Record:
    """The record with `change` applied to each array or sequence, in dictionaries too."""
    fields: dict[str, Any] = {}
    for name, field in attrs.asdict(record, recurse=False).items():
        if isinstance(field, dict):
            fields[name] = {key: change(item) for key, item in field.items()}
        elif isinstance(field, Sized):
            fields[name] = change(field)
    return attrs.evolve(record, **fields)  # type: ignore[misc]


def select_rows(record: Record, rows: Iterable[int]) -> Record:
    """A record with copies of these rows."""
    index = np.fromiter(rows, int)

    def take(field: Any) -> Any:
        return field[index] if isinstance(field, np.ndarray) else tuple(field[i] for i in index)

    return map_fields(take, record)
