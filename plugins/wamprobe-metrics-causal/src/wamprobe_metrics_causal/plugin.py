"""What other plugins build on: effects, probes, and metrics through a reader."""

from ._decoded import DecodedTrial, decode, decoded_setup, decoding, with_read_states
from ._effects import ROUNDING, Effects, divide, length, masked_mean
from ._groups import WHOLE, resolution, rotations
from ._probes import (
    MASKED,
    OTHER_GOAL,
    ask_all,
    derangement,
    masked_actions,
    mean_moves,
    probe_moves,
    reorder,
    sees_change,
)
from ._readers import through_reader, without_doubted
from ._relative import as_shares
from ._rotations import squared_angles
from ._samples import CENTRAL
from ._spaces import SPACES, STATES, Space, lacks_true_latents
from ._steps import at_end

__all__ = [
    "CENTRAL",
    "MASKED",
    "OTHER_GOAL",
    "ROUNDING",
    "SPACES",
    "STATES",
    "WHOLE",
    "DecodedTrial",
    "Effects",
    "Space",
    "as_shares",
    "ask_all",
    "at_end",
    "decode",
    "decoded_setup",
    "decoding",
    "derangement",
    "divide",
    "lacks_true_latents",
    "length",
    "masked_actions",
    "masked_mean",
    "mean_moves",
    "probe_moves",
    "reorder",
    "resolution",
    "rotations",
    "sees_change",
    "squared_angles",
    "through_reader",
    "with_read_states",
    "without_doubted",
]
