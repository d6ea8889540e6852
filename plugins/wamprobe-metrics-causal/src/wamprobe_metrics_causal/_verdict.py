"""How this pack's metrics answer the verdict's questions."""

from wamprobe_core import Reader
from wamprobe_core.plugin import Rule

_STATES = 30
_LATENTS = 5
_PIXELS = 4


def effect_rules(prefix: str, priority: int, advice: str = "") -> list[Rule]:
    """The rules on the size and the direction of effects, for the metrics with this prefix."""
    return [
        Rule(
            question="follows_action",
            metric=f"{prefix}effect_gain",
            yes=0.8,
            no=0.2,
            says="Actions have {:.0%} of their true effect",
            priority=priority,
            by_part=True,
            advice=advice,
        ),
        Rule(
            question="follows_action",
            metric=f"{prefix}effect_direction",
            yes=0.7,
            no=0.2,
            says="Its effects have a cosine of {:g} with the true ones",
            priority=priority,
        ),
    ]


def error_rule(metric: str, priority: int, advice: str = "") -> Rule:
    """The rule on an error, against that of a model in which nothing moves."""
    return Rule(
        question="accurate",
        metric=metric,
        yes=0.3,
        no=0.8,
        says="Its error is {:.0%} of that of predicting no motion",
        reference="copy-last",
        priority=priority,
        by_part=True,
        advice=advice,
    )


def ranking_rule(prefix: str, priority: int, advice: str = "") -> Rule:
    """The rule on ordering candidates, for the metric with this prefix."""
    return Rule(
        question="chooses_well",
        metric=f"{prefix}crc_pairwise_accuracy",
        yes=0.8,
        no=0.6,
        says="It orders {:.0%} of the pairs of actions rightly",
        priority=priority,
        advice=advice,
    )


def reader_rules(reader: Reader) -> list[Rule]:
    """An error in the task's units says most, while effects need no reader that was fitted."""
    prefix, in_task_units = f"{reader.name}_", reader.unit == "position"
    return [
        *effect_rules(prefix, 15 if in_task_units else 20),
        error_rule(f"{prefix}state_fde", 25 if in_task_units else 20),
        ranking_rule(prefix, 25),
    ]


def _overlap_rule(prefix: str, futures: str, priority: int) -> Rule:
    """For a model whose motion no reader has measured. Overlap cannot show an effect's size."""
    return Rule(
        question="follows_action",
        metric=f"{prefix}effect_direction",
        yes=0.7,
        no=0.05,
        says=f"In {futures}, not in motion, its effects have a cosine of {{:g}} with the true ones",
        priority=priority,
        stands_in=True,
    )


RULES = [
    *effect_rules(
        "",
        _STATES,
        "It needs wamprobe run or score, with futures of several actions.",
    ),
    _overlap_rule("latent_", "its own latents", _LATENTS),
    _overlap_rule("pixel_", "pixels", _PIXELS),
    error_rule(
        "state_fde",
        _STATES,
        "It needs wamprobe run or score, with the true initial_state or initial_frame.",
    ),
    ranking_rule(
        "",
        _STATES,
        "It needs a simulator, and the model's own scores or a scorer of positions (for frames, "
        "run --metrics read).",
    ),
]
