"""The run record: all that reports and comparisons may read."""

import functools
import json
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from typing_extensions import Self

from wamprobe_core import Array, Estimate, MetricCard, UsageError
from wamprobe_core._api.verdict import Question
from wamprobe_core.plugin import Answer, metric_name, suggest

from .._base.progress import printable
from .._base.storage import DAMAGED
from .._stats.intervals import estimate
from . import notebook, splits
from .results import ContextValues, read_results, result_blocks
from .summary import SCHEMA_VERSION, Summary

SUMMARY, RESULTS, EXAMPLES = "summary.json", "results.jsonl", "examples"
CONTEXTS = f"{EXAMPLES}/contexts.npz"
UNFINISHED = ".unfinished"


@attrs.frozen(eq=False, repr=False)
class RunRecord:
    """A finished run."""

    summary: dict[str, Any]
    """The content of `summary.json`. `typed` holds the same as records."""
    context_ids: list[str]
    tables: dict[str, ContextValues]
    """The values per context, by model id."""
    examples: dict[str, dict[str, Array]] = attrs.field(factory=dict)
    """Arrays by the file name that the summary gives for each example."""
    path: Path | None = None
    episodes: list[str] | None = None
    """The recorded episode of each context, if contexts share episodes."""
    starts: Array | None = None
    """[C,D]: each context's state. Runs of WAMProbe 0.1.1 and earlier do not hold it."""
    branch_names: Array | None = None
    """[C,K]"""

    def __repr__(self) -> str:
        return f"<RunRecord of {', '.join(self.tables)} on {self.task_title}>"

    @functools.cached_property
    def typed(self) -> Summary:
        """The summary as typed records."""
        return Summary.from_dict(self.summary)

    @property
    def results(self) -> list[dict[str, Any]]:
        """The lines of `results.jsonl`."""
        blocks = result_blocks(self.tables, self.context_ids, self.episodes)
        return [json.loads(line) for block in blocks for line in block.splitlines()]

    @property
    def task_title(self) -> str:
        return self.typed.task.title or self.typed.task.name

    @property
    def heading(self) -> str:
        """The task, the number of contexts and the seed, on one line."""
        episodes = f" from {len(set(self.episodes))} episodes" if self.episodes else ""
        contexts = f"{self.typed.contexts:,} contexts{episodes}"
        return f"{printable(self.task_title)}: {contexts}, seed {self.typed.seed}"

    @property
    def samples(self) -> str:
        """What the `n` of its metrics counts: "episodes" or "contexts"."""
        return "episodes" if self.episodes else "contexts"

    @property
    def own_models(self) -> list[str]:
        """The ids of the models, without the baselines that a command adds to every run."""
        return [id_ for id_ in self.tables if id_ not in self.typed.settings.baselines]

    def model_id(self, model: str | None = None) -> str:
        """`model`, checked; it may be left out if the run has only one of its own."""
        if model is None and len(self.own_models) == 1:
            return self.own_models[0]
        if model not in self.tables:
            raise UsageError(f"name one of the run's models: {', '.join(map(repr, self.tables))}")
        return model

    def metric(self, key: str, model: str | None = None) -> Estimate:
        """The estimate under a key: a metric's name, with `/part` for a group or camera."""
        entry = self.typed.models[self.model_id(model)]
        if key not in entry.metrics:
            why = entry.skipped.get(metric_name(key)) or suggest(key, entry.metrics)
            raise UsageError(f"the run has no {key!r} for {self.model_id(model)!r}; {why}")
        return entry.metrics[key].estimate

    def by(
        self, split: str | Callable[[Array], Hashable], key: str, model: str | None = None
    ) -> dict[Any, Estimate]:
        """A metric by "episode", by "branch" name, or by any function of a context's start [D].

        For example, `run.by(lambda start: start[1] < 0.2, key)` has the keys True and False.
        """
        self.metric(key, model)
        table, card = self.tables[self.model_id(model)], self.card(key)
        if key not in table.values:
            raise UsageError(f"{key} has no value per context")
        if split == "episode":
            parts = splits.by_label(table.values[key], self.episodes or self.context_ids)
        elif isinstance(split, str) and split != "branch":
            raise UsageError(f'split by "episode", "branch" or a function, not by {split!r}')
        elif self.starts is None or self.branch_names is None:
            raise UsageError("this run holds neither starts nor branches; run it again")
        elif callable(split):
            parts = splits.by_label(table.values[key], list(map(split, self.starts)))
        elif key in table.branches:
            parts = splits.by_branch(table.branches[key], self.branch_names)
        else:
            raise UsageError(f"{key} has no value per branch; {suggest(key, table.branches)}")
        # The interval for a single episode treats each of its contexts as a sample.
        episodes = np.array(self.episodes) if self.episodes and split != "episode" else None
        weights = table.weights.get(key)
        measure = functools.partial(estimate, bounds=card.range, bounded=card.interval == "bounded")
        found = {}
        for label, rows, values in parts:
            shares, units = (None if each is None else each[rows] for each in (weights, episodes))
            found[label] = measure(values, shares, episodes=units)
        return found

    def findings(self, model: str | None = None) -> list[dict[str, Any]]:
        """A model's findings, each with its `id`, `text`, `evidence` and `next`."""
        return list(self.summary["models"][self.model_id(model)]["findings"])

    def card(self, key: str) -> MetricCard:
        """The card that a metric had when the run was made."""
        return self.typed.cards[metric_name(key)]

    def verdict(self, model: str | None = None) -> dict[Question, Answer]:
        """A model's answer to each of the five questions."""
        return dict(self.typed.models[self.model_id(model)].verdict)

    def scalars(self, model: str | None = None) -> dict[str, float]:
        """Each defined value by its key, for a logger.

        If the run has several models and none is named, each key starts with `MODEL/`.
        """
        if model is None and len(self.own_models) > 1:
            each = ((id_, self.scalars(id_)) for id_ in self.own_models)
            return {f"{id_}/{key}": value for id_, values in each for key, value in values.items()}
        entries = self.typed.models[self.model_id(model)].metrics
        return {key: float(e.value) for key, e in entries.items() if e.value is not None}

    def to_frame(self, per_context: bool = False) -> Any:
        """A pandas data frame with a row per model and metric, or else per model and context.

        A context's row has its `episode`, and its start as `start_0`, `start_1` and so on.
        """
        return notebook.data_frame(self, per_context)

    def _repr_html_(self) -> str:
        return notebook.as_html(self)

    @property
    def example_files(self) -> list[str]:
        """The example files that the summary names, never outside their folder."""
        examples = (e for model in self.typed.models.values() for e in model.examples.values())
        return [f"{EXAMPLES}/{Path(example.file).name}" for example in examples]

    def array_files(self) -> dict[str, dict[str, Array]]:
        """The arrays of each file in `examples/`. Models are numbered, as ids may be any text."""
        if self.starts is None or self.branch_names is None:
            return self.examples
        arrays = {"starts": self.starts, "branch_names": self.branch_names}
        for number, table in enumerate(self.tables.values()):
            arrays |= {f"{number}.{key}": values for key, values in table.branches.items()}
        return self.examples | {CONTEXTS: arrays}

    @classmethod
    def load(cls, folder: str | Path, *, examples: bool = True) -> Self:
        """Read a finished run. An unfinished, truncated or altered one is refused.

        With `examples=False`, the arrays that only the reports and `by` need are left unread.
        """
        folder = Path(folder)
        if folder.name in (SUMMARY, RESULTS):
            folder = folder.parent
        if not (folder / SUMMARY).is_file():
            if (folder / UNFINISHED).is_dir():
                raise UsageError(f"the run in {folder} is unfinished; repeat it with --continue")
            raise UsageError(f"{folder} is no run folder: it has no {SUMMARY}")
        try:
            data = json.loads((folder / SUMMARY).read_bytes())
            if data["schema_version"] > SCHEMA_VERSION:
                raise UsageError(f"the run in {folder} needs a newer WAMProbe")
            hashes = data["provenance"]["artifacts"]
            tables, ids, episodes = read_results(folder / RESULTS, hashes[RESULTS])
            arrays = _load(folder / CONTEXTS) if examples and CONTEXTS in hashes else {}
            starts, branch_names = arrays.pop("starts", None), arrays.pop("branch_names", None)
            for name, values in arrays.items():
                number, _, key = name.partition(".")
                list(tables.values())[int(number)].branches[key] = values
            record = cls(data, ids, tables, {}, folder, episodes, starts, branch_names)
            if (list(tables), len(ids)) != (list(record.typed.models), record.typed.contexts):
                raise ValueError(f"{RESULTS} holds other models or contexts than its summary")
            for name in record.example_files if examples else ():
                record.examples[name] = _load(folder / name)
        except DAMAGED as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UsageError(f"the run in {folder} is truncated or damaged: {cause}") from None
        return record


@attrs.frozen
class Reporter:
    """Turns a record into the text of one file in the run folder."""

    filename: str
    render: Callable[[RunRecord], str]
    filmstrip: Callable[..., str] | None = None
    """Takes a record, a path and the options of `report --filmstrip`, and returns a caption."""


def _load(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
