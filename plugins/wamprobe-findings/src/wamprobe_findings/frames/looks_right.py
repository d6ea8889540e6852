"""`looks-right-moves-wrong`: pixel scores that a paper would print, from motion that is wrong."""

from wamprobe_core import Case, Diagnosis, Estimate, Finding
from wamprobe_core.plugin import format_number

from .common import card

_GOOD = {"psnr": 25.0, "ssim": 0.9, "global_ssim": 0.95}
"""A score is good if its whole interval is at least this."""
_MOTION = "motion_branch_identification"
_NEAR_CHANCE, _CLEARLY_BELOW = 0.6, 0.7
"""Limits on the value and on the top of its interval. Chance is 0.5."""


def _is_good(score: Estimate | None, threshold: float) -> bool:
    return score is not None and score.ci is not None and score.ci[0] >= threshold


def _judge(case: Case) -> list[Finding]:
    good = [name for name, least in _GOOD.items() if _is_good(case.metrics.get(name), least)]
    moves = case.metrics.get(_MOTION)
    if not good or moves is None or moves.value is None or moves.ci is None:
        return []
    if moves.value > _NEAR_CHANCE or moves.ci[1] >= _CLEARLY_BELOW:
        return []
    looks = good[0]
    evidence = {looks: case.metrics[looks]}
    still = case.marks.get("copy-last", {}).get(looks)
    if still and still != evidence[looks]:
        evidence[f"{looks} of copy-last"] = still
    return [
        Finding(
            card(
                "looks-right-moves-wrong",
                "Do not quote the pixel scores as evidence of dynamics; a still background "
                "can earn them. Look at the paths of the worst context in the report.",
                0,
            ),
            f"It looks right ({looks} {format_number(evidence[looks].value)}), yet its motion "
            f"tells two actions apart rightly in only {moves.value:.0%} of pairs, where guessing "
            "gets 50%, as optical flow shows.",
            evidence | {_MOTION: moves},
            "frames",
        )
    ]


DIAGNOSIS = Diagnosis(_judge, requires=("frames",))
