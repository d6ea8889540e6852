"""What other plugins build on: effects, metrics through a reader, probes and verdict rules."""

from ._association import Association
from ._decoded import DecodedTrial, decode, decoded_setup, decoding, with_read_states
from ._dependence import ads_effect
from ._effects import ROUNDING, Effects, divide, dot, length, masked_mean
from ._groups import (
    coordinates,
    distance,
    effect_groups,
    lacks_positions,
    positions,
    resolution,
    squared_angles,
    vectors,
)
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
from ._relative import ACCURATE, as_shares
from ._rewards import rewards
from ._rotations import rotations
from ._samples import CENTRAL
from ._scores import Target, state_target
from ._spaces import (
    FRAMES,
    LATENT_ROUNDING,
    LATENTS,
    SPACES,
    STATES,
    WHOLE,
    Space,
    lacks_true_latents,
)
from ._steps import at_end, over_steps

__all__ = [
    "ACCURATE",
    "CENTRAL",
    "FRAMES",
    "LATENTS",
    "LATENT_ROUNDING",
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
    "Target",
    "ads_effect",
    "as_shares",
    "ask_all",
    "at_end",
    "coordinates",
    "decode",
    "decoded_setup",
    "decoding",
    "derangement",
    "distance",
    "divide",
    "dot",
    "effect_groups",
    "lacks_positions",
    "lacks_true_latents",
    "length",
    "masked_actions",
    "masked_mean",
    "mean_moves",
    "over_steps",
    "positions",
    "probe_moves",
    "reorder",
    "resolution",
    "rewards",
    "rotations",
    "sees_change",
    "squared_angles",
    "state_target",
    "through_reader",
    "true_ranking",
    "vectors",
    "with_read_states",
    "without_doubted",
]
