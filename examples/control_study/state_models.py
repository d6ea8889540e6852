"""Learned state models that work in the object's own frame. Axes: N rows, T steps, D state."""

from collections.abc import Callable

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from examples.learned_dynamics.data import Rollouts
from examples.learned_dynamics.training import fit
from wamprobe import Batch, ModelCapabilities, Prediction


@attrs.frozen
class Frame:
    """Where a task keeps its planar points and vectors, each by the column of its x."""

    points: tuple[int, ...]
    vectors: tuple[int, ...]
    origin: int
    heading: Callable[[Tensor], Tensor]
    """The direction [N,2] that the object faces in `state[N,D]`."""
    absolute_actions: bool = False

    def inputs(self, state: Tensor, action: Tensor) -> Tensor:
        """The state and the action [N,D+A], as seen from the object."""
        origin, local = _pair(state, self.origin), torch.cat([state, action], dim=1)
        action_x = state.shape[1]
        for x in (*self.points, *[action_x] * self.absolute_actions):
            _pair(local, x).sub_(origin)
        return self._turned(local, state, -1, action_x)

    def local_change(self, state: Tensor, after: Tensor) -> Tensor:
        return self._turned(after - state, state, -1)

    def apply(self, state: Tensor, local_change: Tensor) -> Tensor:
        return state + self._turned(local_change, state, 1)

    def _turned(self, values: Tensor, state: Tensor, sign: int, *more: int) -> Tensor:
        cos, sin = nn.functional.normalize(self.heading(state)).split(1, dim=1)
        xs = torch.tensor([*self.points, *self.vectors, *more])
        x, y, turned = values[:, xs], values[:, xs + 1], values.clone()
        turned[:, xs], turned[:, xs + 1] = cos * x - sign * sin * y, sign * sin * x + cos * y
        return turned


def _pair(values: Tensor, x: int) -> Tensor:
    return values[:, x : x + 2]


FRAMES = {
    "blockpush": Frame((0, 2), (), 2, lambda state: torch.eye(1, 2)),
    "pusht": Frame((0, 2, 4, 6), (8, 10, 12), 2, lambda state: _pair(state, 8), True),
    "fetch-push": Frame(
        (0, 3, 6, 9), (14, 17, 20), 3, lambda state: _pair(state, 6) - _pair(state, 3)
    ),
}


def mlp(inputs: int, outputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()),
        nn.Linear(width, outputs),
    )


class Mixture(nn.Module):
    """Linear models, of which a gate picks some: one for each mode of contact."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        experts = width // 6
        self.gate = nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, experts))
        self.experts = nn.Linear(inputs, experts * outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        shares = self.gate(inputs).softmax(dim=1)
        answers = self.experts(inputs).unflatten(1, (shares.shape[1], -1))
        return (shares[..., None] * answers).sum(dim=1)


class Fourier(nn.Module):
    """One layer of sine waves beside a linear model."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.waves = nn.Linear(inputs, 2 * width)
        self.mix = nn.Linear(inputs + 2 * width, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.mix(torch.cat([inputs, self.waves(inputs).sin()], dim=1))


ARCHITECTURES = {"mlp": mlp, "mixture": Mixture, "fourier": Fourier}


class StateModel(nn.Module):
    """A network from the local state and action to the local change, as a WAMProbe adapter."""

    def __init__(
        self, model_id: str, frame: Frame, architecture: str, width: int, states: int, actions: int
    ) -> None:
        super().__init__()
        self.capabilities = ModelCapabilities(model_id, states=True)
        self.frame = frame
        self.network = ARCHITECTURES[architecture](states + actions, states, width)
        self.register_buffer("centre", torch.zeros(states + actions))
        self.register_buffer("scale", torch.ones(states + actions))
        self.register_buffer("typical_change", torch.ones(states))

    def learn(self, data: Rollouts, steps: int) -> None:
        paths, actions = torch.tensor(data.states).float(), torch.tensor(data.actions).float()
        before, after = paths[:, :-1].flatten(0, 1), paths[:, 1:].flatten(0, 1)
        inputs = self.frame.inputs(before, actions.flatten(0, 1))
        change = self.frame.local_change(before, after)
        # The object's own points never move in its frame, so rounding is all that they hold.
        self.centre, spread = inputs.mean(dim=0), inputs.std(dim=0)
        self.scale = torch.where(spread > 1e-3 * (1 + self.centre.abs()), 1 / spread, 0)
        self.typical_change = change.std(dim=0) + 1e-6
        inputs, change = self._scaled(inputs), change / self.typical_change

        def loss(rows: Tensor) -> Tensor:
            return smooth_l1_loss(self.network(inputs[rows]), change[rows], beta=0.3)

        fit(self.network, loss, len(inputs), steps, batch=256, rate=0.01)

    @torch.inference_mode()
    def predict(self, batch: Batch) -> Prediction:
        state, path = torch.tensor(batch.state).float(), []
        for action in torch.tensor(np.swapaxes(batch.actions, 0, 1)).float():
            change = self.network(self._scaled(self.frame.inputs(state, action)))
            state = self.frame.apply(state, self.typical_change * change)
            path.append(state)
        return Prediction(states=torch.stack(path, dim=1))

    def _scaled(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.centre) * self.scale).clamp(-8, 8)
