"""The study's tasks. Two of them are environments of its own: one that ends, and two arms."""

from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np

from wamprobe import StateGroup, Task, load_task
from wamprobe_tasks_gym import GymTask

_THRUSTS = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


class Hovercraft(gymnasium.Env):
    """Five discrete thrusts push a craft against drag and a swirl. It ends off the table."""

    action_space = gymnasium.spaces.Discrete(5)
    observation_space = gymnasium.spaces.Box(-9, 9, (4,), np.float64)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-1, 1, 4) * [0.8, 0.8, 0.3, 0.3]
        return self.state, {}

    def step(self, action):
        place, speed = np.split(self.state, 2)
        swirl = np.sin(3 * place[::-1]) * [0.3, -0.3]
        speed = speed + 0.2 * (_THRUSTS[action] + swirl - speed * np.linalg.norm(speed))
        self.state = np.concatenate([place + 0.1 * speed, speed])
        return self.state, 0.0, bool(abs(self.state[:2]).max() > 1), False, {}


class TwoArms(gymnasium.Env):
    """Two hands follow their commanded moves with a lag, and less far as the arms stretch."""

    action_space = gymnasium.spaces.Box(-1, 1, (4,), np.float64)
    observation_space = gymnasium.spaces.Box(-9, 9, (8,), np.float64)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.concatenate([self.np_random.uniform(-0.4, 0.4, 4), np.zeros(4)])
        return self.state, {}

    def step(self, action):
        hands, moves = np.split(self.state, 2)
        reach = 1 / (1 + np.square(hands).reshape(2, 2).sum(axis=1).repeat(2))
        moves = 0.3 * moves + 0.7 * 0.05 * reach * action
        self.state = np.concatenate([hands + moves, moves])
        return self.state, 0.0, False, False, {}


def _own(make: Callable[[], gymnasium.Env], noop: object, *positions: str) -> Task:
    names = [*positions, *(f"{name} velocity" for name in positions)]
    groups = [
        StateGroup(name, (2 * i, 2 * i + 1), "m", 1e-4, kind, axes="xy")
        for i, name in enumerate(names)
        for kind in ["position" if name in positions else "velocity"]
    ]
    return GymTask(make=make, noop=noop, groups=groups, warmup=4, frames=False)


TASKS: dict[str, Callable[[], Task]] = {
    "hovercraft": partial(_own, Hovercraft, 0, "craft"),
    "two-arms": partial(_own, TwoArms, "zeros", "left", "right"),
    **{
        name: partial(load_task, name)
        for name in ("occluded-object", "fetch-push", "pusher", "pusht")
    },
}
