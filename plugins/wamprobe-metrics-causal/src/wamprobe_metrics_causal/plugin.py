"""What other plugins build on: effects, metrics through a reader, probes and verdict rules."""

from ._association import Association
from ._decoded import DecodedTrial, decode, decoded_setup, decoding, with_read_states
from ._dependence import ads_effect
from ._effects import ROUNDING, Effects, divide, dot, length, masked_mean
from ._probes import (
    MASKED,
    OTHER_GOAL,
    SHUFFLED,
    ask_all,
    derangement,
    masked_actions,
    mean_moves,
    probe_moves,
    reorder,
    sees_change,
)
from ._ranking import Ranking, true_ranking
from ._readers import through_reader, without_doubted
from ._rotations import rotations, squared_angles
from ._spaces import (
    FRAMES,
    LATENTS,
    SPACES,
    STATES,
    WHOLE,
    Space,
    coordinates,
    lacks_positions,
    positions,
    resolution,
)

__all__ = [
    "FRAMES",
    "LATENTS",
    "MASKED",
    "OTHER_GOAL",
    "ROUNDING",
    "SHUFFLED",
    "SPACES",
    "STATES",
    "WHOLE",
    "Association",
    "DecodedTrial",
    "Effects",
    "Ranking",
    "Space",
    "ads_effect",
    "ask_all",
    "coordinates",
    "decode",
    "decoded_setup",
    "decoding",
    "derangement",
    "divide",
    "dot",
    "lacks_positions",
    "length",
    "masked_actions",
    "masked_mean",
    "mean_moves",
    "positions",
    "probe_moves",
    "reorder",
    "resolution",
    "rotations",
    "sees_change",
    "squared_angles",
    "through_reader",
    "true_ranking",
    "with_read_states",
    "without_doubted",
]
