"""Runs an evaluation from start to finished record, continuing saved work where there is some."""

import contextlib
import datetime
import functools
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from wamprobe_core import Registry, Task, UsageError
from wamprobe_core._api.metric import ModelMetric
from wamprobe_core.plugin import digest, slug

from .._base.arrays import return_freed_memory
from .._base.progress import progress_bar
from .._base.redaction import scrub
from .._base.specs import parse_spec
from .._base.storage import FolderTakenError, writing_to
from .._record.record import RunRecord
from .._record.summary import Provenance
from .evaluation import Evaluation
from .executors import Executor, Pool
from .folder import RunFolder, numbered_folders
from .identity import Identity, identify
from .options import RunOptions
from .plan import Plan
from .provenance import describe, describe_models
from .restore_check import check_restore
from .results import ChunkResult, joined
from .resuming import Saved, resume
from .session import Session
from .sizing import fitted_plan
from .summary import RecordBuilder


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

    Work that is saved in `output` is used only with `continue_`, which is harmless on a first run.
    It is refused if the settings, the task's data, or a model's options, files, `provenance` or
    first answers have changed. Without `continue_`, less than a minute of unfinished work is done
    again, and more is refused. `overwrite` starts again.

    `workers` is a number of processes, `progress` shows a bar, and `registry` limits the plugins.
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
    """Carry out an evaluation, and write its run folder if the options name a place for one."""
    options = options or RunOptions()
    if options.dry_run:
        raise UsageError("dry_run is an option of the command line only; nothing was run")
    registry, under = evaluation.registry, options.under
    name, settings = parse_spec(options.executor)
    workers = {} if options.workers is None else {"workers": str(options.workers)}
    executor: Executor = registry.create("executors", name, settings | workers)
    evaluation.metric_set  # noqa: B018 (an unknown metric fails before any model is loaded)
    with contextlib.ExitStack() as held:
        folder = None
        if options.output is not None:
            may_be_finished = options.overwrite or options.continue_
            folder = held.enter_context(RunFolder(options.output, registry, may_be_finished))
        elif under is not None:
            with writing_to(under):
                under.mkdir(parents=True, exist_ok=True)
        with executor.start(evaluation) as pool:
            ((plan, provenance, identity),) = pool(_prepare, [bool(folder or under)])
            begin = functools.partial(resume, pool, plan.spans, identity, options)
            saved: Saved = {}
            if folder:
                saved = begin(folder)
            elif under:
                # Named after the work, so that the same command finds its unfinished folder again.
                name = f"{slug(plan.task.name)}-{digest(identity.digests)[:8]}"
                folder, saved = _first_free(held, under / name, registry, options, begin)
            if isinstance(saved, RunRecord):
                return saved
            whole = _run_chunks(pool, plan, folder, saved, options.progress)
            provenance = attrs.evolve(
                provenance,
                command=shlex.join(scrub(list(options.command), evaluation.specs)),
                created=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
            )
            record = RecordBuilder(evaluation, plan, whole, pool).build(provenance)
        answers = whole.first_answers
        del whole  # The reports need the memory of what the record does not keep.
        return_freed_memory()
        if folder:
            with writing_to(folder.path):
                identity.answers.extend(answers)
                record, failures = folder.finish(record, identity, options.reports)
            for failure in failures:
                print(f"Warning: {failure}", file=sys.stderr)
        return record


def _prepare(session: Session, resumable: bool) -> tuple[Plan, Provenance, Identity | None]:
    if not session.kept.contexts:  # Else an earlier run has checked it.
        check_restore(session.task, session.evaluation.seed)
    if check := session.evaluation.check:
        check(session.task, session.predictors("model"), session.predictors("policy"))
    models = describe_models(session)
    provenance, plan = describe(session, models), fitted_plan(session)
    return plan, provenance, identify(session, plan, provenance, models) if resumable else None


def _run_span(journal: Path | None, progress: bool, session: Session, span: range) -> ChunkResult:
    return session.run(span, journal, progress)


def _require_one_renderer(results: Iterable[ChunkResult]) -> None:
    """Backends draw different pixels. Another node, or a later attempt, may have chosen another."""
    names = {answers.renderer for result in results for answers in result.first_answers}
    if len(used := sorted(filter(None, names))) > 1:
        raise UsageError(
            f"frames were drawn with both {' and '.join(used)}; "
            "set MUJOCO_GL to one that works on every node"
        )


def _first_free(
    held: contextlib.ExitStack,
    stem: Path,
    registry: Registry,
    options: RunOptions,
    begin: Callable[[RunFolder], Saved],
) -> tuple[RunFolder, Saved]:
    """The first of the numbered folders that holds no other work."""
    for path in numbered_folders(stem, options.continue_):
        with contextlib.suppress(FolderTakenError), contextlib.ExitStack() as attempt:
            folder = attempt.enter_context(RunFolder(path, registry, options.continue_))
            saved = begin(folder)
            held.push(attempt.pop_all())
            return folder, saved
    raise AssertionError


def _run_chunks(
    pool: Pool, plan: Plan, folder: RunFolder | None, results: dict[int, ChunkResult], shown: bool
) -> ChunkResult:
    """Run the chunks that `results` lacks, and join them all, which empties `results`."""
    done = sum(len(result.ids) for result in results.values())
    if done and shown:
        print(f"Continuing after {done} of {plan.contexts} contexts.", file=sys.stderr)
    work = functools.partial(_run_span, folder.journal.path.resolve() if folder else None, shown)
    with progress_bar(plan.task.name, plan.contexts, shown, done) as bar:
        for result in pool(work, [span for span in plan.spans if span.start not in results]):
            results[result.start] = result
            if result.first_answers:
                _require_one_renderer(results.values())
            bar.update(len(result.ids))
            if folder:
                folder.journal.add(result)
    whole: ChunkResult = joined([results.pop(span.start) for span in plan.spans])
    return whole
