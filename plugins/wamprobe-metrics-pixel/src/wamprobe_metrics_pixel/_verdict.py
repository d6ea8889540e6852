"""How this pack's metrics answer the verdict's questions."""

from wamprobe_core.plugin import Rule

RULES = [
    # It has the priority of optical flow, so the worse of the two decides.
    Rule(
        question="accurate",
        metric="moving_error",
        yes=0.3,
        no=0.8,
        says="Where the picture moves, its error is {:.0%} of a frozen video's",
        priority=20,
        by_part=True,
    ),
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
