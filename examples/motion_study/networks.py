"""Three kinds of small video network, each of which predicts one frame after another.

Axes: N rows, T steps, F features of the actions. Frames are [N,3,H,W] in 0..1.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH = 32
_NOISE = 0.3


class Regression(nn.Module):
    """Convolutions, modulated by the action, paint each pixel or leave it as it is."""

    inputs, outputs, conditions = 3, 4, 0

    def __init__(self, features: int) -> None:
        super().__init__()
        self.scene = nn.Linear(3 * 4 * 4, 8)
        self.modulation = nn.Sequential(
            nn.Linear(features + 8 + self.conditions, 64), nn.SiLU(), nn.Linear(64, 6 * _WIDTH)
        )
        self.layers = nn.ModuleList(
            [
                nn.Conv2d(self.inputs, _WIDTH, 6, stride=2),
                nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2),
                nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1),
            ]
        )
        self.head = nn.Conv2d(_WIDTH, 4 * self.outputs, 3, padding=1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def conditions_of(self, first: Tensor, features: Tensor) -> Tensor:
        """[N,T,F+8]: the actions, and a code of the first frame that tells where the camera is."""
        scene = self.scene(4 * functional.adaptive_avg_pool2d(first - 0.5, 4).flatten(1))
        return torch.cat([features, scene[:, None].expand(-1, features.shape[1], -1)], dim=-1)

    def body(self, pictures: Tensor, condition: Tensor) -> Tensor:
        modulations = self.modulation(condition).view(-1, 3, 2, _WIDTH, 1, 1).unbind(dim=1)
        hidden = functional.pad(pictures, (2, 2, 2, 2), mode="replicate")
        hidden = hidden.contiguous(memory_format=torch.channels_last)
        for number, (layer, modulation) in enumerate(zip(self.layers, modulations, strict=True)):
            change = torch.addcmul(modulation[:, 1], layer(hidden), 1 + modulation[:, 0]).relu()
            hidden = hidden + change if number else change
        return functional.pixel_shuffle(self.head(hidden), 2)

    def forward(self, frame: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        """The next frame."""
        return _painted(frame, self.body(4 * (frame - 0.75), condition))

    def guess(self, frame: Tensor, condition: Tensor, target: Tensor) -> Tensor:
        """What training compares with the `target`."""
        return self(frame, condition, target)


class Warping(Regression):
    """The convolutions give a flow, along which the last frame is resampled."""

    outputs = 2

    def forward(self, frame: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        flow = self.body(4 * (frame - 0.75), condition).permute(0, 2, 3, 1)
        same = functional.affine_grid(torch.eye(2, 3)[None], [1, *frame.shape[1:]], False)
        places = same + 2 * flow / torch.tensor(frame.shape[:1:-1])
        return functional.grid_sample(frame, places, padding_mode="border", align_corners=False)


class Sampler(Regression):
    """Flow matching from noise to the change of each pixel, in two Euler steps."""

    inputs, conditions = 6, 1

    def denoised(self, frame: Tensor, condition: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        pictures = torch.cat([4 * (frame - 0.75), 2 * noisy], dim=1)
        paint = self.body(pictures, torch.cat([condition, time.view(-1, 1)], dim=1))
        return _painted(frame, paint) - frame

    def forward(self, frame: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        start, time = _NOISE * noise, torch.zeros(len(frame))
        halfway = (start + self.denoised(frame, condition, start, time)) / 2
        return frame + self.denoised(frame, condition, halfway, time + 0.5)

    def guess(self, frame: Tensor, condition: Tensor, target: Tensor) -> Tensor:
        time = 0.5 * torch.rand(len(frame), 1, 1, 1) ** 2
        noisy = time * (target - frame).detach() + (1 - time) * _NOISE * torch.randn_like(frame)
        return frame + self.denoised(frame, condition, noisy, time)


def _painted(frame: Tensor, paint: Tensor) -> Tensor:
    """`paint[N,4,H,W]` holds a colour to add, and how much of the frame to erase."""
    return frame + paint[:, :3] / 4 + paint[:, 3:] * (0.9 - frame)


KINDS = {"regression": Regression, "warping": Warping, "sampler": Sampler}
