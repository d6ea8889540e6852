"""Which windows of which episodes are probed."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import MIN_SAMPLES, derive_seeds

from ._formats import Dataset, Episode

_STILL = 0.1
"""A window is left out if it moves less than this share of the 90th percentile."""
_BLOCK, _BETWEEN_BLOCKS = 10, 2
"""The shortest block of a long recording, and the gap after it, in `unit`s of about a second."""
_MOST_BLOCKS = 20


@attrs.frozen(eq=False)
class Sample:
    """An episode after thinning, or a block of a long one. It counts once in intervals."""

    episode: int
    recording: Episode
    label: str
    rows: range


@attrs.frozen(eq=False)
class Window:
    """The rows of a recording from `start` on."""

    sample: Sample
    start: int
    sources: tuple[int, ...]
    """The indices of the windows whose actions it borrows."""


def playable(episode: Episode, starts: Array, horizon: int) -> Array:
    """Whether the window at each of `starts[N]` has an action for every step."""
    missing = np.append(0, (~np.isfinite(episode.actions).all(axis=1)).cumsum())
    return np.asarray(missing[starts + horizon] == missing[starts])


def in_blocks(episodes: Sequence[Sample], unit: int) -> list[Sample]:
    """Cut long episodes into blocks if there are too few for an interval. `unit` is in rows."""
    if len(episodes) > MIN_SAMPLES:
        return list(episodes)
    gap, cut = _BETWEEN_BLOCKS * unit, []
    for whole in episodes:
        length = len(whole.rows) + gap
        count = min(length // (_BLOCK * unit + gap), _MOST_BLOCKS // len(episodes))
        edges = np.linspace(0, length, count + 1).astype(int).tolist()
        blocks = [
            attrs.evolve(whole, label=f"{whole.label}#{n + 1}", rows=range(start, stop - gap))
            for n, (start, stop) in enumerate(itertools.pairwise(edges))
        ]
        cut += blocks if count > 1 else [whole]
    return cut


def chosen_episodes(dataset: Dataset, episodes: str | Iterable[int] | None) -> Array:
    """The indices of the named episodes, shuffled in a way that depends on their numbers alone."""
    numbers = dataset.numbers
    chosen = np.full(len(numbers), episodes is None)
    for item in episodes.split(",") if isinstance(episodes, str) else map(str, episodes or ()):
        if match := re.fullmatch(r"(\d{1,15})(-(\d{0,15}))?", item.strip()):
            first, last = int(match[1]), int(match[3] or (numbers.max() if match[2] else match[1]))
            named = (first <= numbers) & (numbers <= last)
        elif item in (splits := dataset.splits()):
            named = np.isin(numbers, splits[item])
        else:
            forms = ", ".join(["4", "0-9", "10-", *splits])
            raise UsageError(f"episodes takes a list of items such as {forms}; not {item!r}")
        if not named.any():
            raise UsageError(
                f"episodes={item} names none; they go from {numbers.min()} to {numbers.max()}"
            )
        chosen |= named
    places = np.flatnonzero(chosen)
    return places[derive_seeds(numbers[places], "episodes").argsort()]


class Windows:
    """Finds the windows in which something moves. The `first` samples set the threshold.

    `path` takes an episode and gives the positions [N,P] whose motion is measured.
    """

    def __init__(
        self, first: Iterable[Sample], path: Callable[[Episode], Array], horizon: int
    ) -> None:
        self._path, self._horizon = path, horizon
        motions = np.concatenate([self._motions(sample)[1] for sample in first])
        self.typical_motion, self._least = 1.0, 0.0
        if motions.any():
            # A robot may rest for most of a log, and then the sensor's noise is the usual motion.
            motions = motions[motions > _STILL / 2 * np.quantile(motions, 0.99)]
            self.typical_motion = float(np.median(motions))
            self._least = _STILL * float(np.quantile(motions, 0.9))

    def in_groups(self, samples: Iterable[Sample], size: int) -> Iterator[Window]:
        """Each sample gives a group of `size` windows before any gives more.

        The windows of a group borrow each other's actions. They come from one episode, so they
        share a camera pose and the samples stay independent.
        """
        total = 0
        turn: Iterable[tuple[Sample, list[int], list[int]]] = (
            (sample, self._starts(sample), []) for sample in samples
        )
        while turn:
            waiting = []
            for sample, starts, earlier in turn:
                group = range(total, total + min(len(starts), size))
                for place, start in zip(group, starts, strict=False):
                    # A last, smaller group also borrows from the group before it.
                    others = [*(other for other in group if other != place), *earlier]
                    yield Window(sample, start, tuple(others[: size - 1]))
                total = group.stop
                if starts[size:]:
                    waiting.append((sample, starts[size:], list(group)))
            turn = waiting

    def _starts(self, sample: Sample) -> list[int]:
        """The first rows of a sample's moving windows, shuffled with its actions as the seed."""
        starts, motions = self._motions(sample)
        starts, actions = starts[motions > self._least], sample.recording.actions[1:-1]
        salt = np.abs(actions.astype(np.float32)).view(np.int32).sum(dtype=np.int64)
        return list(starts[derive_seeds(starts, "windows", salt).argsort()].tolist())

    def _motions(self, sample: Sample) -> tuple[Array, Array]:
        """The first row [W] of each window, and the farthest that it moves."""
        horizon, episode = self._horizon, sample.recording
        possible = np.arange(sample.rows.start, sample.rows.stop - horizon)
        possible = possible[playable(episode, possible, horizon)].tolist()
        # Windows overlap, by half at most, only where a short episode would have only one.
        apart, starts = min(horizon, max(len(possible) - 1, -(-horizon // 2))), possible[:1]
        for row in possible:
            starts += [row] * (row >= starts[-1] + apart)
        paths = self._path(episode)[np.array(starts, int)[:, None] + np.arange(horizon + 1)]
        return np.array(starts, int), np.linalg.norm(paths - paths[:, :1], axis=2).max(axis=1)
