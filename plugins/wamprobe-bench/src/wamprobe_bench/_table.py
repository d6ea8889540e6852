"""From runs to a table: a block per metric, a row per method and a column per suite."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeVar

import attrs
import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import Side, format_estimate, incomparable, suite_difference
from wamprobe_core import Estimate, MetricCard, UsageError
from wamprobe_core.plugin import QUESTIONS

from ._manifest import Failure
from ._runs import Runs
from ._statistics import Method, difference, pair_methods, told_apart

T = TypeVar("T")
FLOOR = "copy-last"
"""The reference baseline that a table shows below the models."""
Mark = Literal["best", "tied", ""]
_BETTER = {"higher": ", higher is better", "lower": ", lower is better", "one": ", 1 is ideal"}
_ARROWS = {"higher": "↑", "lower": "↓", "one": "→ 1"}


@attrs.frozen
class Cell:
    estimate: Estimate | None = None
    seeds: int = 0
    mark: Mark = ""
    """Whether it is the best of its column, or cannot be told from the best."""
    gap: str = "-"
    """What stands in place of a missing value."""
    difference: Estimate | None = None
    """Its value minus the best one's."""

    @property
    def text(self) -> str:
        return format_estimate(self.estimate) if self.estimate else self.gap


@attrs.frozen
class TableColumn:
    """One metric on one suite."""

    task: str
    key: str
    card: MetricCard
    cells: dict[str, Cell]
    """By method."""
    label: str
    split: str | None = None
    """Why it is split from the previous column, if that has the same task and key."""
    is_worst_part: bool = False
    """Whether each value is that of the model's worst group."""


@attrs.frozen
class ResultsTable:
    methods: list[str]
    columns: list[TableColumn]
    has_episodes: bool
    has_differences: bool
    by_task: bool = False
    """Whether to show a block per task with a column per metric, and not the other way round."""

    def blocks(self, differences: bool = True) -> dict[str, list[TableColumn]]:
        """The columns under each title. Differences from the best get columns of their own."""
        blocks: dict[str, list[TableColumn]] = {}
        for column in self.columns:
            title, label = column.key + _BETTER.get(column.card.direction, ""), column.label
            if self.by_task:
                if all(cell.text == "-" for cell in column.cells.values()):
                    continue
                name = f"{column.key} {_ARROWS.get(column.card.direction, '')}".strip()
                title, label = column.task, name + label.removeprefix(column.task)
            blocks.setdefault(title, []).append(attrs.evolve(column, label=label))
            cells = {method: Cell(cell.difference) for method, cell in column.cells.items()}
            if differences and any(cell.estimate for cell in cells.values()):
                blocks[title].append(attrs.evolve(column, cells=cells, label="minus best"))
        return blocks

    def rows(self, block: list[TableColumn]) -> list[str]:
        """The methods that have something to show in a block."""
        return [m for m in self.methods if any(column.cells[m].text != "-" for column in block)]


def make_table(
    runs: Runs, failures: Sequence[Failure], keys: Sequence[str], group: str | None
) -> ResultsTable:
    try:
        pattern = None if group is None else re.compile(group)
    except re.error as error:
        raise UsageError(f"--group {group!r} is no regular expression: {error}") from None
    suites = {label: _entries(records, pattern) for label, records in _by_suite(runs).items()}
    failed = sorted({(failure.task, _method(failure.model, pattern)) for failure in failures})
    suites |= {task: {} for task, _ in failed if task not in suites}
    entries = {side: method for suite in suites.values() for side, method in suite.items()}
    methods = list(dict.fromkeys([*entries.values(), *(method for _, method in failed)]))
    ids = {side.model for side in entries}
    if pattern and not any(map(pattern.search, ids)):
        raise UsageError(f"--group {group!r} matches no model's id: {', '.join(methods)}")
    if pattern and not pattern.groups and len(ids) > 1 and set(methods) == ids:
        raise UsageError(f"--group {group!r} joins no models; put the method's name in ( )")
    columns = []
    for key in keys:
        card = [side for side in entries if key in side.entry.metrics][-1].record.card(key)
        for label, suite in suites.items():
            cells = dict.fromkeys([*methods, FLOOR], Cell())
            cells |= {method: Cell(gap="failed") for task, method in failed if task == label}
            columns += _columns(TableColumn(label, key, card, cells, label), suite, bool(pattern))
    if FLOOR not in methods and any(column.cells[FLOOR].estimate for column in columns):
        methods.append(FLOOR)
    return ResultsTable(methods, columns, any(record.episodes for record in runs), bool(pattern))


def _alike(items: Iterable[T], differ: Callable[[T, T], object]) -> list[list[T]]:
    """The items in groups, each with the first group whose first item does not differ from it."""
    groups: list[list[T]] = []
    for item in items:
        if (group := next((g for g in groups if not differ(g[0], item)), None)) is None:
            groups.append(group := [])
        group.append(item)
    return groups


def _method(model: str, pattern: re.Pattern[str] | None) -> str:
    """A model's method: the pattern's first group, or its whole match, or else the model's id."""
    match = pattern.search(model) if pattern else None
    return (match[1 if match.re.groups else 0] if match else None) or model


def _by_suite(runs: Runs) -> dict[str, list[RunRecord]]:
    """The runs that can be paired, under a label that tells their suite from the others."""
    suites, labelled = _alike(runs, suite_difference), {}
    for records in suites:
        task = runs[records[0]]
        namesakes = [other[0] for other in suites if runs[other[0]] == task]
        shared = set.intersection(*(set(_suite_facts(record)) for record in namesakes))
        differing = [fact for fact in _suite_facts(records[0]) if fact not in shared]
        label = f"{task} ({', '.join(differing)})" if differing else task
        label += f" #{namesakes.index(records[0]) + 1}" * (label in labelled)
        labelled[label] = records
    return labelled


def _suite_facts(record: RunRecord) -> list[str]:
    summary = record.typed
    options = {**summary.task.options, "horizon": summary.task.horizon}
    options |= {"branches": summary.task.branches, "seed": summary.seed}
    kind = [summary.kind] if summary.settings.contract else []
    return [*kind, *(f"{k}={v}" for k, v in options.items()), f"{summary.contexts} contexts"]


def _entries(records: Sequence[RunRecord], pattern: re.Pattern[str] | None) -> dict[Side, str]:
    """The method of each model on one suite. If an id recurs, its run's folder is added to it."""
    counts = Counter(model for record in records for model in record.own_models)
    folders = Counter(record.path.name for record in records if record.path)
    entries: dict[Side, str] = {}
    for record in records:
        assert record.path
        place = record.path if folders[record.path.name] == 1 else record.path.parent
        for model in record.own_models:
            name = model if counts[model] == 1 else f"{model} ({place.name})"
            if pattern is None and name in entries.values():
                raise UsageError(f"two runs have the model {name!r} on one suite; rename a folder")
            entries[Side(record, model)] = _method(name, pattern)
    return entries


def _columns(empty: TableColumn, suite: dict[Side, str], differences: bool) -> list[TableColumn]:
    """The `empty` column filled in, or several if its key does not mean the same for all models."""
    key, columns = empty.key, []
    measured = (side for side in suite if key in side.entry.metrics)
    groups = _alike(measured, lambda first, side: incomparable(first, side, key))
    for number, group in enumerate(groups, start=1):
        first, cells = group[0], dict(empty.cells)
        floor = first.entry.marks.get(FLOOR, {}).get(key)
        if floor and floor.value is not None and floor.basis == first.entry.metrics[key].basis:
            cells[FLOOR] = Cell(floor.estimate, 1)
        seeds: dict[str, list[Side]] = {}
        for side in group:
            if empty.cells[suite[side]].gap != "failed":
                seeds.setdefault(suite[side], []).append(side)
        card = first.record.card(key)
        cells |= _cells(key, card, seeds, differences)
        label = f"{empty.task}, measure {number}" if groups[1:] else empty.task
        split = incomparable(groups[0][0], first, key)
        is_worst_part = "part" in (first.entry.metrics[key].notes or {})
        columns.append(TableColumn(empty.task, key, card, cells, label, split, is_worst_part))
    return columns or [empty]


def _cells(
    key: str, card: MetricCard, sides: dict[str, list[Side]], differences: bool
) -> dict[str, Cell]:
    """The cell of each method, from the models that are its seeds."""
    cells, methods = {}, {}
    for name, own in sides.items():
        # After a leak or a broken truth the numbers mean nothing, and could mark the wrong best.
        fault = next(filter(None, map(_invalid, own)), None)
        seeds = [side.entry.metrics[key].estimate for side in own]
        # A method that leaves its worst seed undefined must not gain by that.
        if fault or not all(seed.n for seed in seeds):
            cells[name] = Cell(gap=fault or "null")
        else:
            methods[name] = Method(seeds)
            cells[name] = Cell(methods[name].estimate(card), len(seeds))
    if card.direction == "none" or card.interval == "none" or len(methods) < 2:
        return cells
    badness = {name: float(card.badness(method.value)) for name, method in methods.items()}
    best = min(badness, key=badness.__getitem__)
    pairings = {n: pair_methods(sides[best], sides[n], key) for n in methods if n != best}
    paired = {name: (methods[name], pairing) for name, pairing in pairings.items() if pairing}
    is_worse = dict(zip(paired, told_apart(methods[best], list(paired.values())), strict=True))
    for name, method in methods.items():
        is_best = np.isclose(badness[name], badness[best], rtol=1e-9, atol=1e-12)
        mark: Mark = "best" if is_best else "" if is_worse.get(name) else "tied"
        change = None
        if differences and (pairing := pairings.get(name)):
            change = difference(methods[best], method, pairing.estimate(pairing.change()))
        cells[name] = attrs.evolve(cells[name], mark=mark, difference=change)
    return cells


def _invalid(side: Side) -> str | None:
    """The id of a finding that leaves every question about the model untested."""
    for finding in side.entry.findings:
        if finding.voids or finding.limits == dict.fromkeys(QUESTIONS, "untested"):
            return finding.id
    return None
