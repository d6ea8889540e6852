"""The base classes of the reference models, which answer in any requested layout."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    DirectModel,
    Futures,
    ModelCapabilities,
    Prediction,
    Setup,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import Drawing, Query


class Reference(DirectModel):
    """Alters the true futures, and cuts them to the wanted groups, stride and views."""

    name: ClassVar[str]
    stochastic: ClassVar[bool] = False
    gives_returns: ClassVar[bool] = True
    gives_rewards: ClassVar[bool] = False
    needs_start: ClassVar[bool] = False

    @abstractmethod
    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        """The model's futures: whole states at every step, and frames in `views`."""

    def gives_states(self, task: TaskSpec) -> bool:
        return bool(task.state_groups) and (
            not self.needs_start or "initial_state" in task.provides
        )

    def gives_frames(self, task: TaskSpec) -> bool:
        return True

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        states = wanted.states and self.gives_states(task)
        frames = wanted.frames and bool(task.cameras) and self.gives_frames(task)
        # Without a scorer, only a model's own scores can rank the branches.
        unscored = "returns" in task.provides and "scorer" not in task.provides
        groups = wanted.state_groups
        capabilities = ModelCapabilities(
            self.name,
            states=states,
            frames=frames,
            scores=unscored and self.gives_returns,
            rewards=self.gives_rewards and "rewards" in task.provides and unscored,
            terminated=states and "terminated" in task.provides,
            state_groups=task.observed_groups if groups == "observation" else groups,
            stride=wanted.stride,
            cameras=wanted.cameras if frames else (),
            frame_size=wanted.frame_size if frames else None,
            stochastic=self.stochastic,
        )
        if not capabilities.outputs:
            raise UsageError(
                f"model {self.name!r} cannot be computed: task {task.name!r} lacks "
                "the states or frames that it starts from"
            )
        return capabilities

    def answer(self, query: Query, setup: Setup) -> Prediction:
        model, views = setup.capabilities, setup.views
        futures = self.imagine(query, views)
        strides = (*query.names.shape, -1, model.stride)
        ends = futures.terminated
        if ends is None:
            ends = np.zeros(query.names.shape + futures.states.shape[2:3], bool)
        rewards = futures.rewards if model.rewards else None
        states = setup.at_stride(futures.states)
        if model.state_groups:
            states = states[..., setup.task.columns(setup.groups)]
        return Prediction(
            states=states if model.states else None,
            frames={view.camera: futures.frames[view] for view in views} or None,
            scores=futures.returns if model.scores else None,
            rewards=None if rewards is None else rewards.reshape(strides).sum(axis=3),
            terminated=ends.reshape(strides).any(axis=3) if model.terminated else None,
        )


class Displaced(Reference):
    """Moves all groups but flags away from the truth. Frames must then be drawn anew."""

    gives_returns = False

    @abstractmethod
    def displace(self, query: Query, states: Array) -> Array:
        """The model's version of the true `states[C,K,T,D]`."""

    def gives_frames(self, task: TaskSpec) -> bool:
        return self.gives_states(task) and "drawing" in task.provides

    def imagine(self, query: Query, views: Sequence[View]) -> Futures:
        chunk = query.chunk
        task, truth = chunk.task.spec, chunk.futures(query.actions)
        moved = task.columns(group for group in task.state_groups if group.kind != "flag")
        kept = [column for column in range(truth.states.shape[3]) if column not in moved]
        states = self.displace(query, truth.states)
        states[..., kept] = truth.states[..., kept]
        frames = {}
        for view in views:
            shown = states[:, :, view.stride - 1 :: view.stride]
            still = attrs.evolve(view, stride=1)
            frames[view] = chunk.task.using(Drawing).draw(chunk.contexts, shown, still)
        return Futures(states=states, frames=frames, terminated=truth.terminated)
