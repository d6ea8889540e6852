"""Two simulators in which most of a window's motion comes from the speed at its start."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe import Array, Candidates, Contexts, Futures, StateGroup, Task, TaskSpec, View
from wamprobe_core.plugin import normal

_DT, _HORIZON, _GRAVITY = 0.05, 8, 9.81


class Puck(Task):
    """A force pushes it, against a drag that grows with the square of its speed."""

    name = "puck"
    hidden: tuple[StateGroup, ...] = ()

    def __init__(self) -> None:
        groups = (
            StateGroup("effector", (0, 1), "m", axes="xy"),
            StateGroup("velocity", (2, 3), "m/s", kind="velocity"),
        )
        self.spec = TaskSpec(
            name=self.name,
            horizon=_HORIZON,
            branches=5,
            action_low=(-1, -1),
            action_high=(1, 1),
            state_groups=(*groups, *self.hidden),
            provides=("initial_state", "simulator"),
            typical_motion=0.3,
        )

    def accelerate(self, state: Array, action: Array) -> Array:
        """How each column from the velocity on changes per second."""
        speed = state[..., 2:4]
        return 2 * action - 0.5 * speed * np.linalg.norm(speed, axis=-1, keepdims=True)

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        state = np.zeros((len(seeds), self.spec.state_size))
        state[:, :4] = normal(seeds, "start", (4,))
        return Contexts(seeds=seeds, state=state)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        """A pilot steers back to the origin, with a hand that wanders."""
        home = -0.2 * (contexts.state[:, :2] + contexts.state[:, 2:4])[:, None, None]
        first, last = np.moveaxis(0.4 * normal(seeds, "hand", (2, count, 1, 2)), 1, 0)
        actions = home + first + (last - first) * np.linspace(0, 1, _HORIZON)[:, None]
        return Candidates(actions.clip(-1, 1), np.array([f"push-{n}" for n in range(count)]))

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        states = [contexts.state[:, None].repeat(actions.shape[1], axis=1)]
        for action in np.moveaxis(actions, 2, 0):
            rates = states[-1][..., 2:] + _DT * self.accelerate(states[-1], action)
            states.append(np.dstack([states[-1][..., :2] + _DT * rates[..., :2], rates]))
        return Futures(states=np.stack(states[1:], axis=2))

    def advance(self, contexts: Contexts, actions: Array) -> Contexts:
        state = self.rollout(contexts, actions[:, None]).states[:, 0, -1]
        step = contexts.step + actions.shape[1]
        return attrs.evolve(contexts, state=state, observation=state, step=step)


class Drone(Puck):
    """A quadrotor in a plane. The actions are its thrust and a tilt, which it reaches late."""

    name = "drone"
    hidden = (StateGroup("tilt", (4,), "rad", kind="angle"),)

    def accelerate(self, state: Array, action: Array) -> Array:
        tilt, thrust = state[..., 4], _GRAVITY * (1 + 0.4 * action[..., 1])
        force = [thrust * np.sin(tilt), thrust * np.cos(tilt) - _GRAVITY]
        turning = (0.6 * action[..., 0] - tilt) / 0.15
        return np.dstack([np.dstack(force) - 0.3 * state[..., 2:4], turning])


BODIES = {body.name: body for body in (Puck, Drone)}
