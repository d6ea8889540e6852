import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from wamprobe_adapter_remote._codec import MalformedError, pack, unpack

# What openpi's own codec makes of these two values.
ARRAY = "84c40b5f5f6e6461727261795f5fc3c40464617461c4020102c4056474797065a37c7531c40573686170659102"
SCALAR = "83c40d5f5f6e7067656e657269635f5fc3c40464617461cb3ff8000000000000c4056474797065a33c6634"

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("value", "encoded"), [(np.array([1, 2], np.uint8), ARRAY), (np.float32(1.5), SCALAR)]
)
def test_openpi_vectors(value, encoded):
    assert pack(value).hex() == encoded
    decoded = unpack(bytes.fromhex(f"81a178{encoded}"))["x"]
    assert type(decoded) is type(value)
    np.testing.assert_array_equal(decoded, value, strict=True)


def test_empty_metadata_and_float64():
    assert unpack(b"\x80") == {}
    assert pack(np.float64(1.5)) == msgpack.packb(1.5)


@quick
@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    )
)
def test_arrays_come_back_exactly_whatever_their_layout(array):
    np.testing.assert_array_equal(unpack(pack({"x": array.T}))["x"], array.T, strict=True)


@pytest.mark.parametrize("dtype", [object, complex, "V4"])
def test_other_dtypes_are_not_sent(dtype):
    with pytest.raises(ValueError, match="dtype"):
        pack(np.zeros(1, dtype))


def array_message(**changes):
    fields = {"__ndarray__": True, "data": bytes(8), "dtype": "<f4", "shape": [2], **changes}
    return msgpack.packb({"x": {k.encode(): v for k, v in fields.items() if v is not None}})


@pytest.mark.parametrize(
    "message",
    [
        "text",
        b"",
        b"\xc1",
        b"\x80\x80",
        b"\x91" * 5000,
        msgpack.packb([1]),
        array_message()[:-1],
        array_message(dtype="|O8"),
        array_message(dtype="f4,f4"),
        array_message(dtype=4),
        array_message(shape=[10**12]),
        array_message(shape=None),
        array_message(data="text"),
    ],
    ids=lambda message: repr(message[-16:]),
)
def test_malformed_messages_are_refused(message):
    with pytest.raises(MalformedError):
        unpack(message)


@quick
@given(st.integers(0, len(array_message()) - 1), st.integers(0, 255))
def test_a_damaged_message_is_a_map_or_malformed(position, byte):
    message = bytearray(array_message())
    message[position] = byte
    with contextlib.suppress(MalformedError):
        assert isinstance(unpack(bytes(message)), dict)
