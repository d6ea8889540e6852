"""Runs the kernels on all CPU cores."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wamprobe_core.plugin import in_threads

from ._definition import PEAK, Frames
from ._layout import BYTE_ROW, CELL, CELL_ROW, HALO, LANES, PERIOD, TILE
from ._machine_code import call

Values = NDArray[np.float64]

# One job reads this many bytes. That takes a few milliseconds, and no more is ever copied at once.
_SSIM_JOB = 2 << 20
_SUMS_JOB = 16 << 20


def ssim(x: Frames, y: Frames) -> Values:
    """Return the SSIM [N] of frames [N,H,W,3] no smaller than the window."""
    return _spread(_ssim, x, y, _SSIM_JOB)


def sums(x: Frames, y: Frames) -> Values:
    """Return the sums [N,4,3] of s, d, s² and d² by channel, of frames [N,H,W,3]."""
    return _spread(_sums, x, y, _SUMS_JOB)


def _spread(kernel: Callable[[Frames, Frames], Values], x: Frames, y: Frames, job: int) -> Values:
    step = max(1, job // (LANES * x[0].size)) * LANES

    # A frame that is repeated by broadcasting, as copy-last's is, is copied for one job only.
    repeats = [None if frames.strides[0] else frames[:step].copy() for frames in (x, y)]

    def work(start: int) -> Values:
        parts = (
            frames[start : start + step] if same is None else same[: len(frames) - start]
            for frames, same in zip((x, y), repeats, strict=True)
        )
        return kernel(*map(np.ascontiguousarray, parts))

    most = int(os.environ.get("NUMBA_NUM_THREADS") or 0)
    return np.concatenate(in_threads(work, range(0, len(x), step), most))


def _ssim(x: Frames, y: Frames) -> Values:
    count, height, width, _ = x.shape
    tiles = [_scratch((TILE + HALO) * BYTE_ROW, np.uint8) for _ in "xy"]
    line = _scratch((TILE + HALO) * CELL, np.float32)
    cells = _scratch((TILE + HALO) * CELL_ROW, np.float32)
    totals = np.zeros(count + LANES)
    # The kernel reads each tile both as bytes and as words.
    call("ssim", x, y, count, height, width, *tiles, *tiles, line, cells, totals)
    windows: int = (height - HALO) * (width - HALO) * 3
    return 1 - totals[:count] / windows


def _scratch(count: int, dtype: type[np.generic]) -> NDArray[Any]:
    """Make scratch space. An odd count reads one unwritten cell, for an output nothing uses."""
    size = count * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype)


def _sums(x: Frames, y: Frames) -> Values:
    result = np.zeros((len(x), 4, 3))
    call("sums", x, y, len(x), x[0].size, np.empty(4 * PERIOD, np.int32), result)
    # The kernel sums what is cheapest. These are whole numbers, which float64 holds exactly.
    a, b, ab, dd = result.swapaxes(0, 1)
    count = x.shape[1] * x.shape[2]
    ss = dd + 4 * ab - 2 * PEAK * (a + b) + count * PEAK**2
    return np.stack([a + b - count * PEAK, a - b, ss, dd], axis=1)
