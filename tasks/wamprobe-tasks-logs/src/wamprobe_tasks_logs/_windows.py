"""Which windows of which episodes are probed."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np

from wamprobe_core import Array
from wamprobe_core.plugin import MIN_SAMPLES, derive_seeds

from ._formats import Episode

_STILL = 0.1
"""A window is left out if it moves less than this share of the 90th percentile."""
_BLOCK, _BETWEEN_BLOCKS = 10, 2
"""The shortest block of a long recording, and the gap after it, in `unit`s of about a second."""
_MOST_BLOCKS = 20


@attrs.frozen(eq=False)
class Window:
    """The rows of a thinned episode from `start` on."""

    episode: Episode
    start: int
    sources: tuple[int, ...]
    """The indices of the windows whose actions it borrows."""


def playable(episode: Episode, starts: Array, horizon: int) -> Array:
    """Whether the window at each of `starts[N]` has an action for every step."""
    missing = np.append(0, (~np.isfinite(episode.actions).all(axis=1)).cumsum())
    return np.asarray(missing[starts + horizon] == missing[starts])


def in_blocks(episodes: Sequence[Episode], unit: int) -> list[Episode]:
    """Cut long episodes into blocks if there are too few for an interval. `unit` is in rows."""
    if len(episodes) > MIN_SAMPLES:
        return list(episodes)
    gap, cut = _BETWEEN_BLOCKS * unit, []
    for whole in episodes:
        length = len(whole.states) + gap
        count = min(length // (_BLOCK * unit + gap), _MOST_BLOCKS // len(episodes))
        edges = np.linspace(0, length, count + 1).astype(int).tolist()
        blocks = [
            attrs.evolve(whole, label=f"{whole.label}#{n + 1}", block=slice(start, stop - gap))
            for n, (start, stop) in enumerate(itertools.pairwise(edges))
        ]
        cut += blocks if count > 1 else [whole]
    return cut


class Windows:
    """Finds the windows in which something moves. The `first` episodes set the threshold.

    `path` takes an episode and gives the positions [N,P] whose motion is measured.
    """

    def __init__(
        self, first: Iterable[Episode], path: Callable[[Episode], Array], horizon: int
    ) -> None:
        self._path, self._horizon = path, horizon
        motions = np.concatenate([self._motions(episode)[1] for episode in first])
        self.typical_motion, self._least = 1.0, 0.0
        if motions.any():
            # A robot may rest for most of a log, and then the sensor's noise is the usual motion.
            motions = motions[motions > _STILL / 2 * np.quantile(motions, 0.99)]
            self.typical_motion = float(np.median(motions))
            self._least = _STILL * float(np.quantile(motions, 0.9))

    def in_groups(self, episodes: Iterable[Episode], size: int) -> Iterator[Window]:
        """Each episode gives a group of `size` windows before any gives more.

        The windows of a group borrow each other's actions. They come from one episode, so they
        share a camera pose and the episodes stay independent.
        """
        total = 0
        turn: Iterable[tuple[Episode, list[int], list[int]]] = (
            (episode, self._starts(episode), []) for episode in episodes
        )
        while turn:
            waiting = []
            for episode, starts, earlier in turn:
                group = range(total, total + min(len(starts), size))
                for place, start in zip(group, starts, strict=False):
                    # A last, smaller group also borrows from the group before it.
                    others = [*(other for other in group if other != place), *earlier]
                    yield Window(episode, start, tuple(others[: size - 1]))
                total = group.stop
                if starts[size:]:
                    waiting.append((episode, starts[size:], list(group)))
            turn = waiting

    def _starts(self, episode: Episode) -> list[int]:
        """The first rows of an episode's moving windows, shuffled with its actions as the seed."""
        starts, motions = self._motions(episode)
        starts, actions = starts[motions > self._least], episode.actions[1:-1]
        salt = np.abs(actions.astype(np.float32)).view(np.int32).sum(dtype=np.int64)
        return list(starts[derive_seeds(starts, "windows", salt).argsort()].tolist())

    def _motions(self, episode: Episode) -> tuple[Array, Array]:
        """The first row [W] of each window, and the farthest that it moves."""
        horizon = self._horizon
        possible = np.arange(len(episode.states))[episode.block][:-horizon]
        possible = possible[playable(episode, possible, horizon)].tolist()
        # Windows overlap, by half at most, only where a short episode would have only one.
        apart, starts = min(horizon, max(len(possible) - 1, -(-horizon // 2))), possible[:1]
        for row in possible:
            starts += [row] * (row >= starts[-1] + apart)
        paths = self._path(episode)[np.array(starts, int)[:, None] + np.arange(horizon + 1)]
        return np.array(starts, int), np.linalg.norm(paths - paths[:, :1], axis=2).max(axis=1)
