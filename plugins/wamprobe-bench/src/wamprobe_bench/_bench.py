"""Runs every model on every task, and joins each task's results into one ordinary run.

Each model has a run of its own first. One model is then in memory at a time, one that fails costs
the others nothing, and a bench that is continued repeats no finished work.
"""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import attrs
import click

from wamprobe import RunRecord
from wamprobe.plugin import (
    Evaluation,
    RunFolder,
    RunOptions,
    join_records,
    locked,
    printable,
    run_evaluation,
    scrub,
    source_stamp,
    writing_to,
)
from wamprobe_core import ModelError, Registry, UsageError, WAMProbeError
from wamprobe_core.plugin import digest, parse_spec, replacing

from ._suites import Suite, SuiteTask

MANIFEST, INDEX, _PARTS = "bench.json", "index.html", ".parts"


@attrs.frozen
class Failure:
    task: str
    model: str
    message: str
    exit_status: int


@attrs.frozen
class Manifest:
    """What a bench folder holds."""

    suite: str
    runs: list[str]
    """The folders of the tasks on which some model finished."""
    failures: list[Failure]

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        try:
            data = json.loads((folder / MANIFEST).read_bytes())
            runs = [Path(name).name for name in data["runs"]]
            return cls(data["suite"], runs, [Failure(**failure) for failure in data["failures"]])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{folder / MANIFEST} is damaged: {error!r}") from None


def run_bench(
    suite: Suite, models: Sequence[str], folder: Path, options: RunOptions, registry: Registry
) -> Manifest:
    """Fill `folder`. The runs of single models are kept in it until every one has finished."""
    _check_models(models)
    parts = folder / _PARTS
    _check_vacant(folder, suite, options.overwrite, registry)
    with writing_to(folder):
        parts.mkdir(parents=True, exist_ok=True)
    with locked(parts / "lock", folder):
        (folder / MANIFEST).unlink(missing_ok=True)  # Until the end, old and new runs may mix here.
        for part in parts.glob("*/") if options.overwrite else ():
            shutil.rmtree(part)
        runs, failures, ids = [], [], {}
        for task in suite.tasks:
            records = []
            for model in models:
                try:
                    records.append(_run_one(task, model, parts, options, registry))
                    ids[model] = records[-1].model_id()
                except WAMProbeError as error:
                    failures.append(_failure(task, model, error))
            if records:
                with writing_to(folder), RunFolder(folder / task.name, registry, True) as run:
                    run.finish(join_records(records))
                runs.append(task.name)
        named = [attrs.evolve(f, model=ids.get(f.model) or _label(f.model)) for f in failures]
        manifest = Manifest(suite.name, runs, named)
        with writing_to(folder), replacing(folder / MANIFEST) as file:
            file.write(json.dumps(attrs.asdict(manifest), indent=1).encode() + b"\n")
    if not failures:
        shutil.rmtree(parts, ignore_errors=True)
    return manifest


def evaluation_of(task: SuiteTask, model: str, registry: Registry) -> Evaluation:
    return Evaluation(
        task=task.task,
        models=model.replace("{task}", task.name),
        contexts=task.contexts,
        seed=task.seed,
        metrics=task.metrics,
        registry=registry,
    )


def _run_one(
    task: SuiteTask, model: str, parts: Path, options: RunOptions, registry: Registry
) -> RunRecord:
    evaluation = evaluation_of(task, model, registry)
    # The name depends on every file that the specs name, so work with other weights is not reused.
    stamps = [source_stamp(spec) for spec in (task.task, *evaluation.models)]
    part = parts / digest([attrs.asdict(task), *stamps])[:16]
    if (part / "summary.json").exists():
        return RunRecord.load(part)
    return run_evaluation(evaluation, attrs.evolve(options, output=part))


def _failure(task: SuiteTask, model: str, error: WAMProbeError) -> Failure:
    if isinstance(error, ModelError):
        click.echo(error.traceback_text, err=True, nl=False)
    message = scrub(str(error), [model, task.task])
    click.echo(printable(f"Error: {_label(model)} failed on {task.name}: {message}"), err=True)
    return Failure(task.name, model, message, error.exit_status)


def _label(model: str) -> str:
    """What to call a model that failed before it declared its id."""
    return str(parse_spec(model)[1].get("id") or scrub(model, [model]))


def _check_models(models: Sequence[str]) -> None:
    """Refuse two checkpoints of one class before any work, since they would have one id."""
    specs = [parse_spec(model) for model in models]
    names = [options.get("id", name) for name, options in specs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two models are named {scrub(twice[0])!r}; give each its own id=NAME")


def _check_vacant(folder: Path, suite: Suite, overwrite: bool, registry: Registry) -> None:
    is_finished, is_begun = (folder / MANIFEST).exists(), (folder / _PARTS).is_dir()
    if is_finished:
        Manifest.load(folder)  # A stranger's file of that name is never replaced.
    if is_finished and not (is_begun or overwrite):
        raise UsageError(
            f"{folder} holds a finished bench; pass --overwrite or choose another --output"
        )
    if (folder / INDEX).exists() and not (is_finished or is_begun):
        raise UsageError(f"{folder} holds an {INDEX} but no bench; choose another --output")
    for task in suite.tasks:
        with RunFolder(folder / task.name, registry, overwrite or is_begun):
            pass  # Every folder is checked before any work.


def is_unfinished(folder: Path) -> bool:
    return (folder / _PARTS).is_dir()
