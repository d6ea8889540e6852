"""Runs the kernels on all CPU cores."""

import os
from collections.abc import Callable

import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import in_threads

from ._definition import BYTE_ROW, CELL, CELL_ROW, HALO, LANES, TILE
from ._machine_code import run_kernel

# One job reads this many bytes. That takes a few milliseconds, and no more is ever copied at once.
_SSIM_JOB = 2 << 20
_SUMS_JOB = 16 << 20


def ssim(x: Array, y: Array) -> Array:
    """Return the SSIM [N] of frames [N,H,W,3] no smaller than the window."""
    return _spread(_ssim, x, y, _SSIM_JOB)


def sums(x: Array, y: Array) -> Array:
    """Return the sums [N,4,3] of s, d, s² and d² by channel, of frames [N,H,W,3]."""
    return _spread(_sums, x, y, _SUMS_JOB)


def _spread(kernel: Callable[[Array, Array], Array], x: Array, y: Array, job: int) -> Array:
    step = max(1, job // (LANES * x[0].size)) * LANES

    # A frame that is repeated by broadcasting, as copy-last's is, is copied for one job only.
    repeats = [None if frames.strides[0] else frames[:step].copy() for frames in (x, y)]

    def work(start: int) -> Array:
        parts = (
            frames[start : start + step] if same is None else same[: len(frames) - start]
            for frames, same in zip((x, y), repeats, strict=True)
        )
        return kernel(*map(np.ascontiguousarray, parts))

    most = int(os.environ.get("NUMBA_NUM_THREADS") or 0)
    return np.concatenate(in_threads(work, range(0, len(x), step), most))


def _ssim(x: Array, y: Array) -> Array:
    count, height, width, _ = x.shape
    tiles = [_scratch((TILE + HALO) * BYTE_ROW, np.uint8) for _ in "xy"]
    line = _scratch((TILE + HALO) * CELL, np.float32)
    cells = _scratch((TILE + HALO) * CELL_ROW, np.float32)
    totals = np.zeros(count + LANES)
    words = [tile.view(np.uint64) for tile in tiles]
    scratch = *tiles, *words, line, cells
    run_kernel(f"{__package__}._ssim_kernel", x.ravel(), y.ravel(), *x.shape[:3], *scratch, totals)
    windows: int = (height - HALO) * (width - HALO) * 3
    return 1 - totals[:count] / windows


def _scratch(count: int, dtype: type[np.generic]) -> Array:
    """Make scratch space. An odd count reads one unwritten cell, for an output nothing uses."""
    size = count * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype)


def _sums(x: Array, y: Array) -> Array:
    result, lanes = np.zeros((len(x), 4, 3)), np.empty(CELL, np.float32)
    run_kernel(f"{__package__}._sums_kernel", x.ravel(), y.ravel(), x[0].size, lanes, result)
    return result
