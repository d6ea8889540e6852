"""The trained models, wired up wrongly. `wamprobe run` names each slip from frames or latents."""

from torch import Tensor

from . import networks

SLIPS = {
    "swapped": lambda actions: actions.flip(-1),
    "negated": lambda actions: -actions,
    # The network was trained on the task's units, and is given actions scaled to -1..1.
    "unnormalised": lambda actions: actions / 0.2,
}


class LatentModel(networks.LatentModel):
    """As trained on `blockpush`, but its actions go through one of the `SLIPS` first."""

    def __init__(self, actions: int, slip: str) -> None:
        super().__init__(actions)
        self.slip = slip

    def forward(self, latents: Tensor, actions: Tensor) -> Tensor:
        return super().forward(latents, SLIPS[self.slip](actions))


class VideoModel(networks.VideoModel, LatentModel):
    """The same, decoded to frames."""
