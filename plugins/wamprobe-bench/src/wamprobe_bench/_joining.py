"""Several runs on one suite as one run."""

import copy
from collections.abc import Sequence
from typing import Any

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import suite_difference
from wamprobe_core import UsageError


def join_records(records: Sequence[RunRecord], suite: str) -> RunRecord:
    """One record with the models of all these, which were run with the same settings."""
    first, tables, examples = records[0], {}, {}
    summary: dict[str, Any] = copy.deepcopy(first.summary | {"models": {}})
    summary["settings"]["bench"] = suite
    for record in records:
        if difference := suite_difference(first, record):
            raise UsageError(f"the runs on {first.task_title} cannot be joined, as {difference}")
        for id_, model in copy.deepcopy(record.summary["models"]).items():
            if id_ in summary["models"]:
                raise UsageError(f"two models have the id {id_!r}; rename one with id=NAME")
            for kind, entry in model["examples"].items():
                file = f"examples/{len(summary['models'])}-{kind}.npz"
                examples[file], entry["file"] = record.examples[entry["file"]], file
            summary["models"][id_], tables[id_] = model, record.tables[id_]
        summary["cards"] |= record.summary["cards"]
        for part in ("models", "distributions", "software", "hardware"):
            summary["provenance"][part] |= record.summary["provenance"][part]
    return attrs.evolve(first, summary=summary, tables=tables, examples=examples)
