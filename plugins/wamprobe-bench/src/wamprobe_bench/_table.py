"""From runs to a table: a block per metric, a row per method and a column per suite."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import Side, incomparable, require_same_suite, with_verdicts
from wamprobe_core import Estimate, MetricCard, Registry, UsageError
from wamprobe_core.plugin import format_estimate, metric_name, suggest

from ._manifest import MANIFEST, PARTS, Failure, Manifest
from ._statistics import Method, Seed, near_best


@attrs.frozen
class Cell:
    estimate: Estimate | None = None
    seeds: int = 0
    mark: Literal["best", "tied", ""] = ""
    """Whether it is the best of its column, or cannot be told from the best."""
    gap: str = "-"
    """What stands in place of a missing value."""

    @property
    def text(self) -> str:
        return format_estimate(self.estimate) if self.estimate else self.gap


@attrs.frozen
class Column:
    label: str
    unit: str
    cells: dict[str, Cell]
    """By method."""
    split: str | None
    """Why its models do not share the column before it, if that has the same task."""


@attrs.frozen
class Block:
    key: str
    card: MetricCard
    columns: list[Column]


@attrs.frozen
class Table:
    methods: list[str]
    blocks: list[Block]
    has_seeds: bool
    has_episodes: bool


@attrs.frozen(eq=False)
class Run:
    """A loaded run, and the name of its task in the bench that it belongs to."""

    record: RunRecord
    task: str


@attrs.frozen(eq=False)
class _Entry:
    side: Side
    method: str


def load_runs(paths: Sequence[Path]) -> tuple[list[Run], list[Failure]]:
    """The runs in these run folders and bench folders, each once, and what failed in a bench."""
    names: dict[Path, str | None] = {}
    failures = []
    for path in paths:
        if (path / MANIFEST).is_file():
            manifest = Manifest.load(path)
            names |= {(path / name).resolve(): name for name in manifest.runs}
            failures += manifest.failures
        elif (path / PARTS).is_dir():
            raise UsageError(f"the bench in {path} is unfinished; repeat it with --continue")
        else:
            names.setdefault(path.resolve(), None)
    records = {path: RunRecord.load(path, examples=False) for path in names}
    return [Run(r, names[path] or r.task_title) for path, r in records.items()], failures


def make_table(
    runs: Sequence[Run],
    failures: Sequence[Failure],
    keys: Sequence[str],
    group: str | None,
    registry: Registry,
) -> Table:
    """Without `keys`, the table has the metrics on which the verdicts rest."""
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
    if unknown := [key for key in keys if key not in cards]:
        raise UsageError(f"no run has the metric {unknown[0]!r}; {suggest(unknown[0], cards)}")
    blocks = []
    for key in keys or _usual_keys(runs, cards, registry):
        columns = []
        for label, members in suites.items():
            lost = {method for task, method in failed if task == label}
            columns += _columns(label, key, members, methods, lost)
        blocks.append(Block(key, cards[key], columns))
    has_seeds = any(cell.seeds > 1 for b in blocks for c in b.columns for cell in c.cells.values())
    return Table(methods, blocks, has_seeds, any(run.record.episodes for run in runs))


def _compiled(group: str | None) -> re.Pattern[str] | None:
    try:
        return None if group is None else re.compile(group)
    except re.error as error:
        raise UsageError(f"--group {group!r} is no regular expression: {error}") from None


def _method(model: str, pattern: re.Pattern[str] | None) -> str:
    """The pattern's first group, or else all that it matches. Any other model stands alone."""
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
    """A model whose id recurs on one suite is named with its run's folder."""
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


def _usual_keys(runs: Sequence[Run], cards: dict[str, MetricCard], registry: Registry) -> list[str]:
    models = [m for run in runs for m in with_verdicts(run.record, registry).typed.models.values()]
    answers = [(n, a.metric) for model in models for n, a in enumerate(model.verdict.values())]
    decided = [metric_name(key) for _, key in sorted(a for a in answers if a[1]) if key]
    return list(dict.fromkeys(decided)) or [key for key in cards if key == metric_name(key)]


def _columns(
    label: str, key: str, entries: Sequence[_Entry], methods: Sequence[str], failed: set[str]
) -> list[Column]:
    """One column, or several if the key does not mean the same for all the models."""
    alike: list[list[_Entry]] = []
    for entry in (entry for entry in entries if key in entry.side.entry.metrics):
        same = (group for group in alike if not incomparable(group[0].side, entry.side, key))
        if (group := next(same, None)) is None:
            alike.append(group := [])
        group.append(entry)
    columns = []
    for number, group in enumerate(alike or [[]], start=1):
        cells = {m: Cell(gap="failed" if m in failed else "-") for m in methods}
        cells |= _cells(key, [entry for entry in group if entry.method not in failed])
        unit = group[0].side.record.card(key).unit if group else ""
        split = incomparable(alike[0][0].side, group[0].side, key) if number > 1 else None
        name = f"{label}, measure {number}" if alike[1:] else label
        columns.append(Column(name, unit, cells, split))
    return columns


def _cells(key: str, entries: Sequence[_Entry]) -> dict[str, Cell]:
    seeds: dict[str, list[Seed]] = {}
    for entry in entries:
        seeds.setdefault(entry.method, []).append(Seed.of(entry.side.record, entry.side.model, key))
    cells = {name: Cell(gap="null") for name in seeds}
    # A method that leaves its worst seed undefined must not gain by that.
    methods = {n: Method(s) for n, s in seeds.items() if all(x.estimate.n for x in s)}
    if not methods:
        return cells
    card = entries[0].side.record.card(key)
    is_ranked = card.direction != "none" and card.interval != "none" and len(methods) > 1
    unmarked = [False] * len(methods)
    best, tied = near_best(list(methods.values()), card) if is_ranked else (unmarked, unmarked)
    for (name, method), is_best, is_tied in zip(methods.items(), best, tied, strict=True):
        mark: Literal["best", "tied", ""] = "best" if is_best else "tied" if is_tied else ""
        cells[name] = Cell(method.estimate(card), len(method.seeds), mark)
    return cells
