"""What the four tasks share. A subclass gives its start, its dynamics, its moves and its picture.

Axes: C contexts, K branches, T steps, D state, A action. The effector is state columns 0 and 1.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Contexts, Futures, StateGroup, Task, TaskSpec, View
from wamprobe_core.plugin import derive_seeds, digest

from ._canvas import BACKGROUND, EFFECTOR_COLOUR, OBJECT_COLOUR, Canvas
from ._geometry import SHORT_HORIZON, length

EFFECTOR, OBJECT, VELOCITY = slice(0, 2), slice(2, 4), slice(4, 6)
SUCCESS_RADIUS = 0.1
SUBSTEPS = 4
"""Contact is resolved this often per action, so that nothing passes through anything."""
_BLEND = 60
"""A pixel belongs to a shape if every channel is within this distance of the shape's colour."""
_FEATURES = (
    *("initial_state", "noop", "goal", "goal_frames"),
    *("scorer", "success", "simulator", "drawing"),
)
_EFFECTOR = StateGroup("effector", (0, 1), "m", 1e-3, axes=("x", "y"))
_OBJECT = attrs.evolve(_EFFECTOR, name="object", indices=(2, 3))
VELOCITY_GROUP = StateGroup("velocity", (4, 5), "m/step", kind="velocity", axes=("x", "y"))


class PlanarTask(Task):
    """A task with no hidden state. Snapshots [C,1+n,D+A] hold the start with its no-op, then the
    state and action of each of the latest n steps."""

    reach: ClassVar[float]
    """The camera sees from `-reach` to `reach` on both axes."""
    subject: ClassVar[slice] = OBJECT
    """The state columns that must reach the goal."""
    instruction: ClassVar[str]
    roams: ClassVar[bool] = False
    """Whether moves get random waypoints on a long horizon. That enters the fingerprint."""

    def __init__(
        self, size: int, limits: Sequence[float], others: Sequence[StateGroup] = (), **spec: Any
    ) -> None:
        """`others` are the state groups after the effector and the object, if there is one."""
        points = (_EFFECTOR, _OBJECT) if self.subject == OBJECT else (_EFFECTOR,)
        groups = (*points, *others)
        self.spec = TaskSpec(
            action_low=[-limit for limit in limits],
            action_high=limits,
            state_groups=groups,
            observed_groups=tuple(group.name for group in groups),
            observation_size=sum(len(group.indices) for group in groups),
            scorer_groups=(points[-1].name,),
            cameras={"main": (size, size)},
            segments=tuple(group.name for group in points),
            options={"size": size},
            analytic=True,
            provides=_FEATURES,
            **spec,
        )
        self._limits = np.array(limits)

    @abstractmethod
    def start(self, seeds: Array) -> Array:
        """Initial states [C,D]."""

    @abstractmethod
    def draw_goals(self, state: Array, seeds: Array) -> Array:
        """Goals [C,2] that `state[C,D]` has not reached."""

    @abstractmethod
    def step(self, state: Array, action: Array) -> None:
        """Change `state[...,D]` in place by one legal `action[...,A]`."""

    @abstractmethod
    def moves(self, state: Array, seeds: Array, count: int) -> tuple[Array, Array]:
        """Actions [C,count,T,A] other than the no-op, and their names [count] or [C,count]."""

    @abstractmethod
    def paint(self, canvas: Canvas, states: Array) -> None:
        """Draw `states[N,D]`. The goal is never shown, so frames cannot give it away."""

    @abstractmethod
    def solved(self, state: Array, goal: Array) -> Array:
        """States [C,D] with `goal[C,2]` reached."""

    def rest(self, state: Array) -> Array:
        """The no-op action [C,A]."""
        return np.zeros((len(state), self.spec.action_size))

    def rewind(self, states: Array, steps: Array) -> None:
        """Move each start in `states[C,n,D]` back by `steps[n,1]` no-ops, in place."""

    def proprio(self, state: Array) -> Array:
        return state[..., EFFECTOR]

    def fingerprint(self, seed: int) -> str:
        plain = super().fingerprint(seed)
        return (
            digest([plain, "roams"]) if self.roams and self.spec.horizon > SHORT_HORIZON else plain
        )

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        state = self.start(seeds)
        return Contexts(
            seeds=seeds,
            state=state,
            proprio=self.proprio(state),
            goal=self.draw_goals(state, seeds),
            instructions=(self.instruction,) * len(seeds),
            snapshots=np.hstack([state, self.rest(state)])[:, None],
        )

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        moves, names = self.moves(contexts.state, seeds, count - 1)
        rest = self.rest(contexts.state)[:, None, None].repeat(self.spec.horizon, axis=2)
        actions = np.concatenate([rest, moves.clip(-self._limits, self._limits)], axis=1)
        names = np.concatenate([np.full((*names.shape[:-1], 1), "noop"), names], axis=-1)
        return Candidates(actions, names, np.zeros(len(contexts), int))

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        actions = actions.clip(-self._limits, self._limits)
        state = contexts.state[:, None].repeat(actions.shape[1], axis=1)
        states = np.empty((*actions.shape[:3], state.shape[2]))
        for step in range(actions.shape[2]):
            self.step(state, actions[:, :, step])
            states[:, :, step] = state
        frames = {v: self.draw(contexts, states[:, :, v.stride - 1 :: v.stride], v) for v in views}
        success = self.succeeds(states, contexts.goal)
        return Futures(states=states, observations=states, frames=frames, success=success)

    def advance(self, contexts: Contexts, actions: Array) -> Contexts:
        return self.play(contexts, actions)[0]

    def play(self, contexts: Contexts, actions: Array) -> tuple[Contexts, Futures]:
        futures = self.rollout(contexts, actions[:, None])
        after = futures.states[:, 0]
        before = np.concatenate([contexts.state[:, None], after[:, :-1]], axis=1)
        trail = np.concatenate([contexts.snapshots, np.dstack([before, actions])], axis=1)
        state = after[:, -1]
        later = attrs.evolve(
            contexts,
            state=state,
            observation=state,
            proprio=self.proprio(state),
            snapshots=np.delete(trail, np.s_[1 : -self.spec.max_history], axis=1),
            step=contexts.step + actions.shape[1],
        )
        return later, futures

    def succeeds(self, states: Array, goal: Array) -> Array:
        return length(states[..., self.subject] - goal[:, None, None]) < SUCCESS_RADIUS

    def observe(self, states: Array) -> tuple[Array, Array]:
        return states, self.proprio(states)

    def score(self, states: Array, goal: Array) -> Array:
        return -length(states[:, :, -1, self.subject] - goal[:, None])

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        needed = contexts.goal - contexts.state[:, self.subject]
        return -length(actions[..., :2].sum(axis=2) - needed[:, None])

    def other_goals(self, contexts: Contexts, seeds: Array) -> Array:
        return self.draw_goals(contexts.state, derive_seeds(seeds, "other goal"))

    def past(self, contexts: Contexts, steps: int) -> tuple[Array, Array]:
        size, (start, taken) = self.spec.state_size, np.hsplit(contexts.snapshots, [1])
        missing = max(0, steps - taken.shape[1])
        before = start.repeat(missing, axis=1)
        self.rewind(before[..., :size], np.arange(missing, 0, -1)[:, None])
        trail = np.hstack([before, taken[:, taken.shape[1] + missing - steps :]])
        return trail[..., :size], trail[..., size:]

    def history_frames(self, contexts: Contexts, view: View, history: int) -> Array:
        earlier, _ = self.past(contexts, history - 1)
        return self.draw(contexts, np.hstack([earlier, contexts.state[:, None]]), view)

    def segment(self, contexts: Contexts, view: View) -> Array:
        frames = self.draw(contexts, contexts.state, view).astype(np.int32)
        colours = (BACKGROUND, EFFECTOR_COLOUR, OBJECT_COLOUR)
        # A pixel on an edge is a blend of two things, and belongs to neither.
        shows = [np.abs(frames - colour).max(axis=-1) < _BLEND for colour in colours]
        return np.asarray(np.argmax(shows, axis=0), np.uint8)

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        return self.draw(contexts, self.solved(contexts.state, contexts.goal), view)

    def draw(self, contexts: Contexts, states: Array, view: View) -> Array:
        rows = states.reshape(-1, states.shape[-1])
        canvas = Canvas(len(rows), view.size, self.reach)
        self.paint(canvas, rows)
        return canvas.frames.reshape(*states.shape[:-1], *view.size, 3)


def numbered(kinds: Sequence[str], count: int) -> tuple[Array, Array]:
    """The kind [count] of each move, taken in turn, and names such as `push-2`."""
    kind = np.resize(np.array(kinds), count)
    return kind, np.array([f"{name}-{number}" for number, name in enumerate(kind, start=1)])
