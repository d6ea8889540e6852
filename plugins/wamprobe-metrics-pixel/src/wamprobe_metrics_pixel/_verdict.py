"""How this pack's metrics answer the verdict's questions."""

import attrs

from wamprobe_core.plugin import Rule

# It has the priority of optical flow, so the worse of the two decides. Its floor is never measured,
# so a model that falls short on a noisy task is untested.
_MOVING = Rule(
    question="accurate",
    metric="moving_error",
    yes=0.3,
    no=0.8,
    says="Where the picture moves, its error is {:.0%} of a frozen video's",
    priority=20,
    by_part=True,
    sampled=False,
    floor="moving_noise_floor",
)
RULES = [
    _MOVING,
    # Samples are right to differ from the truth, but not to be as far from it as a frozen video.
    attrs.evolve(_MOVING, yes=_MOVING.no, sampled=True, guard=True),
    Rule(
        question="looks_right",
        metric="background_change",
        yes=0.02,
        no=0.1,
        says="It changes {:.0%} of the still scene",
        by_part=True,
    ),
    Rule(
        question="looks_right",
        metric="missing_content",
        yes=0.15,
        no=0.4,
        says="By the last frame, {:.0%} of what moves has faded or gone",
        by_part=True,
    ),
]
