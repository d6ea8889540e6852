"""Where a model's error lies: its main metrics by step, episode, branch, camera and group."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import by_episode
from wamprobe_core import Array, Estimate
from wamprobe_core.plugin import metric_name

from . import _plots
from ._content import Content
from ._svg import Plot

_MAX_ROWS = 24


class Split(NamedTuple):
    """A table with a column for each of `keys`. A cell is an estimate, a bare mean, or None."""

    heading: str
    keys: list[str]
    rows: dict[str, list[Estimate | float | None]]
    note: str = ""


def main_metrics(record: RunRecord, model_id: str) -> list[str]:
    """The metric that picks the examples, those of the verdict, and the headline ones."""
    model = record.typed.models[model_id]
    keys = [entry.metric for entry in model.examples.values()]
    keys += [metric_name(found.metric) for found in model.verdict.values() if found.metric]
    keys += [name for name, card in record.typed.cards.items() if card.headline]
    return [key for key in dict.fromkeys(keys) if key in model.metrics and model.metrics[key].n]


def by_episodes(record: RunRecord, model_id: str) -> Split | None:
    """The worst recorded episodes, or else the worst contexts."""
    columns = record.tables[model_id].values
    labels = np.array(record.episodes or range(len(record.context_ids)))[:, None]
    return _worst_first(record, model_id, record.samples.removesuffix("s"), columns, labels)


def by_branches(record: RunRecord, model_id: str) -> Split | None:
    if record.branch_names is None or record.typed.task.branches == 1:
        return None
    columns = record.tables[model_id].branches
    return _worst_first(record, model_id, "branch", columns, record.branch_names)


def _worst_first(
    record: RunRecord, model_id: str, heading: str, columns: Mapping[str, Array], labels: Array
) -> Split | None:
    """The mean of each main metric's values, [C] or [C,N], for each of the `labels[C,N]`."""
    keys = [k for k in main_metrics(record, model_id) if len(columns.get(k, ())) == len(labels)]
    if not keys or record.card(keys[0]).direction == "none":
        return None
    names, codes = np.unique(labels, return_inverse=True)
    means = []
    for key in keys:
        values, weights = columns[key].ravel(), record.tables[model_id].weights.get(key)
        weights = None if weights is None else weights.repeat(labels.shape[1])
        means.append(by_episode(values, weights, codes.ravel())[0])
    order = np.argsort(-record.card(keys[0]).badness(means[0]), kind="stable")[:_MAX_ROWS]
    rows: dict[str, list[Estimate | float | None]] = {
        str(names[at]): [None if np.isnan(each[at]) else float(each[at]) for each in means]
        for at in order
    }
    rest = f" Of {len(names):,}, these are the first {len(rows)}." * (len(names) > len(rows))
    return Split(heading, keys, rows, f"The worst by {keys[0]} comes first.{rest}")


def by_parts(record: RunRecord, model_id: str) -> Split | None:
    metrics, main = record.typed.models[model_id].metrics, main_metrics(record, model_id)
    found = [key.split("/", 1) for key in metrics if "/" in key and metric_name(key) in main]
    keys = list(dict.fromkeys(name for name, _ in found))
    if len({part for _, part in found}) < 2:
        return None
    return Split("part", keys, {p: [metrics.get(f"{k}/{p}") for k in keys] for _, p in found})


def by_steps(content: Content) -> dict[str, Plot]:
    """Each curve of the user's models, beside those of the reference marks."""
    found: dict[str, dict[str, _plots.StyledCurve]] = {}
    ideals = {}
    for id_, model in content.featured.items():
        for key, entry in model.metrics.items():
            if entry.curve and any(entry.curve.value):
                ideals[key] = (entry.notes or {}).get("ideal")
                found.setdefault(key, {})[id_] = entry.curve, content.style(id_)
                for mark, entries in model.marks.items():
                    if key in entries and (curve := entries[key].curve) and entries[key].n:
                        found[key].setdefault(mark, (curve, content.style(mark)))
    main = {key for id_ in content.featured for key in main_metrics(content.record, id_)}
    keys = sorted(found, key=lambda key: key not in main)
    return {key: _plots.curves(found[key], content.record.card(key), ideals[key]) for key in keys}
