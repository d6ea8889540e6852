"""How this pack's metrics answer the verdict's questions."""

from functools import partial

import attrs

from wamprobe_core import Reader
from wamprobe_core.plugin import Rule

from ._relative import ACCURATE

_STATES, _LATENTS, _PIXELS, _REWARDS = 30, 5, 4, 1
"""The priorities of the rules on each output."""
_NO_MOTION = "is {:.0%} of that of predicting no motion"
_error_rule = partial(Rule, question="accurate", yes=ACCURATE, no=0.8)
_action_rule = partial(Rule, question="follows_action", yes=0.7, no=0.2)
_guard = partial(Rule, question="accurate", no=0.2, guard=True)


def _effect_rules(prefix: str, priority: int) -> list[Rule]:
    """The rules on the size and the direction of effects, for the metrics with this prefix."""
    rule = partial(_action_rule, priority=priority)
    gain = "Actions have {:.0%} of their true effect"
    direction = "Its effects have a cosine of {:g} with the true ones"
    return [
        rule(metric=f"{prefix}effect_gain", yes=0.8, says=gain, by_part=True),
        rule(metric=f"{prefix}effect_direction", says=direction, sums_columns=not prefix),
    ]


def _position_rules(prefix: str, priority: int) -> tuple[Rule, Rule]:
    """The rules on the positions' error against copy-last's: for several samples, and for one."""
    rule = partial(
        _error_rule,
        reference="copy-last",
        floor=f"{prefix}noise_floor",
        priority=priority,
        by_part=True,
        sums_columns=not prefix,
    )
    return (
        rule(metric=f"{prefix}energy_score", says=f"Its energy score {_NO_MOTION}", sampled=True),
        rule(metric=f"{prefix}state_fde", says=f"Its final error {_NO_MOTION}", sampled=False),
    )


def _ranking_rule(prefix: str, priority: int) -> Rule:
    return Rule(
        question="chooses_well",
        metric=f"{prefix}crc_pairwise_accuracy",
        yes=0.8,
        no=0.6,
        says="It orders {:.0%} of the pairs of actions rightly",
        priority=priority,
    )


def reader_rules(reader: Reader) -> list[Rule]:
    """A reader in the task's units is preferred for errors, and one in pixels for effects."""
    prefix, in_task_units = f"{reader.name}_", reader.unit == "position"
    return [
        *_effect_rules(prefix, 15 if in_task_units else 20),
        *_position_rules(prefix, 25 if in_task_units else 20),
        _ranking_rule(prefix, 25),
    ]


def _overlap_rule(prefix: str, futures: str, priority: int) -> Rule:
    """For a model whose motion no reader has measured. Overlap cannot show an effect's size."""
    return _action_rule(
        metric=f"{prefix}effect_direction",
        no=0.05,
        says=f"In {futures}, its effects have a cosine of {{:g}} with the true ones",
        priority=priority,
        stands_in=True,
    )


_ENERGY, _FINAL_ERROR = _position_rules("", _STATES - 1)
_REWARD = _error_rule(
    metric="reward_relative_error",
    says="The error of its rewards is {:.0%} of that of predicting no change",
    priority=_REWARDS,
    stands_in=True,
)
RULES = [
    *_effect_rules("", _STATES),
    _overlap_rule("latent_", "its own latents", _LATENTS),
    _overlap_rule("pixel_", "pixels", _PIXELS),
    _ranking_rule("", _STATES),
    # relative_error judges the groups that move. This rule catches a resting group that is moved.
    attrs.evolve(_ENERGY, priority=_STATES, by_part=False),
    _error_rule(
        metric="relative_error",
        says=f"Its final error {_NO_MOTION}",
        priority=_STATES,
        by_part=True,
    ),
    # The first steps move little, so the same error is a larger share on the way.
    _error_rule(
        metric="relative_path_error",
        yes=0.5,
        says=f"Its error on the way {_NO_MOTION}",
        by_part=True,
        guard=True,
    ),
    attrs.evolve(_FINAL_ERROR, guard=True, by_part=False),
    _FINAL_ERROR,
    _REWARD,
    attrs.evolve(_REWARD, guard=True),
    _guard(
        metric="termination_accuracy",
        yes=0.5,
        says="It is right about the episode's end on {:.0%} of the branches",
    ),
    _guard(metric="diverged_share", yes=0, says="It diverges on {:.1%} of the branches"),
]
