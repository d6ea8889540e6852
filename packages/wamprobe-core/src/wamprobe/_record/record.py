"""The run record: all that reports and comparisons may read."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from .._api.card import MetricCard
from .._base.arrays import Array
from .._base.errors import UsageError
from .._base.options import suggest
from .._base.storage import DAMAGED
from .._stats.intervals import Estimate

SCHEMA_VERSION = 1
SUMMARY, RESULTS, EXAMPLES = "summary.json", "results.jsonl", "examples"
UNFINISHED = ".unfinished"
_BLOCK = 4096


@attrs.frozen(eq=False)
class Table:
    """One model's per-context data by metric key. A probe's covers the first contexts only."""

    values: dict[str, Array]
    """[C], NaN where undefined."""
    weights: dict[str, Array] = attrs.field(factory=dict)
    """[C], for ratios of sums."""
    details: dict[str, list[Any]] = attrs.field(factory=dict)


@attrs.frozen(eq=False, repr=False)
class RunRecord:
    summary: dict[str, Any]
    """The content of `summary.json`."""
    context_ids: list[str]
    tables: dict[str, Table]
    """By model id."""
    examples: dict[str, dict[str, Array]] = attrs.field(factory=dict)
    """Arrays by the file name that the summary gives for each example."""
    path: Path | None = None

    def __repr__(self) -> str:
        return f"<RunRecord of {', '.join(self.tables)} on {self.task_title}>"

    @property
    def results(self) -> list[dict[str, Any]]:
        """The lines of `results.jsonl`."""
        return [json.loads(line) for block in self.result_blocks() for line in block.splitlines()]

    @property
    def task_title(self) -> str:
        task = self.summary["task"]
        return str(task.get("title") or task["name"])

    @property
    def own_models(self) -> list[str]:
        """The ids, without the yardsticks that a command adds to every run."""
        stock = self.summary["settings"].get("stock_rows", ())
        return [id_ for id_ in self.tables if id_ not in stock]

    def model_id(self, model: str | None = None) -> str:
        """`model`, checked; it may be left out if the run has only one of its own."""
        if model is None and len(self.own_models) == 1:
            return self.own_models[0]
        if model not in self.tables:
            raise UsageError(f"name one of the run's models: {', '.join(map(repr, self.tables))}")
        return model

    def metric(self, key: str, model: str | None = None) -> Estimate:
        """The estimate under a key such as `state_fde/object`."""
        entry = self.summary["models"][self.model_id(model)]
        if key not in entry["metrics"]:
            why = entry["skipped"].get(key.partition("/")[0]) or suggest(key, entry["metrics"])
            raise UsageError(f"the run has no {key!r} for {self.model_id(model)!r}; {why}")
        return Estimate.from_dict(entry["metrics"][key])

    def findings(self, model: str | None = None) -> list[dict[str, Any]]:
        return list(self.summary["models"][self.model_id(model)]["findings"])

    def card(self, key: str) -> MetricCard:
        return MetricCard.from_dict(self.summary["cards"][key.partition("/")[0]])

    def result_blocks(self) -> Iterator[bytes]:
        """`results.jsonl` in pieces: model by model, contexts in order."""
        count = len(self.context_ids)
        for model, table in self.tables.items():
            groups: dict[str, Mapping[str, Any]] = {
                "metrics": table.values,
                "weights": table.weights,
                "details": table.details,
            }
            ends = {len(column) for group in groups.values() for column in group.values()}
            edges = sorted({*range(0, count, _BLOCK), count, *ends})
            for start, stop in itertools.pairwise(edges):
                yield _lines(model, self.context_ids, groups, slice(start, stop))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a finished run. An unfinished, truncated or altered one is refused."""
        folder = Path(folder)
        if folder.name in (SUMMARY, RESULTS):
            folder = folder.parent
        if not (folder / SUMMARY).is_file():
            if (folder / UNFINISHED).is_dir():
                raise UsageError(f"the run in {folder} is unfinished; repeat its command to go on")
            raise UsageError(f"{folder} is no run folder: it has no {SUMMARY}")
        try:
            summary = json.loads((folder / SUMMARY).read_bytes())
            if summary["schema_version"] > SCHEMA_VERSION:
                raise UsageError(f"the run in {folder} needs a newer WAMProbe")
            artifacts = summary["provenance"]["artifacts"]
            context_ids, tables = _read_results(folder / RESULTS, summary, artifacts[RESULTS])
            examples = {}
            for name in example_files(summary):
                with (folder / name).open("rb") as file, np.load(file) as arrays:
                    examples[name] = dict(arrays)
        except (*DAMAGED, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UsageError(f"the run in {folder} is truncated or damaged: {cause}") from None
        return cls(summary, context_ids, tables, examples, folder)


@attrs.frozen
class Reporter:
    """Turns a record into the text of one file in the run folder."""

    filename: str
    render: Callable[[RunRecord], str]


def example_files(summary: Mapping[str, Any]) -> list[str]:
    """The example files that a summary names, never outside their folder."""
    examples = (e for model in summary["models"].values() for e in model["examples"].values())
    return [f"{EXAMPLES}/{Path(example['file']).name}" for example in examples]


def _lines(
    model: str, context_ids: list[str], groups: Mapping[str, Mapping[str, Any]], rows: slice
) -> bytes:
    # Encoding whole columns into a template is several times faster than a dict per line.
    def literal(text: str) -> str:
        return json.dumps(text).replace("%", "%%")

    template = f'{{"model": {literal(model)}, "context_id": %s'
    cells = [[json.dumps(context) for context in context_ids[rows]]]
    for group, columns in groups.items():
        present = {key: column[rows] for key, column in columns.items() if len(column) > rows.start}
        if present or group == "metrics":
            template += f', "{group}": {{{", ".join(f"{literal(key)}: %s" for key in present)}}}'
        for column in present.values():
            if isinstance(column, np.ndarray):
                cells.append(json.dumps(column.tolist())[1:-1].replace("NaN", "null").split(", "))
            else:
                cells.append([json.dumps(item, allow_nan=False) for item in column])
    template += "}\n"
    return "".join([template % row for row in zip(*cells, strict=True)]).encode()


def _read_results(
    path: Path, summary: Mapping[str, Any], sha256: str
) -> tuple[list[str], dict[str, Table]]:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            digest.update(line.rstrip(b"\r\n") + b"\n")  # Git may have changed the line ends.
        if digest.hexdigest() != sha256:
            raise ValueError(f"{RESULTS} is not the file that {SUMMARY} was written for")
        file.seek(0)
        tables = {}
        context_ids: list[str] = []
        for model in summary["models"]:
            groups: dict[str, dict[str, list[Any]]] = {"metrics": {}, "weights": {}, "details": {}}
            context_ids = []
            for _ in range(summary["contexts"]):
                row = json.loads(file.readline())
                if row["model"] != model:
                    raise ValueError(f"{RESULTS} lacks contexts of {model!r}")
                context_ids.append(row["context_id"])
                for group, columns in groups.items():
                    for key, value in row.get(group, {}).items():
                        columns.setdefault(key, []).append(value)
            values, weights = (
                {key: np.array(column, dtype=np.float64) for key, column in groups[group].items()}
                for group in ("metrics", "weights")
            )
            tables[model] = Table(values, weights, groups["details"])
    return context_ids, tables
