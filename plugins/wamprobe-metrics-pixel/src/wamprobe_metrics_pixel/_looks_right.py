"""`looks-right-moves-wrong`: pixel scores that a paper would print, from futures that are wrong."""

from wamprobe import Case, Diagnosis, Estimate, Finding
from wamprobe.plugin import format_number

_GOOD = {"psnr": 25.0, "ssim": 0.9, "global_ssim": 0.95}
"""A score is good if its whole interval is at least this."""

_CAUSAL = {"pixel_branch_identification": "frames", "branch_identification": "states"}
_NEAR_CHANCE, _CLEARLY_BELOW = 0.6, 0.7
"""Limits on the value and on the top of its interval. Chance is 0.5."""


def _is_good(score: Estimate | None, threshold: float) -> bool:
    return score is not None and score.ci is not None and score.ci[0] >= threshold


def _fails(score: Estimate | None) -> bool:
    if score is None or score.value is None or score.ci is None:
        return False
    return score.value <= _NEAR_CHANCE and score.ci[1] < _CLEARLY_BELOW


def _judge(case: Case) -> list[Finding]:
    good = [name for name, least in _GOOD.items() if _is_good(case.metrics.get(name), least)]
    failed = [name for name in _CAUSAL if _fails(case.metrics.get(name))]
    if not (good and failed):
        return []
    looks, moves = good[0], failed[0]
    evidence = {looks: case.metrics[looks]}
    still = case.marks.get("copy-last", {}).get(looks)
    if still and still != evidence[looks]:
        evidence[f"{looks} of copy-last"] = still
    evidence[moves] = case.metrics[moves]
    return [
        Finding(
            "looks-right-moves-wrong",
            f"It looks right ({looks} {format_number(evidence[looks].value)}), yet its "
            f"{_CAUSAL[moves]} match the true branch in only {evidence[moves].value:.0%} of "
            "pairs, where guessing gets 50%.",
            evidence,
            check_next="Do not quote the pixel scores as evidence of dynamics; a still background "
            "can earn them. Look at the difference frames of the worst context in the report.",
        )
    ]


DIAGNOSIS = Diagnosis(_judge, requires=("frames",))
