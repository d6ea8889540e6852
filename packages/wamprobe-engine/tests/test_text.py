import pytest

from wamprobe import Estimate
from wamprobe.plugin import format_estimate, format_number


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.12345, "0.123"),
        (999.7, "1000"),
        (0.99971, "0.9997"),
        (-1.002, "-1.002"),
        (1 + 1e-9, "1"),
        (-0.0, "0"),
        (None, "null"),
    ],
)
def test_numbers(value, text):
    assert format_number(value) == text


def test_a_narrow_interval_is_not_rounded_to_a_point():
    assert format_estimate(Estimate(1.0092, (1.0061, 1.0124), 9)) == "1.009 [1.006, 1.012]"
    assert format_estimate(Estimate(2, (2, 2), 9)) == "2 [all equal]"
