"""Readers turn frames or latents into positions, so that the metrics of states apply to them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from .._base.arrays import Array
from .predictor import Outputs
from .setup import Setup
from .spec import StateGroup
from .trial import Trial


class Reader(ABC):
    """Reads positions from a model's output. True and predicted futures go through it alike.

    Set `name` and write `read`. The name is the prefix and the pack of the metrics that follow.
    """

    name: ClassVar[str]
    requires: ClassVar[tuple[str, ...]] = ("frames",)
    """What it reads, as on a `MetricCard`."""
    unit: ClassVar[str] = "position"
    """ "position" for a reader that gives the task's own states, which the task can then score.
    A reader with another unit, such as "px", says what it gives in `groups`."""
    title: ClassVar[str] = ""
    """What findings call it, such as "optical flow"."""
    family: ClassVar[str] = ""
    """The heading of its metrics in reports; by default its name."""
    method: ClassVar[str] = ""
    """How it reads, in a sentence for the cards."""
    caveat: ClassVar[str] = ""
    """How it can mislead, in a sentence for the cards."""
    metrics: ClassVar[tuple[str, ...] | None] = None
    """The metrics of states that suit it, by name. By default all do."""
    version: ClassVar[int] = 1
    """Raise it when the readings change, so that old and new values are never paired."""

    @abstractmethod
    def read(self, trial: Trial, outputs: Outputs) -> Array:
        """Finite positions [C,K,S,D] of any K futures of the trial's contexts."""

    def groups(self, setup: Setup) -> tuple[StateGroup, ...]:
        """The position groups among the D columns. By default they are the task's."""
        return setup.task.position_groups

    def read_truth(self, trial: Trial) -> Array:
        """Positions [C,K,S,D] of the true futures."""
        return self.read(trial, Outputs(frames=trial.true_frames))

    def read_start(self, trial: Trial) -> Array:
        """Positions [C,D] before the first action. It is called only where `sees_start`."""
        views = trial.setup.views
        frames = {view.camera: trial.chunk.history_frames(view)[:, None] for view in views}
        return self.read(trial, Outputs(frames=frames))[:, 0, 0]

    def sees_start(self, setup: Setup) -> bool:
        """Whether there is an initial frame to read."""
        task = setup.task
        return bool(setup.views) and (not task.recorded or "initial_frame" in task.provides)

    def doubts(self, trial: Trial) -> Mapping[str, Array]:
        """By group, why each context's reading cannot be trusted: texts [C], empty where it can.

        Values are null there. So is the value over all groups, unless it has its own key, "".
        """
        return {}

    def unreadable(self, trial: Trial) -> Mapping[str, str]:
        """The groups that it cannot read in any context, each with the reason. They are null."""
        return {}

    def resolutions(self, trial: Trial) -> Mapping[str, float]:
        """By group, the smallest effect that it can resolve, if that depends on the trial."""
        return {}

    def skip(self, setup: Setup) -> str | None:
        """Why it cannot read this model on this task, or None."""
        return setup.lacks(self.requires)

    def cannot_score(self, setup: Setup) -> str | None:
        """Why the task's scorer and success test cannot judge what it gives, or None."""
        read = {group.name for group in self.groups(setup)}
        if unread := [name for name in setup.task.scored_groups if name not in read]:
            return f"the task judges by the group {unread[0]!r}, and only positions are read"
        return None

    def on_request(self, setup: Setup) -> str | None:
        """Why it is too costly on this model to run unless its metrics are named, or None."""
        return None

    def basis(self, setup: Setup) -> list[str]:
        """The settings that must be equal in two runs for their values to be paired."""
        return [group.name for group in self.groups(setup)]

    # Shared work is keyed by the reader, of which each plugin and worker may hold its own.
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.name)
