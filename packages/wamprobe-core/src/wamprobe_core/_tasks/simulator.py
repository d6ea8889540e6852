"""The task interface on top of a simulator that is stepped one action at a time."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from .._api.spec import View
from .._api.task import Contexts, Futures, Task
from .._base.arrays import Array
from .._base.errors import UsageError

_ATTEMPTS = 100


@attrs.frozen(eq=False)
class Reading:
    """The simulator now. The arrays must be copies, which later steps leave alone."""

    state: Array
    observation: Array
    proprio: Array = attrs.field(factory=lambda: np.zeros(0))
    goal: Array = attrs.field(factory=lambda: np.zeros(0))
    instruction: str = ""
    reward: float = 0.0
    """The last step's reward (feature `rewards`). Without a scorer, their sum is the return."""
    success: bool = False
    terminated: bool = False
    """Whether the episode has ended: the feature `terminated`. Later steps are not scored."""


@attrs.frozen(eq=False)
class _Step:
    saved: Any
    observation: Array
    action: Array


@attrs.frozen(eq=False)
class _Snapshot:
    saved: Any
    reading: Reading
    trail: tuple[_Step, ...]
    """The steps that led here, from which history is drawn."""
    elapsed: int


class SimulatorTask(Task):
    """Write `begin`, `step`, `read`, `save`, `restore`, `propose` and, with cameras, `render`."""

    cache_frames = False
    """Keep rendered truth on disk. It is checked against a fresh rollout whenever it is used."""

    @abstractmethod
    def begin(self, index: int, rng: np.random.Generator) -> Iterable[Array]:
        """Reset the simulator, then give the actions that lead to the context.

        Each is stepped before the next is asked for, so a generator can steer. A context that
        ends up solved or over is drawn again.
        """

    @abstractmethod
    def step(self, action: Array) -> None:
        """Apply one action [A]."""

    @abstractmethod
    def read(self) -> Reading:
        """Called after a reset or a step, never straight after `restore`."""

    @abstractmethod
    def save(self) -> Any:
        """Everything that decides the future."""

    @abstractmethod
    def restore(self, saved: Any) -> None:
        """Return exactly to a saved state, whatever was reset or stepped since."""

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        """The current frame [H,W,3], uint8 RGB, upright. It must not change the future."""
        raise NotImplementedError(f"{self.spec.name} has no cameras")

    def resting_action(self, observation: Array) -> Array:
        """The action [A] that fills a history from before the episode, when nothing moved."""
        return np.zeros(self.spec.action_size)

    def reseed(self, seed: int) -> None:
        """With the feature `noise`: draw the simulator's random numbers from `seed` from now on."""
        raise NotImplementedError(f"{self.spec.name} provides noise, and has no reseed()")

    def restore_context(self, contexts: Contexts, row: int) -> None:
        """Put the simulator in one context, for example to pose it for a goal frame."""
        self.restore(contexts.snapshots[row].saved)

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        snapshots = [self._start(int(i), int(s)) for i, s in zip(indices, seeds, strict=True)]
        return _gather(snapshots, seeds, step=0)

    def advance(self, contexts: Contexts, actions: Array) -> Contexts:
        return self.play(contexts, actions)[0]

    def play(self, contexts: Contexts, actions: Array) -> tuple[Contexts, Futures]:
        snapshots, arrays = [], []
        for snapshot, sequence in zip(contexts.snapshots, actions, strict=True):
            self.restore(snapshot.saved)
            end, readings = self._follow(sequence, snapshot)
            snapshots.append(end)
            arrays.append(_stack([_arrays_of(readings)]))
        later = _gather(snapshots, contexts.seeds, contexts.step + actions.shape[1])
        return later, self._futures(_stack(arrays), ())

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        rows = zip(contexts.snapshots, actions, strict=True)
        return self._futures(_stack([self._branch(s, a, views) for s, a in rows]), views)

    def redrawn(self, contexts: Contexts, actions: Array, seeds: Array) -> Futures:
        rows = zip(contexts.snapshots, actions, seeds.tolist(), strict=True)
        return self._futures(_stack([self._branch(s, a, (), seed) for s, a, seed in rows]), ())

    def uninterrupted(self, indices: Array, seeds: Array, actions: Array) -> Futures:
        arrays = []
        for index, seed, (sequence,) in zip(indices, seeds, actions, strict=True):
            self._start(int(index), int(seed))
            arrays.append(_stack([self._record(sequence, ())]))
        return self._futures(_stack(arrays), ())

    def history_frames(self, contexts: Contexts, view: View, history: int) -> Array:
        return self.spaced_history(contexts, attrs.evolve(view, stride=1), history)

    def spaced_history(self, contexts: Contexts, view: View, history: int) -> Array:
        return np.stack([self._replay(snapshot, view, history) for snapshot in contexts.snapshots])

    def past(self, contexts: Contexts, steps: int) -> tuple[Array, Array]:
        observations = np.empty((len(contexts), steps, contexts.observation.shape[1]))
        actions = np.empty((len(contexts), steps, self.spec.action_size))
        for row, snapshot in enumerate(contexts.snapshots):
            trail = snapshot.trail[-steps:]
            observations[row] = trail[0].observation if trail else snapshot.reading.observation
            actions[row] = self.resting_action(observations[row, 0])
            for position, step in enumerate(trail, start=steps - len(trail)):
                observations[row, position], actions[row, position] = step.observation, step.action
        return observations, actions

    def _start(self, index: int, seed: int) -> _Snapshot:
        rng = np.random.default_rng(seed)
        for _ in range(_ATTEMPTS):
            snapshot, _ = self._follow(self.begin(index, rng))
            if not (snapshot.reading.success or snapshot.reading.terminated):
                return snapshot
        raise UsageError(
            f"task {self.spec.name!r} cannot make a context: {_ATTEMPTS} starts in a row were "
            "already solved or over. Check its test of success, and where it starts"
        )

    def _follow(
        self, actions: Iterable[Array], start: _Snapshot | None = None
    ) -> tuple[_Snapshot, list[Reading]]:
        trail = deque(start.trail if start else (), maxlen=self.spec.max_history)
        reading = start.reading if start else None
        readings = []
        for action in actions:
            observation = (reading or self.read()).observation
            trail.append(_Step(self.save(), observation, np.array(action, dtype=float)))
            self.step(action)
            readings.append(reading := self.read())
        elapsed = len(readings) + (start.elapsed if start else 0)
        return _Snapshot(self.save(), reading or self.read(), tuple(trail), elapsed), readings

    def _branch(
        self, snapshot: _Snapshot, actions: Array, views: Sequence[View], seed: int | None = None
    ) -> dict[str, Array]:
        branches = []
        for sequence in actions:
            self.restore(snapshot.saved)
            if seed is not None:
                self.reseed(seed)
            branches.append(self._record(sequence, views))
        return _stack(branches)

    def _record(self, actions: Array, views: Sequence[View]) -> dict[str, Array]:
        readings = []
        clips: list[list[Array]] = [[] for _ in views]
        for count, action in enumerate(actions, start=1):
            self.step(action)
            readings.append(self.read())
            drawn: dict[tuple[str, tuple[int, int]], Array] = {}
            for view, clip in zip(views, clips, strict=True):
                if count % view.stride == 0:
                    shot = (view.camera, view.size)
                    if shot not in drawn:
                        drawn[shot] = np.array(self.render(*shot))
                    clip.append(drawn[shot])
        return {
            **_arrays_of(readings),
            **{f"frames{number}": np.array(clip) for number, clip in enumerate(clips)},
        }

    def _replay(self, snapshot: _Snapshot, view: View, history: int) -> Array:
        # A frame drawn straight after a restore can differ from the original, so step up to it.
        trail = snapshot.trail[-((history - 1) * view.stride + 1) :]
        self.restore(trail[0].saved if trail else snapshot.saved)
        frames = []
        if missing := history - math.ceil(len(trail) / view.stride):
            frames = [np.array(self.render(view.camera, view.size))] * missing
        for age, step in zip(reversed(range(len(trail))), trail, strict=True):
            self.step(step.action)
            if age % view.stride == 0:
                frames.append(np.array(self.render(view.camera, view.size)))
        return np.stack(frames)

    def _futures(self, arrays: dict[str, Array], views: Sequence[View]) -> Futures:
        provides = self.spec.provides
        return Futures(
            states=arrays["states"],
            observations=arrays["observations"],
            frames={view: arrays[f"frames{number}"] for number, view in enumerate(views)},
            returns=None if "scorer" in provides else arrays["returns"],
            rewards=arrays["rewards"] if "rewards" in provides else None,
            success=arrays["success"] if "success" in provides else None,
            terminated=arrays["terminated"] if "terminated" in provides else None,
        )


def _arrays_of(readings: Sequence[Reading]) -> dict[str, Array]:
    terminated = np.logical_or.accumulate([reading.terminated for reading in readings])
    after_end = [False, *terminated[:-1]]
    rewards = [0.0 if late else r.reward for r, late in zip(readings, after_end, strict=True)]
    return {
        "terminated": terminated,
        "states": np.array([reading.state for reading in readings]),
        "observations": np.array([reading.observation for reading in readings]),
        "returns": np.array(sum(rewards)),
        "rewards": np.array(rewards),
        "success": np.array([reading.success for reading in readings]),
    }


def _stack(items: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {key: np.array([item[key] for item in items]) for key in items[0]}


def _gather(snapshots: list[_Snapshot], seeds: Array, step: int) -> Contexts:
    readings = [snapshot.reading for snapshot in snapshots]
    return Contexts(
        seeds=seeds,
        state=[reading.state for reading in readings],
        observation=[reading.observation for reading in readings],
        proprio=[reading.proprio for reading in readings],
        goal=[reading.goal for reading in readings],
        instructions=tuple(reading.instruction for reading in readings),
        snapshots=snapshots,
        step=step,
        elapsed=[snapshot.elapsed for snapshot in snapshots],
    )
