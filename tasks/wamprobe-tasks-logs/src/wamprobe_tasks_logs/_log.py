"""The chosen episodes of a data set, read in batches and checked against each other."""

import hashlib
import re
from collections.abc import Iterable, Iterator

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import derive_seeds

from ._formats import Dataset, Episode

_BATCH = 50
_SURVEYED_ROWS, _SURVEYED_EPISODES = 10_000, 500
_OTHER_RATE = 0.1
"""Two rates count as the same if they differ by at most this share."""


class Log:
    """The chosen episodes, without duplicates and without those recorded at another rate."""

    def __init__(self, dataset: Dataset, episodes: str | Iterable[int] | None) -> None:
        self.dataset, self.chosen = dataset, _choose(dataset, episodes)
        self.read: dict[int, Episode] = {}
        """Each episode that has been read so far, by its index in the data set."""
        self._kept: list[Episode] = []
        self._originals: dict[bytes, Episode] = {}
        self._left_out: dict[str, list[str]] = {"are copies of others": [], "have another rate": []}
        self.rate: float | None = None
        """The rows per second by the timestamps: the median over the first episodes."""
        self._rows, most = 0, min(len(self.chosen), _SURVEYED_EPISODES)
        while len(self.read) < most and self._rows < _SURVEYED_ROWS:
            self._read_batch()
        self.survey = list(self._kept)
        """The first episodes, from which the columns' meaning and the actions' effect are found."""
        self.fps = self.rate if _differs(self.rate, dataset.fps) else dataset.fps or self.rate

    def after_survey(self) -> Iterator[Episode]:
        """The other episodes. They are read only when they are needed."""
        yield from self._kept[len(self.survey) :]
        while len(self.read) < len(self.chosen):
            known = len(self._kept)
            self._read_batch()
            yield from self._kept[known:]

    def faults(self) -> list[str]:
        return [
            f"Of the {len(self.read):,} episodes that were read, {len(found):,} {what} and are "
            f"left out: {', '.join(found[:3])}{', ...' * (len(found) > 3)}."
            for what, found in self._left_out.items()
            if found
        ]

    def _read_batch(self) -> None:
        batch = self.dataset.read_episodes(self.chosen[len(self.read) :][:_BATCH].tolist())
        rates = list(map(_rate, batch))
        if not self.read and (known := sorted(filter(None, rates))):
            self.rate = known[len(known) // 2]
        copies, other_rates = self._left_out.values()
        for episode, rate in zip(batch, rates, strict=True):
            self.read[episode.index] = episode
            self._rows += len(episode.states)
            key = hashlib.sha256(np.hstack([episode.states, episode.actions]).tobytes()).digest()
            # Without states, the same actions may have been played in another scene.
            if episode.states.size and self._originals.setdefault(key, episode) is not episode:
                copies.append(f"{episode.label} (of {self._originals[key].label})")
            elif _differs(rate, self.rate):
                other_rates.append(f"{episode.label} ({rate:.3g} Hz)")
            else:
                self._kept.append(episode)


def _differs(rate: float | None, usual: float | None) -> bool:
    return bool(rate and usual and abs(rate / usual - 1) > _OTHER_RATE)


def _rate(episode: Episode) -> float | None:
    if episode.times is None or len(episode.times) < 2:
        return None
    return float(f"{1 / np.median(np.diff(episode.times)):.4g}")


def _choose(dataset: Dataset, episodes: str | Iterable[int] | None) -> Array:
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
