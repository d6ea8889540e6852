"""The smallest task that has every feature, a model that solves it, and a metric."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    Batch,
    Candidates,
    Contexts,
    Control,
    Futures,
    Metric,
    MetricCard,
    ModelCapabilities,
    Prediction,
    StateGroup,
    Task,
    TaskSpec,
    Trial,
    Values,
    View,
    uniform,
)

_STEP = 0.2


def _draw(positions: Array, size: tuple[int, int]) -> Array:
    """An orange blob [...,H,W,3] at each of `positions[...,2]`."""
    rows, columns = (np.linspace(-1.5, 1.5, side) for side in size)
    across = np.exp(-8 * (columns - positions[..., :1]) ** 2)
    down = np.exp(-8 * (rows + positions[..., 1:]) ** 2)
    blob = down[..., :, None] * across[..., None, :]
    return np.stack([np.rint(20 + blob * level).astype(np.uint8) for level in (230, 120, 20)], -1)


class DotTask(Task):
    """A dot that moves by its action, `state += action`, and should end near its goal."""

    def __init__(self, horizon: int = 4, branches: int = 4, size: int = 16) -> None:
        self.spec = TaskSpec(
            name="dot",
            options={"size": size},
            analytic=True,
            horizon=horizon,
            branches=branches,
            action_low=(-_STEP, -_STEP),
            action_high=(_STEP, _STEP),
            state_groups=(StateGroup("effector", (0, 1), "m", 1e-4, axes=("x", "y")),),
            observed_groups=("effector",),
            observation_size=2,
            cameras={"top": (size, size)},
            provides=(
                *("initial_state", "noop", "goal", "goal_frames"),
                *("scorer", "success", "simulator", "drawing"),
            ),
            typical_motion=_STEP * horizon / 2,
            noop="zeros",
            control=Control(steps=8, prefix=2, tolerance=0.05),
        )

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        state = uniform(seeds, "start", (2,)) - 0.5
        angle = 2 * np.pi * uniform(seeds, "goal")
        goal = state + 0.6 * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        return Contexts(seeds=seeds, state=state, proprio=state, goal=goal)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        steps = _STEP * (2 * uniform(seeds, "steps", (count, 1, 2)) - 1)
        steps[:, 0] = 0
        names = np.array(["noop", *(f"move-{branch}" for branch in range(1, count))])
        return Candidates(steps.repeat(self.spec.horizon, 2), names, np.zeros(len(seeds), int))

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        states = contexts.state[:, None, None] + actions.cumsum(axis=2)
        frames = {v: _draw(states[:, :, v.stride - 1 :: v.stride], v.size) for v in views}
        success = self.succeeds(states, contexts.goal)
        return Futures(states=states, observations=states, frames=frames, success=success)

    def advance(self, contexts: Contexts, actions: Array) -> Contexts:
        state = self.rollout(contexts, actions[:, None]).states[:, 0, -1]
        step = contexts.step + actions.shape[1]
        return attrs.evolve(contexts, state=state, observation=state, proprio=state, step=step)

    def score(self, states: Array, goal: Array) -> Array:
        return np.asarray(-np.linalg.norm(states[:, :, -1] - goal[:, None], axis=-1))

    def succeeds(self, states: Array, goal: Array) -> Array:
        return np.asarray(np.linalg.norm(states - goal[:, None, None], axis=-1) < 0.1)

    def observe(self, states: Array) -> tuple[Array, Array]:
        return states, states

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        heading = contexts.goal - contexts.state
        return np.asarray((actions.sum(axis=2) * heading[:, None]).sum(axis=-1))

    def other_goals(self, contexts: Contexts, seeds: Array) -> Array:
        return np.asarray(2 * uniform(seeds, "other goal", (2,)) - 1)

    def history_frames(self, contexts: Contexts, view: View, history: int) -> Array:
        return _draw(contexts.state[:, None].repeat(history, axis=1), view.size)

    def past(self, contexts: Contexts, steps: int) -> tuple[Array, Array]:
        return contexts.state[:, None].repeat(steps, axis=1), np.zeros((len(contexts), steps, 2))

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        return _draw(contexts.goal, view.size)

    def draw(self, contexts: Contexts, states: Array, view: View) -> Array:
        return _draw(states, view.size)


class DotModel:
    """Predicts `DotTask` with every action scaled by `gain`; a gain of 1 is exact.

    Further keywords are capabilities, as in `DotModel(frames=True, stride=2)`.
    """

    def __init__(self, gain: float = 1.0, **capabilities: Any) -> None:
        self.gain = gain
        self.capabilities = ModelCapabilities(**{"model_id": "dot", "states": True, **capabilities})

    def predict(self, batch: Batch) -> Prediction:
        model = self.capabilities
        path = batch.observation[:, None] + self.gain * batch.actions.cumsum(axis=1)
        path = path[:, model.stride - 1 :: model.stride]
        frames = None
        if batch.frames:
            height, width = batch.frames["top"].shape[2:4]
            frames = _draw(path, (height, width))
        goal = batch.goal if batch.goal.size else batch.observation  # A log has no goal.
        heading = np.clip((goal - batch.observation) / batch.horizon, -_STEP, _STEP)
        outputs = {
            "states": path,
            "frames": frames,
            "latents": None if frames is None else self.encode(frames),
            "scores": -np.linalg.norm(path[:, -1] - goal, axis=-1),
            "actions": heading[:, None].repeat(batch.horizon, axis=1),
        }
        return Prediction(**{name: outputs[name] for name in model.outputs})

    def encode(self, frames: Array) -> Array:
        """Row and column means [N,T,H+W] of `frames[N,T,H,W,3]`."""
        return np.concatenate([frames.mean(axis=(3, 4)), frames.mean(axis=(2, 4))], axis=-1)


def _final_error(trial: Trial) -> Values:
    errors = trial.true_states - trial.predicted.states
    return Values(np.linalg.norm(errors[:, :, -1], axis=-1).mean(axis=1))


FINAL_ERROR = Metric(
    MetricCard(
        name="final_error",
        definition="The mean distance between predicted and true final states.",
        requires=("states",),
        unit="position",
        range=(0, None),
        direction="lower",
        interval="unbounded",
        misleads="It mixes all state groups, so it is for tests only.",
        reference_order=("oracle > copy-last",),
    ),
    _final_error,
    example_priority=1,
)
"""A small metric to test with: the distance between the final states."""
