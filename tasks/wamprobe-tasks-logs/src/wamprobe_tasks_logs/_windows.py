"""Which windows of which episodes are probed."""

import re
from collections.abc import Callable, Iterable, Iterator

import attrs
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import derive_seeds

from ._formats import Dataset, Episode

_STILL = 0.1
"""A window is left out if it moves less than this share of the 90th percentile."""


@attrs.frozen(eq=False)
class Window:
    """The rows from `start` on of an episode, after thinning."""

    episode: int
    recording: Episode
    start: int
    lenders: tuple[int, ...]
    """The places, among all windows, of those that lend it their actions."""


def chosen_episodes(dataset: Dataset, episodes: str | Iterable[int] | None) -> Array:
    """The places of the named episodes, shuffled in a way that depends on their numbers alone."""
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
    """Finds the windows in which something moves. The `first` episodes settle what counts as that.

    `path` gives the positions [N,P] of an episode whose motion counts.
    """

    def __init__(
        self, first: Iterable[Episode], path: Callable[[Episode], Array], horizon: int
    ) -> None:
        self._path, self._horizon = path, horizon
        motions = np.concatenate([self._motions(episode)[1] for episode in first])
        self.typical_motion = float(np.median(motions[motions > 0])) if motions.any() else 1.0
        self._least = _STILL * float(np.quantile(motions, 0.9)) if len(motions) else 0.0

    def in_groups(self, episodes: Iterable[tuple[int, Episode]], size: int) -> Iterator[Window]:
        """Each episode gives a group of `size` windows before any gives more.

        The windows of a group lend each other their actions. They share an episode, and so a
        camera pose, and episodes stay independent samples.
        """
        total = 0
        turn: Iterable[tuple[int, Episode, list[int], list[int]]] = (
            (episode, recording, self._starts(recording), []) for episode, recording in episodes
        )
        while turn:
            waiting = []
            for episode, recording, starts, earlier in turn:
                group = range(total, total + min(len(starts), size))
                for place, start in zip(group, starts, strict=False):
                    # A last, smaller group also borrows from the group before it.
                    others = [*(other for other in group if other != place), *earlier]
                    yield Window(episode, recording, start, tuple(others[: size - 1]))
                total = group.stop
                if starts[size:]:
                    waiting.append((episode, recording, starts[size:], list(group)))
            turn = waiting

    def _starts(self, episode: Episode) -> list[int]:
        """The first rows of its moving windows, in an order that its own actions seed."""
        starts, motions = self._motions(episode)
        starts = starts[motions > self._least]
        salt = np.abs(episode.actions[1:-1].astype(np.float32)).view(np.int32).sum(dtype=np.int64)
        return list(starts[derive_seeds(starts, "windows", salt).argsort()].tolist())

    def _motions(self, episode: Episode) -> tuple[Array, Array]:
        """The first row [W] of each window, and the farthest that it moves."""
        horizon = self._horizon
        first = int(not np.isfinite(episode.actions[:1]).all())
        room = len(episode.states) - 1 - horizon - first
        # Windows overlap, by half at most, only where a short episode would have no lender.
        step = min(horizon, max(room, -(-horizon // 2)))
        starts = np.arange(first, first + room + 1, step)
        paths = self._path(episode)[starts[:, None] + np.arange(horizon + 1)]
        return starts, np.linalg.norm(paths - paths[:, :1], axis=2).max(axis=1)
