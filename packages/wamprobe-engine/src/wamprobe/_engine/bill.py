"""What a run will ask of its models and its task, worked out without asking any."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from wamprobe_core import TaskSpec
from wamprobe_core.plugin import Charge, Need, Scope

from .._base.progress import printable
from .._record.terminal import format_skips, wrap
from .evaluation import Evaluation
from .options import RunOptions
from .plan import FIRST_PROBED, Row
from .session import Session

_VERBS = {"predict": "predict", "encode": "encode", "cost": "give a cost for"}


@attrs.frozen
class Bill:
    """The work of a whole run, whether or not some of it has been saved."""

    task: TaskSpec
    contexts: int
    rows: dict[str, list[Charge]]
    """By the id of each of the user's models and partners."""
    frames: list[Charge]
    skipped: dict[str, dict[str, str]]
    """For each model, the reason by metric."""
    stored: set[str]
    """The models whose rows are read from files."""

    def __str__(self) -> str:
        task = self.task
        heading = (
            f"Dry run on {task.name}: {_some(self.contexts, 'context', 'contexts')}, each with "
            f"{_some(task.branches, 'branch', 'branches')} "
            f"of {_some(task.horizon, 'step', 'steps')}"
            + (", and borrowed ones" if "borrowed" in task.provides else "")
        )
        blocks = [[printable(heading), *wrap(task.description, 2)]]
        for model_id, charges in self.rows.items():
            lines = [printable(model_id)]
            for kind, verb in _VERBS.items():
                lines += _lines(
                    f"Rows to {'read' if model_id in self.stored else verb}",
                    [c for c in charges if c.kind == kind],
                )
            blocks.append([*lines, *format_skips("Skipped", self.skipped.get(model_id, {}))])
        title = "Frames to decode" if task.recorded else "Frames to render"
        blocks.append([line[2:] for line in _lines(title, self.frames)] or [f"{title}: none"])
        return "\n\n".join("\n".join(block) for block in blocks)


def dry_run(evaluation: Evaluation, options: RunOptions | None = None) -> Bill:
    """The `Bill` of a run. Its models are loaded and set up, but asked nothing."""
    options = options or RunOptions()
    processes = getattr(options.load_executor(evaluation.registry), "workers", None) or 1
    one = attrs.evolve(options, workers=1) if processes > 1 else options
    with one.load_executor(evaluation.registry).start(evaluation) as pool:
        (bill,) = pool(_make_bill, [processes])
    return bill  # type: ignore[no-any-return]


def _make_bill(session: Session, processes: int) -> Bill:
    plan = session.plan
    shown = [row for row in plan.rows if row.role in ("model", "partner")]
    rows: dict[str, list[Charge]] = {row.id: [] for row in shown}
    frames: list[Charge] = []
    for row in (row for row in shown if row.role == "model"):
        for charge in _charges(session, row, processes):
            (frames if charge.kind == "frames" else rows[charge.partner or row.id]).append(charge)
    return Bill(
        plan.task,
        plan.contexts,
        {model_id: _merged(charges) for model_id, charges in rows.items()},
        _merged(frames),
        {row.id: row.skipped for row in shown},
        {row.id for row in shown if not (row.setup.placement or row.setup.sees_truth)},
    )


def _charges(session: Session, row: Row, processes: int) -> list[Charge]:
    plan, evaluation, model = session.plan, session.evaluation, row.setup.capabilities
    scope = Scope(
        setup=row.setup,
        task=session.task,
        spans=plan.spans,
        samples=evaluation.samples if model.stochastic else 1,
        nfe=evaluation.nfe,
        views=plan.views,
        needs={need for name in row.metrics for need in session.metric_set.metrics[name].needs},
        partners=[partner.setup for partner in session.predictors("partner")],
        processes=processes,
    )
    charges = list(_in_scope(session, row, scope))
    if model.latents and max(map(len, plan.spans)) > 1:
        # Chunks may shrink to fit the latents, and some work is done once per chunk.
        finest = attrs.evolve(scope, spans=[range(i, i + 1) for i in range(plan.contexts)])
        charges += [charge.possibly() for charge in _in_scope(session, row, finest)]
        charges += attrs.evolve(scope, processes=1).measuring()
    return charges


def _in_scope(session: Session, row: Row, scope: Scope) -> Iterator[Charge]:
    metrics = [session.metric_set.metrics[name] for name in row.metrics]
    needs = dict.fromkeys(need for metric in metrics for need in metric.needs)
    charges = [charge for need in needs for charge in _of_need(session, need, scope)]
    yield from charges
    is_predicted = set(scope.prediction()) <= set(charges)
    if any("latents" in metric.card.requires for metric in metrics):
        yield from scope.encoding()
    if is_predicted:
        yield from scope.ranking()  # Findings and examples use the scores even if no metric does.
        yield from _frames(scope)
    for name in row.diagnoses if is_predicted else ():
        diagnosis = session.metric_set.diagnoses[name]
        reached = _below(diagnosis.contexts, scope)
        for need in diagnosis.needs:
            needs[need] = None
            yield from _of_need(session, need, reached)
        yield from diagnosis.charges(reached) if diagnosis.charges else ()
    yield from _repeated(session, scope, [need for need in needs if need.sees_change])


def _below(index: int, scope: Scope) -> Scope:
    return attrs.evolve(scope, spans=[span for span in scope.spans if span.start < index])


def _of_need(session: Session, need: Need[Any], scope: Scope) -> list[Charge]:
    if need.probe:
        scope = _below(session.plan.probed, scope)
    if not scope.spans:
        return []
    if need.sees_change and not session.evaluation.probe_contexts:
        return [*need.bill(_below(FIRST_PROBED, scope)), *(c.possibly() for c in need.bill(scope))]
    return need.bill(scope)


def _repeated(session: Session, scope: Scope, probes: Sequence[Need[Any]]) -> Iterator[Charge]:
    """Each process decides by itself whether the probes go on."""
    if scope.processes > 1 and session.plan.probed and not session.evaluation.probe_contexts:
        first = attrs.evolve(_below(FIRST_PROBED, scope), samples=1)
        if asked := _merged(charge for need in probes for charge in need.bill(first)):
            rows = first.rows + sum(charge.most for charge in asked if charge.kind == "predict")
            purpose = "the first probes again in each further worker"
            yield Charge("predict", purpose, 0, rows * (scope.processes - 1))


def _frames(scope: Scope) -> Iterator[Charge]:
    """The frames of the plain prediction and of its truth."""
    setup = scope.setup
    model, steps = setup.capabilities, scope.contexts * setup.task.branches * setup.task.horizon
    for view in setup.views:
        if view in scope.views:
            yield scope.frames("the true futures", view, steps // view.stride)
        if setup.placement:
            given = model.history + model.wants_goal_frames
            yield scope.frames("what a model is shown", view, scope.contexts * given)
        elif model.frames:
            yield scope.frames(f"the futures of {model.model_id}", view, steps // view.stride)


def _merged(charges: Iterable[Charge]) -> list[Charge]:
    """Shared work is done once, as far as any of its users reaches."""
    merged: dict[Charge, Charge] = {}
    for charge in charges:
        known = merged.get(charge, charge)
        least, most = max(known.least, charge.least), max(known.most, charge.most)
        merged[charge] = attrs.evolve(charge, least=least, most=most)
    return [charge for charge in merged.values() if charge.most]


def _total(charges: Sequence[Charge]) -> tuple[int, int]:
    return sum(charge.least for charge in charges), sum(charge.most for charge in charges)


def _lines(title: str, charges: Sequence[Charge]) -> list[str]:
    if not charges:
        return []
    counts = [_count(charge.least, charge.most) for charge in charges]
    width = max(map(len, counts))
    parts = (
        f"    {n:>{width}}  {printable(c.purpose)}" for n, c in zip(counts, charges, strict=True)
    )
    return [f"  {title}: {_count(*_total(charges))}", *parts]


def _count(least: int, most: int) -> str:
    if least == most:
        return f"{least:,}"
    return f"{least:,}, up to {most:,}" if least else f"up to {most:,}"


def _some(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
