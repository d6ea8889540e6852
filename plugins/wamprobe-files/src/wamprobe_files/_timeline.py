"""Which stored steps are scored."""

from collections.abc import Mapping

import attrs

from ._arrays import Length
from ._options import ReadOptions

Lengths = Mapping[str, tuple[Length, Length]]
"""The shortest and the longest clip of each key."""


@attrs.frozen
class Timeline:
    """`count` steps are scored. A longer clip does not fit, unless `trim` allows it."""

    count: int
    every: int = 1
    drop_first: bool = False
    trim: bool = False

    @property
    def picked(self) -> range:
        return range(self.drop_first + self.every - 1, self.length, self.every)

    @property
    def length(self) -> int:
        return self.drop_first + self.count * self.every

    def misfit(self, lengths: tuple[Length, Length]) -> str | None:
        """Words for the clip that has the wrong length, or None."""
        for steps, label in lengths:
            if steps < self.length or (steps > self.length and not self.trim):
                return f"{label} has {steps} steps; expected {self.length}"
        return None


def timelines_of(
    lengths: Lengths, options: ReadOptions, steps: int | None, stored_horizon: int
) -> dict[str, Timeline]:
    """The timeline of each predicted key. `steps` is the option that trims."""
    count = (steps or stored_horizon) // options.stride
    timeline = Timeline(count, options.every, bool(options.drop_first), steps is not None)
    clips = [shortest.steps for key, (shortest, _) in lengths.items() if key.startswith("frames")]
    timelines = {}
    for key, (shortest, _) in lengths.items():
        # Options that are needed for the clips leave alone an array that is right as it is.
        is_right = shortest.steps * options.stride == stored_horizon
        as_it_is = is_right and clips and shortest.steps not in clips
        timelines[key] = attrs.evolve(timeline, every=1, drop_first=False) if as_it_is else timeline
    return timelines


def first_misfit(lengths: Lengths, timelines: Mapping[str, Timeline]) -> tuple[str, str] | None:
    """The first key of the wrong length, with words for it."""
    misfits = ((key, timelines[key].misfit(each)) for key, each in lengths.items())
    return next(((key, words) for key, words in misfits if words), None)
