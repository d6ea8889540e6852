"""A run's models as a leaderboard, with its metrics as the columns."""

from collections.abc import Sequence

import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import printable
from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import metric_name, tie_levels

from ._board import Board, Scores
from ._cells import matching


def board_from_run(record: RunRecord, x: str | None, y: str | None) -> Board:
    models = record.typed.models
    known = list(dict.fromkeys(key for model in models.values() for key in model.metrics))
    keys = [_key(wanted, known) for wanted in (x, y)]

    ranked, left_out = [], []
    for model in models:
        if reasons := [why for key in keys if (why := _why_absent(record, model, key))]:
            left_out.append((printable(model), printable("; ".join(reasons))))
        else:
            ranked.append(model)

    on_x, on_y = (_column(record, key, ranked) for key in keys)
    source = f"Run on {printable(record.typed.task.name)}"
    notes = ["The study ranks the models' means and ignores their intervals."]
    for key in keys:
        counts = {model: record.metric(key, model).n for model in ranked}
        fewer = (model for model, n in counts.items() if n < max(counts.values()))
        notes += [printable(f"{key} of {model} has only n = {counts[model]}.") for model in fewer]
    return Board(source, list(map(printable, ranked)), on_x, on_y, left_out, notes=notes)


def _key(wanted: str | None, known: Sequence[str]) -> str:
    found = matching(wanted or "", known)
    if len(found) != 1:
        problem = f"the run has no metric {wanted!r}" if wanted else "give both --x and --y"
        raise UsageError(f"{problem}; its metrics are: {printable(', '.join(known))}")
    return known[found[0]]


def _why_absent(record: RunRecord, model: str, key: str) -> str | None:
    entry = record.typed.models[model]
    if key not in entry.metrics:
        why = entry.skipped.get(metric_name(key))
        return f"{key} was skipped, as {why}" if why else f"it has no {key}"
    estimate = record.metric(key, model)
    return f"{key} is null, as {estimate.reason}" if estimate.value is None else None


def _column(record: RunRecord, key: str, models: Sequence[str]) -> Scores:
    direction = record.card(key).direction
    if direction == "none":
        raise UsageError(f"{key} cannot rank models: by its card, no direction is better")
    values = np.array([record.metric(key, model).value for model in models], dtype=np.float64)
    # Each value is measured against its own size, or one diverging model would tie all others.
    magnitudes = np.maximum(np.abs(values), min(1.0, np.abs(values).max(initial=0)))
    if direction == "one":
        key, values = f"|{key} - 1|", np.abs(values - 1)
    tied = _tied(values, magnitudes)
    return Scores(printable(key), tied, [f"{value:.6g}" for value in tied], direction != "higher")


def _tied(values: Array, magnitudes: Array) -> list[float]:
    """Values that differ only by rounding, as a float32 oracle's do, take the one nearest to 0."""
    with_zero = np.append(values, 0.0)
    levels = tie_levels(with_zero, np.append(magnitudes, magnitudes.min(initial=1)))
    return [float(min(with_zero[levels == level], key=abs)) for level in levels[:-1]]
