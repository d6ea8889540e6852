"""Plain torch modules, in the shapes that the torch adapter calls. Axes: N rows, T steps."""

import torch
from torch import Tensor, nn

FRAME_SIZE = 32
KEYPOINTS = 4


class Dynamics(nn.Module):
    """The next state [N,D], from `state[N,D]` and `action[N,A]`."""

    def __init__(self, states: int, actions: int, width: int = 128) -> None:
        super().__init__()
        inputs = states + actions
        self.layers = nn.Sequential(
            *(nn.Linear(inputs, width), nn.SiLU()),
            *(nn.Linear(width, width), nn.SiLU()),
            nn.Linear(width, states),
        )
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("whitening", torch.eye(inputs))
        self.register_buffer("typical_change", torch.ones(states))

    def calibrate(self, state: Tensor, action: Tensor, after: Tensor) -> None:
        """Take the scales from the training data. An input that never varies is ignored.

        Whitening brings out differences, such as between a pusher and its block.
        """
        inputs = torch.cat([state, action], dim=-1)
        spread = inputs.std(dim=0)
        scale = torch.where(spread > 1e-4, 1 / spread, 0)
        variances, axes = torch.linalg.eigh((inputs * scale).T.cov())
        self.centre = inputs.mean(dim=0)
        self.whitening = scale[:, None] * axes / (variances + 0.01).sqrt()
        self.typical_change = (after - state).std(dim=0) + 1e-6

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        inputs = (torch.cat([state, action], dim=-1) - self.centre) @ self.whitening
        return state + self.typical_change * self.layers(inputs.clamp(-8, 8))


class Keypoints(nn.Module):
    """An autoencoder that learns, from pixels alone, to tell a frame by a few coloured blobs."""

    def __init__(self) -> None:
        super().__init__()
        self.detect = nn.Linear(3, KEYPOINTS, bias=False)
        self.colours = nn.Parameter(torch.zeros(KEYPOINTS, 3))
        self.log_radii = nn.Parameter(torch.full((KEYPOINTS, 1, 1), -2.0))
        self.register_buffer("background", torch.zeros(3, FRAME_SIZE, FRAME_SIZE))
        self.register_buffer("grid", torch.linspace(-1, 1, FRAME_SIZE))

    def encode(self, frames: Tensor) -> Tensor:
        """The centres [N,2*KEYPOINTS] of each detector's response to `frames[N,3,H,W]`."""
        heat = self.detect((frames - self.background).movedim(1, -1)).square() + 1e-8
        profiles = torch.stack([heat.sum(dim=1), heat.sum(dim=2)], dim=-1).movedim(1, -1)
        return (profiles @ self.grid / profiles.sum(dim=-1)).flatten(1)

    def decode(self, latents: Tensor) -> Tensor:
        """Frames [N,3,H,W]."""
        offsets = (self.grid - latents.view(-1, KEYPOINTS, 2, 1)) / self.log_radii.exp()
        across, down = torch.exp(-offsets.square().clamp(max=30)).unbind(dim=2)
        return self.background + torch.einsum("kc,nkh,nkw->nchw", self.colours, down, across)


class LatentModel(nn.Module):
    """Latents [N,T,L], from `latents[N,history,L]` and `actions[N,T,A]`."""

    def __init__(self, actions: int, width: int = 128) -> None:
        super().__init__()
        self.keypoints = Keypoints()
        self.dynamics = Dynamics(2 * KEYPOINTS, actions, width)

    def encode(self, frames: Tensor) -> Tensor:
        return self.keypoints.encode(frames)

    def forward(self, latents: Tensor, actions: Tensor) -> Tensor:
        path = [latents[:, -1]]
        for action in actions.unbind(dim=1):
            path.append(self.dynamics(path[-1], action))
        return torch.stack(path[1:], dim=1)


class VideoModel(LatentModel):
    """Frames [N,T,3,H,W], from `frames[N,history,3,H,W]` in 0..1 and `actions[N,T,A]`."""

    def forward(self, frames: Tensor, actions: Tensor) -> Tensor:
        path = super().forward(self.encode(frames[:, -1])[:, None], actions)
        clip = self.keypoints.decode(path.flatten(0, 1))
        return clip.unflatten(0, path.shape[:2]).clamp(0, 1)
