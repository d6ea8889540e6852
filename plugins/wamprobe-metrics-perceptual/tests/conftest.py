import contextlib

import pytest
import torch


@pytest.fixture
def models_settings():
    """A block in which torch has the process-wide settings that a model may leave behind."""

    @contextlib.contextmanager
    def block():
        torch.set_default_dtype(torch.bfloat16)
        torch.set_float32_matmul_precision("medium")
        try:
            with torch.device("meta"), torch.autocast("cpu"):
                yield
                assert (torch.ones(1).dtype, torch.ones(1).is_meta) == (torch.bfloat16, True)
                assert torch.is_autocast_enabled("cpu")
                assert torch.get_float32_matmul_precision() == "medium"
        finally:
            torch.set_default_dtype(torch.float32)
            torch.set_float32_matmul_precision("highest")

    return block
