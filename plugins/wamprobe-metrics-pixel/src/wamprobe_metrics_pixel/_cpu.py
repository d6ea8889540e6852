"""The Numba path runs the kernels on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numpy.typing import NDArray

from . import _ssim_kernel, _sums_kernel
from ._definition import Frames
from ._simd import LANES

Values = NDArray[np.float64]

# One job reads this many bytes. That takes a few milliseconds, and no more is ever copied at once.
_SSIM_JOB = 2 << 20
_SUMS_JOB = 16 << 20


def ssim(x: Frames, y: Frames) -> Values:
    """Return the SSIM [N] of frames [N,H,W,3]."""
    return _spread(_ssim_kernel.ssim, x, y, _SSIM_JOB)


def sums(x: Frames, y: Frames) -> Values:
    """Return the sums [N,4,3] of s, d, s² and d² by channel, of frames [N,H,W,3]."""
    return _spread(_sums_kernel.sums, x, y, _SUMS_JOB)


def _spread(kernel: Callable[[Frames, Frames], Values], x: Frames, y: Frames, job: int) -> Values:
    step = max(1, job // (LANES * x[0].size)) * LANES
    starts = range(0, len(x), step)

    def work(start: int) -> Values:
        return kernel(*(np.ascontiguousarray(frames[start : start + step]) for frames in (x, y)))

    # Plain threads that end with the call are safe beside torch and in forked or spawned
    # workers, which none of Numba's own threading layers promises.
    threads = min(len(starts), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads == 1:
        return np.concatenate([work(start) for start in starts])
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(work, starts)))
