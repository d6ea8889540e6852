"""How this pack's own metrics answer the verdict's questions."""

from wamprobe_core.plugin import Rule

RULES = [
    Rule(
        question="accurate",
        metric="motion_error",
        yes=0.3,
        no=0.8,
        says="By optical flow, its final error is {:.0%} of a frozen video's",
        reference="copy-last",
        priority=20,
        by_part=True,
        sampled=False,
        floor="motion_noise_floor",
    ),
    Rule(
        question="accurate",
        metric="latent_error",
        yes=0.3,
        no=0.8,
        says="In its own latents, its error is {:.0%} of that of predicting no change",
        priority=10,
        stands_in=True,
    ),
]
