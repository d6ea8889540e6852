"""Runs an evaluation from start to finished record, continuing saved work where there is some."""

import contextlib
import datetime
import functools
import itertools
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._api.metric import Metric
from .._api.task import Task
from .._base.options import parse_spec
from .._base.redaction import scrub
from .._base.storage import writing_to
from .._plugins.loading import load_instruments
from .._plugins.registry import Registry
from .._record.record import RunRecord
from .._tasks.restore_check import check_restore
from .evaluation import DEFAULT_PROBE_CONTEXTS, Evaluation
from .executors import Executor, Local, Pool
from .folder import FolderTakenError, RunFolder
from .identity import digest, identify, what_changed
from .plan import Plan
from .provenance import describe
from .session import ChunkResult, Session
from .summary import build_record


def evaluate(
    model: Any,
    task: str | Task,
    contexts: int | None = None,
    seed: int = 0,
    *,
    metrics: str | Sequence[str | Metric] | None = None,
    samples: int = 1,
    nfe: int | None = None,
    probe_contexts: int = DEFAULT_PROBE_CONTEXTS,
    output: str | Path | None = None,
    overwrite: bool = False,
    workers: int = 1,
    progress: bool = False,
    registry: Registry | None = None,
) -> RunRecord:
    """Probe a model, or a list of them, on a task. Files are written only with `output`.

    A model is an adapter, or a name as `--model` takes it. Adapters are closed afterwards.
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
    return run_evaluation(
        evaluation, output=output, overwrite=overwrite, executor=Local(workers), progress=progress
    )


def run_evaluation(
    evaluation: Evaluation,
    *,
    output: str | Path | None = None,
    under: Path | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: bool = False,
    command: Sequence[str] = ("wamprobe.evaluate",),
) -> RunRecord:
    """Write to the folder `output`, or to a new one `under` a folder, or nowhere."""
    instruments = load_instruments(evaluation.metrics, evaluation.registry)
    with contextlib.ExitStack() as held:
        folder = None
        if output is not None:
            folder = held.enter_context(RunFolder(Path(output), evaluation.registry, overwrite))
        elif under is not None:
            with writing_to(under):
                under.mkdir(parents=True, exist_ok=True)
        with (executor or Local()).start(evaluation) as pool:
            ((plan, provenance, identity),) = pool(_prepare, [bool(folder or under)])
            if folder:
                _begin(folder, identity, overwrite)
            elif under:
                folder = _new_folder(held, under, plan, identity, evaluation.registry)
            results = _run_chunks(pool, plan, folder, progress)
        provenance = {
            "command": shlex.join(scrub(list(command), evaluation.specs)),
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            **provenance,
        }
        record = build_record(evaluation, plan, instruments, results, provenance)
        if folder:
            with writing_to(folder.path):
                record, failures = folder.finish(record)
            for failure in failures:
                print(f"Warning: {failure}", file=sys.stderr)
        return record


def load_executor(spec: str, workers: int | None, registry: Registry) -> Executor:
    """An executor from `NAME[,key=value...]`; `workers` becomes its option of that name."""
    name, options = parse_spec(spec)
    if workers is not None:
        options["workers"] = str(workers)
    executor: Executor = registry.create("executors", name, options)
    return executor


def _prepare(session: Session, resumable: bool) -> tuple[Plan, dict[str, Any], Any]:
    check_restore(session.task, session.evaluation.seed)
    provenance = describe(session)
    return session.plan, provenance, identify(session, provenance) if resumable else None


def _run_span(journal: Path | None, session: Session, span: range) -> ChunkResult:
    return session.run(span, journal)


def _begin(folder: RunFolder, identity: Any, overwrite: bool) -> None:
    saved = folder.journal.identity()
    change = what_changed(saved, identity) if saved else None
    if change and not overwrite:
        raise FolderTakenError(
            f"{folder.path} holds an unfinished run that cannot be continued: {change}. "
            "Pass --overwrite to start again, or choose another --output"
        )
    with writing_to(folder.path):
        folder.remove_finished_run()
        if change or not saved:
            folder.journal.restart(identity)


def _new_folder(
    held: contextlib.ExitStack, under: Path, plan: Plan, identity: Any, registry: Registry
) -> RunFolder:
    """Named after the work, so that the same command finds its unfinished folder again."""
    stem = f"{re.sub(r'[^A-Za-z0-9-]+', '-', plan.task.name)}-{digest(identity['digests'])[:8]}"
    for number in itertools.count(1):
        path = under / (stem if number == 1 else f"{stem}-{number}")
        with contextlib.suppress(FolderTakenError), contextlib.ExitStack() as attempt:
            folder = attempt.enter_context(RunFolder(path, registry))
            _begin(folder, identity, overwrite=False)
            held.push(attempt.pop_all())
            return folder
    raise AssertionError


def _run_chunks(
    pool: Pool, plan: Plan, folder: RunFolder | None, progress: bool
) -> list[ChunkResult]:
    from tqdm import tqdm

    results = folder.journal.finished() if folder else {}
    done = sum(len(result["ids"]) for result in results.values())
    if done and progress:
        print(f"Continuing after {done} of {plan.contexts} contexts.", file=sys.stderr)
    work = functools.partial(_run_span, folder.journal.path.resolve() if folder else None)
    bar = tqdm(
        desc=plan.task.name,
        total=plan.contexts,
        initial=done,
        unit=" contexts",
        disable=not progress,
        mininterval=0.1 if sys.stderr.isatty() else 5,
    )
    try:
        with bar:
            for result in pool(work, [span for span in plan.spans if span.start not in results]):
                results[result["start"]] = result
                bar.update(len(result["ids"]))
                if folder:
                    with writing_to(folder.path):
                        folder.journal.add(result)
    except BaseException:
        if folder:
            with contextlib.suppress(OSError):
                folder.journal.flush()
        raise
    return [results[span.start] for span in plan.spans]
