"""Typed records to plain JSON data and back. Arrays pass through as they are."""

from collections.abc import Mapping
from typing import Any, TypeVar

import cattrs
from typing_extensions import Self

from wamprobe_core import Array

T = TypeVar("T")

CONVERTER = cattrs.Converter(prefer_attrib_converters=True, detailed_validation=False)
for _leaf in (bool, int, float, str):  # Stored values are never coerced, so they read back whole.
    CONVERTER.register_structure_hook(_leaf, lambda value, _: value)
CONVERTER.register_structure_hook_func(lambda kind: kind == Array, lambda value, _: value)
CONVERTER.register_unstructure_hook_func(lambda kind: kind == Array, lambda value: value)


class Plain:
    """A base for attrs classes that are stored or sent as JSON data."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        return dict(CONVERTER.unstructure(self))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Keys that a later release added are ignored."""
        return CONVERTER.structure(data, cls)


def from_data(cls: type[T], data: Mapping[str, Any]) -> T:
    """An attrs record, such as a `TaskSpec`, from JSON data. Unknown keys are ignored."""
    return CONVERTER.structure(data, cls)


def omitting_defaults(cls: type[T]) -> type[T]:
    """A class decorator: fields that hold their default are left out of the data."""
    hook = cattrs.gen.make_dict_unstructure_fn(cls, CONVERTER, _cattrs_omit_if_default=True)
    CONVERTER.register_unstructure_hook_func(lambda kind: kind is cls, hook)
    return cls
