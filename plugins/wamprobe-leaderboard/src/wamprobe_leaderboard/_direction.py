"""Whether lower or higher is better in a table's column, as far as its heading says."""

import re
from typing import Literal

_MARKS = {
    "lower": re.compile(r"[↓⬇▼▽▾⇓⇩⭣↘🔻]|\\downarrow|(lower|smaller|less)( is|=)? ?better", re.I),
    "higher": re.compile(r"[↑⬆▲△▴⇑⇧⭡↗🔺]|\\uparrow|(higher|larger|more)( is|=)? ?better", re.I),
}
_ERRORS = re.compile(
    r"[rgsp]?f[iv]d|fvmd|kid|kvd|lpips|dists|dreamsim|niqe|n?r?mse|mae|mape|(min)?[af]de|a?epe"
    r"|absrel|nll|perplexity|err|errors?|loss(es)?|regret|latency|l[12]"
)
_OFTEN_LOWER = re.compile(
    r"dist|distance|divergence|chamfer|n?dtw|kl|cost|time|rank|gap|drift|fail(ure)?s?|collisions?"
)
_TURNED = re.compile(r"score|reduction|improvement|gain|neg(ative)?|inv(erse)?|norm(ali[sz]ed)?")
_NEGATED = re.compile(r"^\(?1? ?[-−–/]")


def direction_of(heading: str) -> Literal["lower", "higher"] | None:
    """None if the heading leaves it in doubt, as `FVD score` and `1 - LPIPS` do."""
    if _MARKS["lower"].search(heading):
        return "lower"
    if _MARKS["higher"].search(heading):
        return "higher"
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading)
    words = re.findall(r"\bl[12](?!\d)|[a-z]+", spaced.casefold().replace("_", " "))
    if any(map(_ERRORS.fullmatch, words)):
        return None if _NEGATED.match(heading) or any(map(_TURNED.fullmatch, words)) else "lower"
    return None if any(map(_OFTEN_LOWER.fullmatch, words)) else "higher"
