"""Typed records from JSON data. Numbers, text and arrays pass through as they are."""

import functools
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import attrs

T = TypeVar("T")


def from_data(cls: type[T], data: Mapping[str, Any]) -> T:
    """An attrs record, such as a `TaskSpec`, from JSON data. Unknown keys are ignored."""
    readers = _field_readers(cls)  # type: ignore[arg-type]
    fields = {name: value for name, value in data.items() if name in readers}
    for name, value in fields.items():
        if value is not None and (read := readers[name]):
            fields[name] = read(value)
    return cls(**fields)


@functools.cache
def _field_readers(cls: Any) -> dict[str, Callable[[Any], Any] | None]:
    fields = attrs.fields(attrs.resolve_types(cls))
    return {field.name: None if field.converter else _reader(field.type) for field in fields}


def _reader(kind: Any) -> Callable[[Any], Any] | None:
    """The function that turns JSON data into this type, or None if the data has it already."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin not in (Union, UnionType, dict, list, tuple):
        return functools.partial(from_data, kind) if attrs.has(kind) else None
    if (read := _reader(parts[1] if origin is dict else parts[0])) is None:
        return origin if origin in (dict, list, tuple) else None
    if origin is dict:
        return lambda data: {key: read(item) for key, item in data.items()}
    if origin in (list, tuple):
        return lambda data: origin(map(read, data))
    return lambda data: None if data is None else read(data)
