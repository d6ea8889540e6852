"""Follows points through clips by optical flow, and checks each step by their appearance.

Dense flow (DIS) follows textured footage best. On flat colour it smooths over small things, so
sparse flow (Lucas-Kanade) takes its place, and a point that no longer looks like itself is searched
for nearby. Positions are (x, y) in working pixels. Axes: K clips, S steps, N points.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import in_threads
from wamprobe_metrics_pixel.plugin import run_kernel

from ._frames import Start, halved, is_cut

BORDER = 5
"""Edge pixels are repeated this often, so that the kernel can read around any point."""
_COARSEST = 16
"""The shorter side of a pyramid's top level has at least this many pixels."""
_SMOOTHINGS = 4
_LOST, _LOST_LEVELS = 0.75, (28.0, 92.0)
"""A point is lost if its look changes by this share of its contrast, within these grey levels."""
_GRAIN = 8.0
"""One match is clearly better than another if its mismatch is 1.5 times lower, beyond this."""


class Clips:
    """K clips of S prepared frames, which all follow on from one start."""

    def __init__(
        self, start: Start, clips: Sequence[Sequence[Array]], is_flat: bool, has_segments: bool
    ) -> None:
        """Sparse flow also refines the dense flow of segments, which keeps them apart."""
        self.frames, self.is_flat = [[start.frame, *clip] for clip in clips], is_flat
        self._start, self._refines = start, is_flat or has_segments
        size, steps = start.frame.shape[:2], len(clips[0])
        levels = (min(size) // _COARSEST).bit_length() if is_flat else 1
        shape = levels, *_padded(start.frame).shape
        self._pyramids = np.empty((len(clips), 1 + steps, *shape), np.uint8)
        for frame, pyramid in zip(
            itertools.chain(*self.frames), self._pyramids.reshape(-1, *shape), strict=True
        ):
            _fill_pyramid(frame, pyramid)
        self._flows = np.zeros((0 if is_flat else len(clips), steps, *size), np.complex64)
        in_threads(self._fill_flows, range(len(self._flows)))

    def paths(self, points: Array) -> Array:
        """The paths [K,S,N,2] of `points[N,2]`."""
        return self._run(points, checked=0)[0]

    def follow(self, points: Array) -> tuple[Array, Array, Array]:
        """The `paths`, where each point is lost [K,S,N], and where it has truly arrived [K,S,N].

        Ground that a passing thing drags along has not arrived, as its place had its look before.
        """
        start, (paths, (own, bare, earlier)) = self._start, self._run(points, checked=len(points))
        x, y = points.astype(int).T
        changed = own > np.clip(_LOST * start.contrast[y, x], *_LOST_LEVELS)
        # A point whose thing has faded stays behind, and then shows the ground.
        changed |= _is_clearly_lower(bare, own)
        if not self.is_flat:
            # In a cluttered scene, a point found again after two steps is usually a lookalike.
            changed[:, 1:] |= np.logical_or.accumulate(changed[:, 1:] & changed[:, :-1], axis=1)
        height, width = start.contrast.shape
        x, y = paths[..., 0] + 0.5, paths[..., 1] + 0.5
        outside = (x < 0) | (x > width) | (y < 0) | (y > height)
        # In noise a search finds any point, so all are lost from the first unrelated frame on.
        cuts = [list(map(is_cut, clip, clip[1:])) for clip in self.frames]
        lost = changed | outside | np.logical_or.accumulate(cuts, axis=1)[..., None]
        return paths, lost, _is_clearly_lower(own, earlier)

    def _run(self, points: Array, checked: int) -> tuple[Array, Array]:
        clips, frames = self._pyramids.shape[:2]
        paths = np.tile(points, (clips, frames, 1, 1))
        mismatches, scratch = np.empty((3, clips, frames - 1, checked)), np.empty((2, len(points)))
        scene = self._pyramids, self._flows, _padded(self._start.ground), int(self._refines)
        places = paths.view(complex)[..., 0]
        run_kernel(f"{__package__}._kernel", *scene, scratch, places, mismatches)
        return paths[:, 1:], mismatches

    def _fill_flows(self, clip: int) -> None:
        dis: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        dis.setFinestScale(1)
        dis.setVariationalRefinementIterations(0 if self._refines else _SMOOTHINGS)
        greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in self.frames[clip]]
        for step, pair in enumerate(itertools.pairwise(self.frames[clip])):
            if cv2.norm(*pair, cv2.NORM_INF):
                flow = dis.calc(greys[step], greys[step + 1], None)
                self._flows[clip, step] = flow.view(np.complex64)[..., 0]


def _fill_pyramid(frame: Array, pyramid: Array) -> None:
    """Write the frame, its half and so on into the top left corners of `pyramid[L,H,W,3]`."""
    _padded(frame, pyramid[0])
    for level in range(1, len(pyramid)):
        height, width = len(frame) // 2, frame.shape[1] // 2
        frame = halved(frame[: 2 * height, : 2 * width])
        _padded(frame, pyramid[level, : height + 2 * BORDER, : width + 2 * BORDER])


def _padded(frame: Array, out: Any = None) -> Array:
    return cv2.copyMakeBorder(frame, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE, out)


def _is_clearly_lower(mismatches: Array, others: Array) -> Array:
    return np.asarray(1.5 * mismatches + _GRAIN < others)
