import numpy as np
import pytest

from wamprobe import (
    Candidates,
    Contexts,
    Futures,
    ModelCapabilities,
    Prediction,
    StateGroup,
    Task,
    TaskSpec,
    uniform,
)
from wamprobe.plugin import before_end


class Altered:
    """The exact model of `DotTask`, with `alter(path, batch)` applied to its answer."""

    def __init__(self, alter=lambda path, batch: path, model_id="altered", **capabilities):
        self.alter = alter
        self.capabilities = ModelCapabilities(model_id, **{"states": True, **capabilities})
        self.calls = 0

    def predict(self, batch):
        self.calls += 1
        path = batch.state[:, None] + batch.actions.cumsum(axis=1)
        stride = self.capabilities.stride
        return Prediction(states=np.asarray(self.alter(path, batch))[:, stride - 1 :: stride])


@pytest.fixture
def altered():
    return Altered


NOISES = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_t(3, shape) / np.sqrt(3),
    # All steps of a rollout lean one way, so that its end has two modes.
    "two-way": lambda rng, shape: (
        0.4 * rng.choice([-1, 1], shape[1:]) + 0.3 * rng.normal(size=shape)
    ),
}
PLACE = StateGroup("place", (0, 1), "m")
SPEED = StateGroup("speed", (2, 3), "m/s", kind="velocity")


class Walk(Task):
    """A point that moves by its action plus noise, with its last step as a velocity.

    Its episode ends beyond `wall` from the origin. Each step earns 1 plus `pull` times x.
    """

    def __init__(self, groups=(PLACE, SPEED), wall=np.inf, std=0.0, noise="gaussian", pull=1.0):
        self.wall, self.std, self.noise, self.pull = wall, std, NOISES[noise], pull
        features = ["initial_state", "noop", "returns", "rewards", "simulator"]
        self.spec = TaskSpec(
            name="walk",
            horizon=8,
            branches=5,
            action_low=(-0.1, -0.1),
            action_high=(0.1, 0.1),
            state_groups=groups,
            provides=features + ["terminated"] * (wall < np.inf) + ["noise"] * (std > 0),
        )

    def make_contexts(self, indices, seeds):
        return Contexts(seeds=seeds, state=(uniform(seeds, "start", (4,)) - 0.5) * [1, 1, 0, 0])

    def propose(self, contexts, seeds, count):
        actions = 0.2 * uniform(seeds, "actions", (count, 1, 2)).repeat(8, axis=2) - 0.1
        actions[:, 0] = 0
        return Candidates(actions, np.array(list("abcde")), np.zeros(len(seeds), int))

    def paths(self, starts, actions, seeds, spread=1.0):
        """States, rewards and ends, from `starts[N,4]` and `actions[N,K,T,2]`."""
        noise = np.array([self.noise(np.random.default_rng(seed), (8, 2)) for seed in seeds])
        steps = actions + spread * self.std * noise[:, None]
        places = starts[:, None, None, :2] + steps.cumsum(axis=2)
        ended = np.logical_or.accumulate(np.abs(places).max(axis=-1) > self.wall, axis=2)
        return np.concatenate([places, steps], axis=-1), 1 + self.pull * places[..., 0], ended

    def redrawn(self, contexts, actions, seeds):
        states, rewards, ended = self.paths(contexts.state, actions, seeds)
        rewards = rewards * before_end(ended)
        ended = ended if self.wall < np.inf else None
        return Futures(states=states, rewards=rewards, returns=rewards.sum(2), terminated=ended)

    def rollout(self, contexts, actions, views=()):
        return self.redrawn(contexts, actions, contexts.seeds)

    def model(self, alter=None, spread=0.0, name="model", **capabilities):
        """The task's own law with `spread` times its noise. `alter` edits the outputs."""
        return _WalkModel(self, alter, spread, name, capabilities)


class _WalkModel:
    def __init__(self, task, alter, spread, name, capabilities):
        self.task, self.alter, self.spread = task, alter, spread
        declared = {"states": True, "stochastic": spread > 0, "max_batch": 4096, **capabilities}
        self.capabilities = ModelCapabilities(name, **declared)

    def predict(self, batch):
        arrays = self.task.paths(batch.state, batch.actions[:, None], batch.seeds, self.spread)
        names = "states", "rewards", "terminated"
        outputs = {name: array[:, 0] for name, array in zip(names, arrays, strict=True)}
        if self.alter:
            self.alter(outputs, batch)
        if (stride := self.capabilities.stride) > 1:
            outputs["states"] = outputs["states"][:, stride - 1 :: stride]
        return Prediction(**{name: outputs[name] for name in self.capabilities.outputs})


@pytest.fixture(scope="session")
def walk():
    return Walk
