"""From runs to a table: a block per metric, a row per method and a column per suite."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from wamprobe import RunRecord
from wamprobe.plugin import Side, format_estimate, incomparable, require_same_suite
from wamprobe_core import Estimate, MetricCard, UsageError
from wamprobe_core.plugin import QUESTIONS

from ._manifest import Failure
from ._runs import FLOOR, Run
from ._statistics import Method, differences, pair_methods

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


@attrs.frozen
class Block:
    title: str
    columns: list[TableColumn]


@attrs.frozen
class ResultsTable:
    methods: list[str]
    blocks: list[Block]
    has_seeds: bool
    has_episodes: bool
    has_differences: bool = False

    def with_metrics_as_columns(self) -> "ResultsTable":
        """A block per task, in place of one per metric."""
        by_task: dict[str, list[TableColumn]] = {}
        for column in (column for block in self.blocks for column in block.columns):
            name = f"{column.key} {_ARROWS.get(column.card.direction, '')}".strip()
            label = name + column.label.removeprefix(column.task)
            by_task.setdefault(column.task, []).append(attrs.evolve(column, label=label))
        return attrs.evolve(self, blocks=[Block(*item) for item in by_task.items()])

    def with_difference_columns(self) -> "ResultsTable":
        """If it `has_differences`, each column is followed by one that shows them."""

        def both(column: TableColumn) -> list[TableColumn]:
            cells = {method: Cell(cell.difference) for method, cell in column.cells.items()}
            shown = self.has_differences and any(cell.estimate for cell in cells.values())
            return [column, *[attrs.evolve(column, cells=cells, label="minus best")] * shown]

        blocks = [Block(b.title, [c for one in b.columns for c in both(one)]) for b in self.blocks]
        return attrs.evolve(self, blocks=blocks)


@attrs.frozen(eq=False)
class _Entry:
    side: Side
    method: str


def make_table(
    runs: Sequence[Run], failures: Sequence[Failure], keys: Sequence[str], group: str | None
) -> ResultsTable:
    pattern = _compiled(group)
    suites = {label: _entries(members, pattern) for label, members in _by_suite(runs).items()}
    failed = {(failure.task, _method(failure.model, pattern)) for failure in failures}
    suites |= {task: [] for task, _ in sorted(failed) if task not in suites}
    entries = [entry for members in suites.values() for entry in members]
    methods = list(dict.fromkeys([*(e.method for e in entries), *(m for _, m in sorted(failed))]))
    if pattern and not any(pattern.search(entry.side.model) for entry in entries):
        raise UsageError(f"--group {group!r} matches no model's id: {', '.join(methods)}")
    ids = {entry.side.model for entry in entries}
    if pattern and not pattern.groups and len(methods) == len(ids) > 1 and set(methods) == ids:
        raise UsageError(f"--group {group!r} joins no models; put the method's name in ( )")
    cards = {key: e.side.record.card(key) for e in entries for key in e.side.entry.metrics}
    blocks = []
    for key in keys:
        columns = []
        for label, members in suites.items():
            lost = {method for task, method in failed if task == label}
            columns += _columns(label, key, cards[key], members, methods, lost)
        blocks.append(Block(key + _BETTER.get(cards[key].direction, ""), columns))
    if FLOOR not in methods and any(c.cells[FLOOR].estimate for b in blocks for c in b.columns):
        methods.append(FLOOR)
    has_seeds = any(cell.seeds > 1 for b in blocks for c in b.columns for cell in c.cells.values())
    has_episodes = any(run.record.episodes for run in runs)
    return ResultsTable(methods, blocks, has_seeds, has_episodes, group is not None)


def _compiled(group: str | None) -> re.Pattern[str] | None:
    try:
        return None if group is None else re.compile(group)
    except re.error as error:
        raise UsageError(f"--group {group!r} is no regular expression: {error}") from None


def _method(model: str, pattern: re.Pattern[str] | None) -> str:
    """A model's method: the pattern's first group, or its whole match, or else the model's id."""
    match = pattern.search(model) if pattern else None
    return (match[1 if match.re.groups else 0] if match else None) or model


def _by_suite(runs: Sequence[Run]) -> dict[str, list[RunRecord]]:
    """The runs that can be paired, under a label that tells their suite from the others."""
    suites: list[list[Run]] = []
    for run in runs:
        for members in suites:
            try:
                require_same_suite(members[0].record, run.record)
            except UsageError:
                continue
            members.append(run)
            break
        else:
            suites.append([run])
    labelled = {}
    for members in suites:
        namesakes = [other[0].record for other in suites if other[0].task == members[0].task]
        facts = [_suite_facts(record) for record in namesakes]
        own = _suite_facts(members[0].record)
        differing = [fact for fact in own if not all(fact in other for other in facts)]
        label = f"{members[0].task} ({', '.join(differing)})" if differing else members[0].task
        label += f" #{namesakes.index(members[0].record) + 1}" * (label in labelled)
        labelled[label] = [run.record for run in members]
    return labelled


def _suite_facts(record: RunRecord) -> list[str]:
    summary = record.typed
    options = {**summary.task.options, "horizon": summary.task.horizon}
    options |= {"branches": summary.task.branches, "seed": summary.seed}
    kind = [summary.kind] if summary.settings.contract else []
    return [*kind, *(f"{k}={v}" for k, v in options.items()), f"{summary.contexts} contexts"]


def _entries(records: Sequence[RunRecord], pattern: re.Pattern[str] | None) -> list[_Entry]:
    """An entry for each model of one suite. If an id recurs, its run's folder is added to it."""
    counts = Counter(model for record in records for model in record.own_models)
    folders = Counter(record.path.name for record in records if record.path)
    entries: list[_Entry] = []
    for record in records:
        assert record.path
        place = record.path if folders[record.path.name] == 1 else record.path.parent
        for model in record.own_models:
            name = model if counts[model] == 1 else f"{model} ({place.name})"
            if pattern is None and any(entry.method == name for entry in entries):
                raise UsageError(f"two runs have the model {name!r} on one suite; rename a folder")
            entries.append(_Entry(Side(record, model), _method(name, pattern)))
    return entries


def _columns(
    label: str,
    key: str,
    card: MetricCard,
    entries: Sequence[_Entry],
    methods: Sequence[str],
    failed: set[str],
) -> list[TableColumn]:
    """One column, or several if the key does not mean the same for all the models."""
    alike: list[list[_Entry]] = []
    for entry in (entry for entry in entries if key in entry.side.entry.metrics):
        same = (group for group in alike if not incomparable(group[0].side, entry.side, key))
        if (group := next(same, None)) is None:
            alike.append(group := [])
        group.append(entry)
    columns = []
    for number, group in enumerate(alike or [[]], start=1):
        cells = {m: Cell(gap="failed" if m in failed else "-") for m in (*methods, FLOOR)}
        floor = group[0].side.entry.marks.get(FLOOR, {}).get(key) if group else None
        if (
            floor
            and floor.value is not None
            and floor.basis == group[0].side.entry.metrics[key].basis
        ):
            cells[FLOOR] = Cell(floor.estimate, 1)
        cells |= _cells(key, [entry for entry in group if entry.method not in failed])
        own_card = group[0].side.record.card(key) if group else card
        split = incomparable(alike[0][0].side, group[0].side, key) if number > 1 else None
        name = f"{label}, measure {number}" if alike[1:] else label
        columns.append(TableColumn(label, key, own_card, cells, name, split))
    return columns


def _cells(key: str, entries: Sequence[_Entry]) -> dict[str, Cell]:
    sides: dict[str, list[Side]] = {}
    for entry in entries:
        sides.setdefault(entry.method, []).append(entry.side)
    # After a leak or a broken truth the numbers mean nothing, and could mark the wrong best.
    cells = {
        name: Cell(gap=next(filter(None, map(_invalid, own)), "null"))
        for name, own in sides.items()
    }
    sides = {name: own for name, own in sides.items() if cells[name].gap == "null"}
    seeds = {name: [s.entry.metrics[key].estimate for s in own] for name, own in sides.items()}
    # A method that leaves its worst seed undefined must not gain by that.
    methods = {name: Method(own) for name, own in seeds.items() if all(seed.n for seed in own)}
    if not methods:
        return cells
    card = entries[0].side.record.card(key)
    cells |= {name: Cell(m.estimate(card), len(m.seeds)) for name, m in methods.items()}
    if card.direction == "none" or card.interval == "none" or len(methods) == 1:
        return cells
    badness = {name: float(card.badness(method.value)) for name, method in methods.items()}
    best = min(badness, key=badness.__getitem__)
    others = [name for name in methods if name != best]
    pairings = [pair_methods(sides[best], sides[name], key) for name in others]
    found = differences(methods[best], [methods[name] for name in others], pairings)
    cells[best] = attrs.evolve(cells[best], mark="best")
    for name, difference in zip(others, found, strict=True):
        is_best = np.isclose(badness[name], badness[best], rtol=1e-9, atol=1e-12)
        mark: Mark = "best" if is_best else "" if difference.is_significant else "tied"
        cells[name] = attrs.evolve(cells[name], mark=mark, difference=difference.estimate)
    return cells


def _invalid(side: Side) -> str | None:
    """The id of a finding that leaves every question about the model untested."""
    for finding in side.entry.findings:
        if finding.voids or finding.limits == dict.fromkeys(QUESTIONS, "untested"):
            return finding.id
    return None
