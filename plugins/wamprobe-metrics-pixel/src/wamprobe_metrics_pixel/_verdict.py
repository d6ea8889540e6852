"""How this pack's metrics answer whether a model looks right."""

from wamprobe_core.plugin import Rule

RULES = [
    Rule(
        question="looks_right",
        metric="psnr",
        yes=22,
        no=15,
        says="Its frames match to {:.0f} dB",
        priority=2,
        by_part=True,
        advice="It needs wamprobe run or score, on predicted frames.",
    ),
    Rule(
        question="looks_right",
        metric="ssim",
        yes=0.9,
        no=0.5,
        says="Its frames have a similarity of {:g}",
        priority=1,
        by_part=True,
    ),
]
