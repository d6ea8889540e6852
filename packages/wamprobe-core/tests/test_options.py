from pathlib import Path
from typing import Literal, Optional

import pytest

from wamprobe_core import UsageError
from wamprobe_core.plugin import call_with_options


class Model:
    def __init__(
        self,
        steps: Optional[int] = None,  # noqa: UP045
        tag: "str | None" = None,
        mode: Literal["fast", "1"] = "fast",
        folder: Path | None = None,
        hidden: "OnlyForTypeCheckers" = None,  # noqa: F821
    ):
        self.given = steps, tag, mode, folder, hidden


def test_each_option_is_read_as_its_annotation_says():
    options = {"steps": "none", "tag": "007", "mode": "1", "folder": "2024", "hidden": "0.5"}
    assert call_with_options(Model, options, "it").given == (None, "007", "1", "2024", 0.5)


@pytest.mark.parametrize(
    ("options", "message"), [({"steps": "2.5"}, "a whole number"), ({"mode": "x"}, "fast or 1")]
)
def test_a_value_outside_the_annotation_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        call_with_options(Model, options, "it")
