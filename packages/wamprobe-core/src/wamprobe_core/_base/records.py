"""Selects and joins the rows of attrs records whose arrays and sequences share their first axis."""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, TypeVar

import attrs
import numpy as np

Record = TypeVar("Record", bound=attrs.AttrsInstance)


def map_fields(change: Callable[..., Any], *records: Record) -> Record:
    """A record in which each array or sequence is `change` of that field in all `records`."""
    fields: dict[str, Any] = {}
    for name, first in attrs.asdict(records[0], recurse=False).items():
        parts = [getattr(record, name) for record in records]
        if isinstance(first, dict):
            fields[name] = {key: change(*(part[key] for part in parts)) for key in first}
        elif isinstance(first, Sized):
            fields[name] = change(*parts)
    return attrs.evolve(records[0], **fields)  # type: ignore[misc]


def select_rows(record: Record, rows: Iterable[int]) -> Record:
    """A record with copies of these rows."""
    index = np.fromiter(rows, int)

    def take(field: Any) -> Any:
        return field[index] if isinstance(field, np.ndarray) else tuple(field[i] for i in index)

    return map_fields(take, record)


def join_rows(records: Sequence[Record]) -> Record:
    """One record with the rows of all these."""

    def join(*fields: Any) -> Any:
        if isinstance(fields[0], np.ndarray):
            return np.concatenate(fields)
        return tuple(row for field in fields for row in field)

    return map_fields(join, *records)
