import contextlib

import pytest

from wamprobe_metrics_ewmbench import _dinov2


@pytest.fixture
def pixel_encoder(monkeypatch):
    """Stands in for DINOv2: each pixel is a patch, and its colour the embedding."""
    monkeypatch.setattr(_dinov2, "_load", lambda checkpoint: (None, "0" * 64))
    monkeypatch.setattr(_dinov2.Dinov2, "on_device", lambda self: contextlib.nullcontext())
    monkeypatch.setattr(_dinov2.Dinov2, "__call__", lambda self, frame: frame.reshape(-1, 3))
