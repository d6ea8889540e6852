"""One model on one task: what it is given, and which metrics it can have."""

import functools
from collections.abc import Iterable

import attrs

from .._base.arrays import Array
from .._base.devices import Placement
from .._base.errors import UsageError
from .adapter import OUTPUTS, ModelCapabilities
from .spec import FEATURES, StateGroup, TaskSpec, View
from .task import Futures

REQUIREMENTS = (
    *("states", "frames", "latents", "actions", "ranking", "action_conditioned", "callable"),
    *("branches", "cost", "frames_or_latents"),
    *(feature for feature in FEATURES if feature != "latents"),
)
"""What a card may require."""


@attrs.frozen
class Setup:
    """All that is known before the first prediction."""

    task: TaskSpec
    capabilities: ModelCapabilities
    answers_again: bool = True
    """False for stored predictions, which answer no further questions."""
    answers_borrowed: bool = True
    """Whether it can answer for borrowed actions, whose true futures are unknown."""
    encodes: bool = False
    """Whether the model has `encode`."""
    placement: Placement | None = None
    """Where the model runs. It is None for reference models and stored predictions."""
    sees_truth: bool = False
    """Whether the model is made from the true futures, as a reference model is."""
    costs: bool = False
    """Whether the model predicts latents and has a `cost` of them."""
    samples: int = 1
    """How many futures the model gives for each branch."""

    @property
    def encodes_frames(self) -> bool:
        return self.encodes and self.capabilities.encoder_input == "frames"

    @property
    def scores_itself(self) -> bool:
        """Whether the model ranks candidates without the task's scorer."""
        return self.capabilities.scores or self.capabilities.rewards or self.costs

    @property
    def ranks_by_cost(self) -> bool:
        return self.costs and not (self.capabilities.scores or self.capabilities.rewards)

    def encoder_inputs(self, futures: Futures) -> dict[str, Array]:
        """What the model encodes: frames [C,K,S,H,W,3] by camera, or observations [C,K,S,O]."""
        if self.capabilities.encoder_input == "frames":
            return {view.camera: futures.frames[view] for view in self.views}
        if futures.observations is None:
            raise UsageError(f"task {self.task.name!r} gives no observations of its true futures")
        return {"observations": self.at_stride(futures.observations)}

    def at_stride(self, futures: Array) -> Array:
        """[C,K,S,...]: the steps of `futures[C,K,T,...]` that the model predicts."""
        return futures[:, :, self.capabilities.stride - 1 :: self.capabilities.stride]

    @functools.cached_property
    def groups(self) -> tuple[StateGroup, ...]:
        """The state groups that the model predicts, in its own order."""
        declared = self.capabilities.state_groups
        if not self.capabilities.states:
            return ()
        names = self.task.observed_groups if declared == "observation" else declared
        return tuple(map(self.task.group, names)) or self.task.state_groups

    @functools.cached_property
    def views(self) -> tuple[View, ...]:
        """The cameras that the model sees and, if it gives frames, predicts."""
        model = self.capabilities
        visual = model.frames or model.wants_goal_frames or (model.latents and self.encodes_frames)
        cameras = model.cameras or (tuple(self.task.cameras)[:1] if visual else ())
        return tuple(
            View(camera, model.frame_size or self.task.cameras[camera], model.stride)
            for camera in cameras
        )

    def lacks(self, requirements: Iterable[str]) -> str | None:
        """Why these requirements are not met, or None."""
        return next(filter(None, map(self._lacks, requirements)), None)

    def _lacks(self, requirement: str) -> str | None:
        model, task = self.capabilities, self.task
        match requirement:
            case "states" if not task.state_groups:
                return "the truth holds no states"
            case "frames" if not task.cameras:
                return "the truth holds no frames"
            case "latents" if not self.answers_again and "latents" not in task.provides:
                return "the truth holds no latents"
            case output if output in OUTPUTS and output not in model.outputs:
                return f"the model declares no {requirement}"
            case "latents" if "latents" not in task.provides:
                return self._lacks_encoding()
            case "cost" if not self.costs:
                return "the model has no cost() of latents"
            case "frames_or_latents" if not (model.frames or model.latents):
                return "the model declares neither frames nor latents"
            case "frames_or_latents" if self._lacks("latents"):
                return self._lacks("frames" if model.frames else "latents")
            case "ranking":
                return self._lacks("returns") or self._lacks_scores()
            case "action_conditioned" if not model.action_conditioned:
                return "the model is not action-conditioned"
            case "callable" if not self.answers_again:
                return "stored predictions cannot be asked again"
            case "borrowed" if "borrowed" in task.provides and not self.answers_borrowed:
                return "the model has no futures for the borrowed actions"
            case "branches" if task.branches < 2:
                return "the truth has one future per context, so there are no branches to compare"
            case "returns" if "scorer" in task.provides:
                return None
            case feature if feature in FEATURES and feature not in (*task.provides, "latents"):
                return f"the task {FEATURES[feature]}"
        return None

    def _lacks_encoding(self) -> str | None:
        if not self.encodes:
            return "the model has no encode()"
        if self.encodes_frames:
            return None if self.views else "the task has no frames"
        return None if self.task.observation_size else "the task has no observations"

    def _lacks_scores(self) -> str | None:
        if self.scores_itself:
            return None
        if not self.capabilities.states:
            return "the model declares neither scores nor states"
        if "scorer" not in self.task.provides:
            return "the model declares no scores, and the task has no scorer"
        needed = self.task.scored_groups
        if missing := [name for name in needed if self.task.group(name) not in self.groups]:
            return f"the scorer reads the group {missing[0]!r}, which the model does not predict"
        return None
