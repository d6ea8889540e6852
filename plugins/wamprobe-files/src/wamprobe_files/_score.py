"""From paths to an evaluation of stored predictions against stored truth."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wamprobe import RunRecord
from wamprobe.plugin import Evaluation, RunOptions, printable, run_evaluation
from wamprobe_core import Metric, Registry, Task, UsageError, WAMProbeError

from ._hints import Advisor
from ._keys import PREDICTION_KEYS
from ._options import PREDICTION_OPTIONS, TRUTH_OPTIONS, ReadOptions, parse_source
from ._predictions import Predictions
from ._scorer import LiveTask
from ._sets import FileSet, combined
from ._stored_model import StoredModel
from ._stored_task import StoredTask
from ._suite import SUITE, find_suite
from ._truth import Truth

Source = str | os.PathLike[str]


def score(
    suite: Source,
    predictions: Source | Sequence[Source],
    *,
    contexts: int | None = None,
    steps: int | None = None,
    task: str | Task | None = None,
    metrics: str | Sequence[str | Metric] | None = None,
    registry: Registry | None = None,
    **settings: Any,
) -> RunRecord:
    """Probe models from their saved predictions. Files are written only with `output`.

    `suite` is an exported folder or a truth set. `task` supplies the scorer where the suite's own
    task is not installed by name. Further keywords say how to read the predictions, as the
    command's options do: `stride`, `every`, `drop_first`, `state_groups`, `pixel_range`, `layout`,
    `fit` and `tile`. `output`, `overwrite`, `workers` and `progress` are as in
    `wamprobe.evaluate`.
    """
    options = RunOptions.take(settings, "wamprobe_files.score")
    with stored_evaluation(
        suite,
        [predictions] if isinstance(predictions, str | os.PathLike) else predictions,
        settings,
        contexts=contexts,
        steps=steps,
        task=task,
        metrics=metrics,
        registry=registry or Registry(),
    ) as evaluation:
        return run_evaluation(evaluation, options)


@contextlib.contextmanager
def stored_evaluation(
    suite: Source,
    predictions: Sequence[Source],
    read_options: Mapping[str, Any],
    *,
    contexts: int | None,
    steps: int | None,
    task: str | Task | None,
    metrics: Any,
    registry: Registry,
) -> Iterator[Evaluation]:
    """Check the files, and keep them open for as long as the evaluation is used."""
    path, truth_options = parse_source(suite, {}, TRUTH_OPTIONS)
    sources = _by_id([parse_source(each, read_options, PREDICTION_OPTIONS) for each in predictions])
    suites = [source for source, _ in sources.values() if (source / SUITE).exists()]
    if suites and not (path / SUITE).exists():
        raise UsageError(f"{suites[0]} is a suite, so name it first, and the predictions after it")
    with contextlib.ExitStack() as held:
        truth = Truth(find_suite(path), truth_options, steps)
        held.callback(truth.files.close)
        _note(*truth.notes)
        if not truth_options.pixel_range:
            _note_range("the truth", truth.pixel_range)
        contexts = len(truth.ids) if contexts is None else contexts
        if not 1 <= contexts <= len(truth.ids):
            raise UsageError(f"--contexts must be 1 to {len(truth.ids)} for {path}")
        sets = {
            name: (FileSet(source, PREDICTION_KEYS, truth.expected), options)
            for name, (source, options) in sources.items()
        }
        if any(_needs_live_task(*each) for each in sets.values()):
            stored = _with_live_task(truth, task, registry, held)
        else:
            stored = StoredTask(truth)
        models = []
        for name, (files, options) in sets.items():
            held.callback(files.close)
            advisor = Advisor(files.path if len(sets) > 1 else None)
            models.append(StoredModel(name, Predictions(files, options, stored, contexts, advisor)))
            _note_how_read(name, models[-1].predictions)
        yield Evaluation(
            task=stored,
            models=models,
            contexts=contexts,
            seed=int(truth.suite.data.get("seed", 0)),
            metrics=metrics,
            kind="score",
            settings={"truth_sha256": combined(truth.digests)},
            registry=registry,
        )


def _by_id(sources: Sequence[tuple[Path, ReadOptions]]) -> dict[str, tuple[Path, ReadOptions]]:
    named: dict[str, tuple[Path, ReadOptions]] = {}
    for path, options in sources:
        name = options.id or (path.resolve().name if path.is_dir() else path.stem)
        if name in named:
            raise UsageError(
                f"{named[name][0]} and {path} both have the id {name!r}; "
                f"rename one, as in {path},id=NAME"
            )
        named[name] = path, options
    return named


def _needs_live_task(files: FileSet, options: ReadOptions) -> bool:
    in_observations = options.state_groups == ("observation",)
    return "states" in files.arrays and ("scores" not in files.arrays or in_observations)


def _with_live_task(
    truth: Truth, given: str | Task | None, registry: Registry, held: contextlib.ExitStack
) -> StoredTask:
    """The stored task with the scorer of `given`, or else with the one that its suite names."""
    if given is not None:
        return StoredTask(truth, held.enter_context(contextlib.closing(LiveTask(given, registry))))
    plain = StoredTask(truth)
    if "scorer" in truth.suite.data:
        try:
            live = LiveTask.named_in_suite(truth.suite.data["scorer"], registry)
            return StoredTask(truth, held.enter_context(contextlib.closing(live)))
        except WAMProbeError as error:
            _note(
                f"the scorer that {truth.suite.file} names is not used: {error}. Only a model's "
                "own scores are ranked, unless you name the task with --task"
            )
    return plain


def _note_how_read(name: str, predictions: Predictions) -> None:
    _note(*predictions.notes)
    if predictions.is_lossy:
        _note(f"the frames of {name} or of the truth went through lossy compression")
    if predictions.by_position:
        _note(
            f"{name} has no context_ids, so its rows are taken in the truth's order; "
            "another order or suite may go unnoticed"
        )
    if predictions.order is not None:
        _note(f"the branches of {name} are put in the truth's order, by their names or actions")
    if not predictions.options.pixel_range:
        _note_range(name, predictions.pixel_range)


def _note_range(owner: str, inferred: Sequence[float] | None) -> None:
    if inferred:
        _note(f"the pixel range of {owner} is taken to be {inferred[0]:g}..{inferred[1]:g}")


def _note(*texts: str) -> None:
    for text in texts:
        lines = "\n".join(map(printable, text.split("\n")))
        print(f"Note: {lines}.", file=sys.stderr)
