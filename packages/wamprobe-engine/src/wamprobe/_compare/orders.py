"""Checks the order that each card requires of the reference models."""

import math

from wamprobe_core._api.card import ORDER

from .._record.record import RunRecord

_ROUNDING = 1e-6


def broken_orders(record: RunRecord) -> list[str]:
    """The claims that a run of reference models contradicts. Absent values prove nothing."""
    broken = []
    for name, card in record.typed.cards.items():
        for claim in card.reference_order:
            match = ORDER.fullmatch(claim)
            assert match
            left, right = (_value(record, name, side) for side in (match[1], match[3]))
            if left is None or right is None:
                continue
            tied = math.isclose(left, right, rel_tol=_ROUNDING, abs_tol=1e-9)
            better = not tied and card.badness(left) < card.badness(right)
            if not {"=": tied, ">": better, ">=": tied or better}[match[2]]:
                broken.append(f"{name}: expected {claim}, got {left:.6g} and {right:.6g}")
    return broken


def _value(record: RunRecord, metric: str, side: str) -> float | None:
    try:
        return float(side)
    except ValueError:
        model = record.typed.models.get(side)
        return model.metrics[metric].value if model and metric in model.metrics else None
