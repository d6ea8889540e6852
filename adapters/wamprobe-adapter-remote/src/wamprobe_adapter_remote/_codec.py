"""openpi's framing: msgpack, with NumPy values as maps whose keys are binary."""

import re
from typing import Any

import msgpack
import numpy as np

_PLAIN_DTYPE = re.compile(r"[<>|=]?[biufSU]\d{1,9}")


class MalformedError(ValueError):
    """A message that does not follow the protocol."""


def pack(value: Any) -> bytes:
    packed: bytes = msgpack.packb(value, default=_wrap)
    return packed


def unpack(message: bytes | str) -> dict[str, Any]:
    """The map in a message. Its arrays are read-only."""
    if isinstance(message, str):
        raise MalformedError("it is text, not binary msgpack")
    try:
        value = msgpack.unpackb(message, object_hook=_unwrap)
    except (ValueError, TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
        raise MalformedError(f"it cannot be decoded ({type(error).__name__}: {error})") from None
    if not isinstance(value, dict):
        raise MalformedError(f"it holds a value of type {type(value).__name__}, not a map")
    return value


def _dtype(name: str) -> np.dtype[Any]:
    if not _PLAIN_DTYPE.fullmatch(name):
        raise ValueError(f"the dtype {name[:20]!r} is neither real numbers nor text")
    return np.dtype(name)


def _wrap(value: Any) -> dict[bytes, Any]:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a value of type {type(value).__name__} cannot be sent")
    dtype = _dtype(value.dtype.str).str
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": dtype}
    return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": dtype, b"shape": value.shape}


def _unwrap(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" in fields:
        return np.frombuffer(fields[b"data"], _dtype(fields[b"dtype"])).reshape(fields[b"shape"])
    if b"__npgeneric__" in fields:
        if not isinstance(fields[b"data"], int | float):
            raise ValueError("a scalar holds no number")
        return _dtype(fields[b"dtype"]).type(fields[b"data"])
    return fields
