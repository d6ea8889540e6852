"""Runs an evaluation from start to finished record, continuing saved work where there is some."""

import contextlib
import datetime
import functools
import itertools
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs

from wamprobe_core import Registry, Task, UsageError
from wamprobe_core._api.metric import ModelMetric
from wamprobe_core._base.errors import FolderTakenError
from wamprobe_core.plugin import digest, slug

from .._base.progress import printable, progress_bar
from .._base.redaction import scrub
from .._base.storage import writing_to
from .._record.record import RunRecord
from .._record.summary import Provenance
from .evaluation import Evaluation
from .executors import Pool
from .folder import RunFolder
from .identity import Identity, identify
from .options import RunOptions
from .plan import Plan
from .provenance import describe, describe_models
from .restore_check import check_restore
from .results import ChunkResult
from .resuming import Doubt, Hearing, Objection, gravest_objection
from .session import Session
from .sizing import fitted_plan
from .summary import build_record

NOT_WORTH_ASKING = 60.0
"""Seconds of saved work that are done again, where the user would else have to vouch for them."""

Saved = dict[int, ChunkResult]


def evaluate(
    model: Any,
    task: str | Task,
    contexts: int | None = None,
    seed: int = 0,
    *,
    metrics: str | ModelMetric | Sequence[str | ModelMetric] | None = None,
    samples: int = 1,
    nfe: int | None = None,
    probe_contexts: int | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    continue_: bool = False,
    workers: int = 1,
    progress: bool = False,
    registry: Registry | None = None,
) -> RunRecord:
    """Probe a model, or a list of them, on a task. Files are written only with `output`.

    A model is an adapter, or a name as `--model` takes it. Adapters are closed afterwards. `task`
    is a `Task`, or a name as `--task` takes it. It makes `contexts` start states from `seed`.

    `metrics` are metrics and packs, by default all that apply and need no download. A stochastic
    model is asked `samples` times, and a sampler takes `nfe` steps. The metrics that ask a model
    again use the first `probe_contexts` contexts: by default 2, and 32 if they see a change there.

    The same call continues an unfinished run in `output`; `continue_` does so even if the model
    cannot be shown to be unchanged, and `overwrite` starts again. `workers` is a number of
    processes, `progress` shows a bar, and `registry` limits the plugins.
    """
    evaluation = Evaluation(
        task=task,
        models=model,
        contexts=contexts,
        seed=seed,
        metrics=metrics,
        samples=samples,
        nfe=nfe,
        probe_contexts=probe_contexts,
        registry=registry or Registry(),
    )
    options = RunOptions(
        output=output, overwrite=overwrite, continue_=continue_, workers=workers, progress=progress
    )
    return run_evaluation(evaluation, options)


def run_evaluation(evaluation: Evaluation, options: RunOptions | None = None) -> RunRecord:
    """Carry out a recipe, and write its run folder if the options name a place for one."""
    options = options or RunOptions()
    if options.dry_run:
        raise UsageError("dry_run is an option of the command line only; nothing was run")
    registry, under = evaluation.registry, options.under
    executor = options.load_executor(registry)
    evaluation.metric_set  # noqa: B018 (an unknown metric fails before any model is loaded)
    with contextlib.ExitStack() as held:
        folder = None
        if options.output is not None:
            folder = held.enter_context(RunFolder(options.output, registry, options.overwrite))
        elif under is not None:
            with writing_to(under):
                under.mkdir(parents=True, exist_ok=True)
        with executor.start(evaluation) as pool:
            ((plan, provenance, identity),) = pool(_prepare, [bool(folder or under)])
            begin = functools.partial(_begin, pool, plan, identity, options)
            saved = {}
            if folder:
                saved = begin(folder)
            elif under:
                # Named after the work, so that the same command finds its unfinished folder again.
                name = f"{slug(plan.task.name)}-{digest(identity.digests)[:8]}"
                folder, saved = _first_free(held, under / name, registry, begin)
            results = _run_chunks(pool, plan, folder, saved, options.progress)
        provenance = attrs.evolve(
            provenance,
            command=shlex.join(scrub(list(options.command), evaluation.specs)),
            created=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        )
        record = build_record(evaluation, plan, results, provenance)
        del results  # The record holds a copy, and the reports need the memory.
        if folder:
            with writing_to(folder.path):
                record, failures = folder.finish(record)
            for failure in failures:
                print(f"Warning: {failure}", file=sys.stderr)
        return record


def _prepare(session: Session, resumable: bool) -> tuple[Plan, Provenance, Identity | None]:
    check_restore(session.task, session.evaluation.seed)
    if check := session.evaluation.check:
        check(session.task, session.predictors("model"), session.predictors("partner"))
    models = describe_models(session)
    provenance, plan = describe(session, models), fitted_plan(session)
    return plan, provenance, identify(session, plan, provenance, models) if resumable else None


def _run_span(journal: Path | None, talks: bool, session: Session, span: range) -> ChunkResult:
    return session.run(span, journal, talks)


def _begin(
    pool: Pool, plan: Plan, identity: Identity, options: RunOptions, folder: RunFolder
) -> Saved:
    """The saved chunks that the run may use. Where there are none, the journal starts anew."""
    journal = folder.journal
    if not options.overwrite and (before := journal.identity()):
        saved = journal.finished()
        if testimonies := journal.testimonies(saved.values()):
            hearing = Hearing(Identity.from_dict(before), identity, testimonies, plan.spans)
            (objection,) = pool(gravest_objection, [hearing])
            if _may_continue(objection, folder, options):
                return saved
    with writing_to(folder.path):
        journal.restart(identity.to_dict())
    return {}


def _may_continue(objection: Objection | None, folder: RunFolder, options: RunOptions) -> bool:
    if objection is None:
        return True
    if objection.doubt is Doubt.CHANGED:
        raise FolderTakenError(
            f"{folder.path} holds an unfinished run that cannot be continued: {objection.text}. "
            "Pass --overwrite to start again, or choose another --output"
        )
    if options.continue_:
        return True
    if objection.doubt is Doubt.SURROUNDINGS and folder.journal.seconds() < NOT_WORTH_ASKING:
        if options.progress:
            print(printable(f"Starting again, since {objection.text}."), file=sys.stderr)
        return False
    raise UsageError(
        f"{folder.path} holds an unfinished run, but {objection.text}, so the model cannot be "
        "shown to be unchanged. Pass --continue if you know that it is, "
        "or --overwrite to start again"
    )


def _first_free(
    held: contextlib.ExitStack, stem: Path, registry: Registry, begin: Callable[[RunFolder], Saved]
) -> tuple[RunFolder, Saved]:
    """The first of the numbered folders that holds no other work."""
    for number in itertools.count(1):
        path = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
        with contextlib.suppress(FolderTakenError), contextlib.ExitStack() as attempt:
            folder = attempt.enter_context(RunFolder(path, registry))
            saved = begin(folder)
            held.push(attempt.pop_all())
            return folder, saved
    raise AssertionError


def _run_chunks(
    pool: Pool, plan: Plan, folder: RunFolder | None, results: Saved, progress: bool
) -> list[ChunkResult]:
    done = sum(len(result.ids) for result in results.values())
    if done and progress:
        print(f"Continuing after {done} of {plan.contexts} contexts.", file=sys.stderr)
    work = functools.partial(_run_span, folder.journal.path.resolve() if folder else None, progress)
    bar = progress_bar(plan.task.name, plan.contexts, progress, done)
    try:
        with bar:
            for result in pool(work, [span for span in plan.spans if span.start not in results]):
                results[result.start] = result
                bar.update(len(result.ids))
                if folder:
                    with writing_to(folder.path):
                        folder.journal.add(result)
    except BaseException:
        if folder:
            with contextlib.suppress(OSError):
                folder.journal.flush()
        raise
    return [results[span.start] for span in plan.spans]
