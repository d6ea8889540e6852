"""The chosen episodes of a data set, read in batches and checked against each other."""

import hashlib
from collections.abc import Iterator

import attrs
import numpy as np

from wamprobe_core import Array

from ._formats import Dataset, Episode

_BATCH = 50
_SURVEYED_ROWS, _SURVEYED_EPISODES = 10_000, 500
_OTHER_RATE = 0.1
_GAP = 0.75
"""Rows are missing where a step lasts longer than usual by this share of a row."""


class Log:
    """The chosen episodes, without duplicates and without those recorded at another rate."""

    def __init__(self, dataset: Dataset, chosen: Array, fps: float | None) -> None:
        self.dataset, self.chosen = dataset, chosen
        self.lengths: dict[int, int] = {}
        """The number of rows of each episode that has been read, by its index in the data set."""
        self._kept: list[tuple[int, Episode]] = []
        self._originals: dict[bytes, int] = {}
        self._copies: list[str] = []
        self._other_rates: list[str] = []
        first = self._read_batch()
        rates = [rate for _, episode in first if (rate := _rate(episode))]
        self._measured_rate = sorted(rates)[len(rates) // 2] if rates else None
        declared = dataset.fps or self._measured_rate
        agree = declared and abs((self._measured_rate or declared) / declared - 1) <= _OTHER_RATE
        self.fps = fps or (declared if agree else self._measured_rate)
        self._keep(first)
        most = min(len(chosen), _SURVEYED_EPISODES)
        while len(self.lengths) < most and sum(self.lengths.values()) < _SURVEYED_ROWS:
            self._keep(self._read_batch())
        self.survey = list(self._kept)
        """The first episodes, from which the columns' meaning and the actions' effect are found."""

    def after_survey(self) -> Iterator[tuple[int, Episode]]:
        """The other episodes, each with its index. They are read only when they are needed."""
        yield from self._kept[len(self.survey) :]
        while len(self.lengths) < len(self.chosen):
            known = len(self._kept)
            self._keep(self._read_batch())
            yield from self._kept[known:]

    def without_gaps(self, episode: Episode, every: int) -> Episode:
        """In an episode thinned to each `every`th row, make the actions across lost rows NaN."""
        if episode.times is None or not self._measured_rate:
            return episode
        gaps = np.diff(episode.times, append=0) * self._measured_rate > every + _GAP
        return attrs.evolve(episode, actions=np.where(gaps[:, None], np.nan, episode.actions))

    def faults(self) -> list[str]:
        kinds = {"are copies of others": self._copies, "have another rate": self._other_rates}
        return [
            f"Of the {len(self.lengths):,} episodes that were read, {len(found):,} {what} and are "
            f"left out: {', '.join(found[:3])}{', ...' * (len(found) > 3)}."
            for what, found in kinds.items()
            if found
        ]

    def _read_batch(self) -> list[tuple[int, Episode]]:
        places = self.chosen[len(self.lengths) :][:_BATCH].tolist()
        batch = list(zip(places, self.dataset.read_episodes(places), strict=True))
        self.lengths.update((place, len(episode.states)) for place, episode in batch)
        return batch

    def _keep(self, batch: list[tuple[int, Episode]]) -> None:
        label = self.dataset.label
        for place, episode in batch:
            key = hashlib.sha256(np.hstack([episode.states, episode.actions]).tobytes()).digest()
            # Without states, the same actions may have been played in another scene.
            original = self._originals.setdefault(key, place) if episode.states.size else place
            if original != place:
                self._copies.append(f"{label(place)} (of {label(original)})")
            elif (rate := _rate(episode)) and abs(
                rate / (self._measured_rate or rate) - 1
            ) > _OTHER_RATE:
                self._other_rates.append(f"{label(place)} ({rate:.3g} Hz)")
            else:
                self._kept.append((place, episode))


def _rate(episode: Episode) -> float | None:
    if episode.times is None or len(episode.times) < 2:
        return None
    return float(f"{1 / np.median(np.diff(episode.times)):.4g}")
