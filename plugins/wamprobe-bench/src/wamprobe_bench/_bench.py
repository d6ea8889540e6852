"""Runs every model on every task, and joins each task's results into one ordinary run.

Each model first gets a run of its own, so only one is in memory at a time and a failure does not
affect the others. Those runs decide whether saved work is used, as in `wamprobe run`.
"""

import contextlib
import itertools
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from wamprobe import RunRecord
from wamprobe.cli import show_error
from wamprobe.plugin import (
    FolderTakenError,
    RunFolder,
    RunOptions,
    locked,
    parse_spec,
    run_evaluation,
    scrub,
    wants_saved_work,
    writing_to,
)
from wamprobe_core import Registry, UsageError, WAMProbeError
from wamprobe_core.plugin import digest

from ._joining import join_records
from ._manifest import INDEX, MANIFEST, PARTS, Failure, Manifest
from ._suites import Suite, SuiteTask


@contextlib.contextmanager
def claimed(folder: Path, suite: Suite, options: RunOptions, registry: Registry) -> Iterator[None]:
    """Lock the bench's folder, and delete the saved work in it unless it is to be continued."""
    parts = folder / PARTS
    is_finished, is_started = (folder / MANIFEST).exists(), parts.is_dir()
    if is_finished:
        Manifest.load(folder)  # It raises for another program's file of that name.
        if not (options.overwrite or (options.continue_ and is_started)):
            ways = "--continue to add to it, or --overwrite" if is_started else "--overwrite"
            raise UsageError(f"{folder} holds a finished bench; pass {ways} to start again")
    elif (folder / INDEX).exists() and not is_started:
        raise UsageError(f"{folder} holds an {INDEX} but no bench; choose another --output")
    for task in suite.tasks:
        with RunFolder(folder / task.name, registry, options.overwrite or is_started):
            pass  # Every folder is checked before any work.
    with writing_to(folder):
        parts.mkdir(parents=True, exist_ok=True)
    with locked(parts / "lock", folder):
        if is_started and not wants_saved_work(folder, parts, options):
            for part in parts.glob("*/"):
                shutil.rmtree(part)
        yield


def model_folders(models: Sequence[str]) -> dict[str, str]:
    """The name of each model's folder of runs. It does not depend on the model's options."""
    names = []
    for position, model in enumerate(models):
        name, options = parse_spec(model)
        # A server may come back at another address.
        names.append(options.get("id") or (f"server {position}" if "://" in name else name))
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two models are named {scrub(twice[0])!r}; give each its own id=NAME")
    return {model: digest(name)[:12] for model, name in zip(models, names, strict=True)}


def run_bench(
    suite: Suite, models: Mapping[str, str], folder: Path, options: RunOptions, registry: Registry
) -> Manifest:
    """Fill a `claimed` folder with runs. `models` are the `model_folders`."""
    parts = {
        (task, model): folder / PARTS / models[model] / task.name
        for task, model in itertools.product(suite.tasks, models)
    }
    for left_out in {path.parent for path in folder.glob(f"{PARTS}/**/summary.json")}:
        if left_out not in parts.values() and left_out.name != "staged":
            record = RunRecord.load(left_out, examples=False)
            raise UsageError(
                f"{folder} holds results of {record.model_id()!r} on {record.task_title}, which "
                "this command leaves out; name every model and task again, or pass --overwrite"
            )
    ids: dict[str, str] = {}
    errors: dict[tuple[SuiteTask, str], WAMProbeError] = {}

    def run(task: SuiteTask, model: str) -> None:
        part = parts[task, model]
        how = attrs.evolve(options, output=part, continue_=True, overwrite=False, reports=False)
        try:
            ids[model] = run_evaluation(task.evaluation(model, registry), how).model_id()
        except FolderTakenError as error:
            advice = f"To run only {_label(model)} again, delete {part.parent}"
            raise UsageError(f"{error}. {advice}") from None
        except WAMProbeError as error:
            show_error(error, f"{_label(model)} failed on {task.name}: ")
            errors[task, model] = error

    # Saved work comes first, so that a changed model is refused before anything is replaced.
    started = [pair for pair, part in parts.items() if part.exists()]
    for pair in started:
        run(*pair)
    runs = []
    for task in suite.tasks:
        for model in models:
            if (task, model) not in started:
                run(task, model)
        if done := [parts[task, model] for model in models if (task, model) not in errors]:
            record = join_records([RunRecord.load(part) for part in done], suite.name)
            with writing_to(folder), RunFolder(folder / task.name, registry, True) as joined:
                (folder / MANIFEST).unlink(missing_ok=True)  # Old and new runs now mix here.
                joined.finish(record)
            runs.append(task.name)
    failures = [
        Failure(t.name, ids.get(m) or _label(m), scrub(str(error), [m, t.task]), error.exit_status)
        for (t, m), error in errors.items()
    ]
    return Manifest(suite.name, runs, failures)


def _label(model: str) -> str:
    """What to call a model that failed before it declared its id."""
    return str(parse_spec(model)[1].get("id") or scrub(model, [model]))
