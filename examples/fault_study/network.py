"""Rightly wired networks of every quality: small MLPs, trained on a task's own branches."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe import Array, Chunk


@attrs.frozen(eq=False)
class Network:
    """Predicts the change of state from the state and the action."""

    layers: Sequence[tuple[Array, Array]]
    inputs: tuple[Array, Array]
    """The mean and the spread of its training inputs."""
    outputs: tuple[Array, Array]
    categories: int = 0
    """How many discrete actions there are, if the action is one."""

    def step(self, state: Array, action: Array) -> Array:
        """The next state [...,D]."""
        x = (_features(state, action, self.categories) - self.inputs[0]) / self.inputs[1]
        for weight, bias in self.layers[:-1]:
            x = np.tanh(x @ weight + bias)
        weight, bias = self.layers[-1]
        return state + (x @ weight + bias) * self.outputs[1] + self.outputs[0]

    def rollout(self, state: Array, actions: Array) -> Array:
        """States [N,T,D], from `state[N,D]` under `actions[N,T,A]`."""
        states = [state]
        for action in actions.swapaxes(0, 1):
            states.append(self.step(states[-1], action))
        return np.stack(states[1:], axis=1)


def _features(state: Array, action: Array, categories: int) -> Array:
    if categories:
        action = np.eye(categories)[action[..., 0].astype(int)]
    return np.concatenate([state, action], axis=-1)


def states_before(chunk: Chunk) -> Array:
    """[C,K,T,D]: the true state in which each action was taken."""
    after = chunk.truth.states
    start = np.broadcast_to(chunk.contexts.state[:, None, None], after[:, :, :1].shape)
    return np.concatenate([start, after[:, :, :-1]], axis=2)


def train(data: Chunk, seed: list[int]) -> Network:
    """The seed also draws the share of the data, the width and the length of the training."""
    import torch

    rng = np.random.default_rng(seed)
    contexts, steps = (
        round(np.exp(rng.uniform(*np.log(r)))) for r in ((10, len(data)), (20, 3000))
    )
    width = int(rng.choice([16, 32, 64]))
    rows = rng.permutation(len(data))[:contexts]
    before = states_before(data)[rows]
    task, ended = data.task.spec, data.truth.terminated
    categories = int(task.action_high[0]) + 1 if task.discrete_actions else 0
    real = np.ones(before.shape[:3], bool) if ended is None else ended[rows].cumsum(axis=2) <= 1
    x = _features(before, data.candidates.actions[rows], categories)[real]
    y = (data.truth.states[rows] - before)[real]
    inputs, outputs = ((a.mean(axis=0), a.std(axis=0) + 1e-3 * a.std()) for a in (x, y))
    x, y = (torch.tensor((a - m) / s).float() for a, (m, s) in ((x, inputs), (y, outputs)))

    torch.manual_seed(int(rng.integers(2**31)))
    sizes = (x.shape[1], width), (width, width), (width, y.shape[1])
    first, second, last = linear = [torch.nn.Linear(*size) for size in sizes]
    net = torch.nn.Sequential(first, torch.nn.Tanh(), second, torch.nn.Tanh(), last)
    optimiser = torch.optim.Adam(net.parameters(), 3e-3, fused=True)
    for batch in torch.randint(len(x), (steps, 128)):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(net(x[batch]), y[batch]).backward()
        optimiser.step()
    layers = [(each.weight.detach().numpy().T, each.bias.detach().numpy()) for each in linear]
    return Network(layers, inputs, outputs, categories)
