"""From paths to an evaluation of stored predictions against stored truth."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wamprobe import Metric, Registry, RunRecord, Task, UsageError, WAMProbeError
from wamprobe.plugin import Evaluation, RunOptions, printable, run_evaluation

from ._reading import TRUTH_OPTIONS, parse_source
from ._scorer import LiveTask
from ._sets import combined
from ._stored_model import StoredModel
from ._stored_task import StoredTask
from ._suite import find_suite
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
    **reading: Any,
) -> RunRecord:
    """Probe models from their saved predictions. Files are written only with `output`.

    `suite` is an exported folder or a truth set. `task` supplies the scorer where the suite's own
    task is not installed by name. Further keywords say how to read the predictions, as the
    command's options do: `stride`, `every`, `drop_first`, `state_groups`, `pixel_range`, `layout`
    and `fit`. `output`, `overwrite`, `workers` and `progress` are as in `wamprobe.evaluate`.
    """
    options = RunOptions.take(reading, "wamprobe_files.score")
    with stored_evaluation(
        suite,
        [predictions] if isinstance(predictions, str | os.PathLike) else predictions,
        reading,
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
    reading: Mapping[str, Any],
    *,
    contexts: int | None,
    steps: int | None,
    task: str | Task | None,
    metrics: Any,
    registry: Registry,
) -> Iterator[Evaluation]:
    """Check the files, and keep them open for as long as the evaluation is used."""
    path, truth_reading = parse_source(suite, {}, TRUTH_OPTIONS)
    sources = [parse_source(source, reading) for source in predictions]
    with contextlib.ExitStack() as held:
        truth = Truth(find_suite(path), truth_reading, steps)
        held.callback(truth.files.close)
        contexts = len(truth.ids) if contexts is None else contexts
        if not 1 <= contexts <= len(truth.ids):
            raise UsageError(f"--contexts must be 1 to {len(truth.ids)} for {path}")
        models = [StoredModel(*source, contexts, trim=steps is not None) for source in sources]
        _check_ids(models)
        stored = StoredTask(truth)
        if any(model.needs_live_task for model in models):
            _attach_live_task(stored, task, registry, held)
        for model in models:
            held.callback(model.files.close)
            model.check(truth, stored.spec)
            _note_reading(model)
        if not truth_reading.pixel_range:
            _note_range("the truth", truth.pixel_range)
        for files in (truth.files, *(model.files for model in models)):
            if files.ignored:
                _note(f"not read from {files.path}: {', '.join(files.ignored)}")
        if latents := truth.arrays.get("latents"):
            stored.budget(latents.row_bytes * truth.latent_stride)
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


def _check_ids(models: Sequence[StoredModel]) -> None:
    paths: dict[str, Path] = {}
    for model in models:
        if model.id in paths:
            raise UsageError(
                f"{paths[model.id]} and {model.files.path} both have the id {model.id!r}; "
                f"rename one, as in {model.files.path},id=NAME"
            )
        paths[model.id] = model.files.path


def _attach_live_task(
    stored: StoredTask, given: str | Task | None, registry: Registry, held: contextlib.ExitStack
) -> None:
    suite = stored.truth.suite
    if given is not None:
        stored.use_scorer(held.enter_context(contextlib.closing(LiveTask(given, registry))))
    elif "scorer" in suite.data:
        try:
            live = LiveTask.named_in_suite(suite.data["scorer"], registry)
            stored.use_scorer(held.enter_context(contextlib.closing(live)))
        except WAMProbeError as error:
            _note(
                f"the scorer that {suite.file} names is not used: {error}. Only a model's own "
                "scores are ranked, unless you name the task with --task"
            )


def _note_reading(model: StoredModel) -> None:
    provenance = model.provenance
    if provenance["lossy"]:
        _note(f"the frames of {model.id} or of the truth went through lossy compression")
    if provenance["contexts_matched_by"] == "position":
        _note(
            f"{model.id} has no context_ids, so its rows are taken in the truth's order; "
            "another order or suite may go unnoticed"
        )
    if provenance["branches_reordered"]:
        _note(f"the branches of {model.id} are put in the truth's order, by their names or actions")
    if not model.reading.pixel_range:
        _note_range(model.id, provenance["read_with"].get("pixel_range"))


def _note_range(owner: str, inferred: Sequence[float] | None) -> None:
    if inferred:
        _note(f"the pixel range of {owner} is taken to be {inferred[0]:g}..{inferred[1]:g}")


def _note(text: str) -> None:
    print(f"Note: {printable(text)}.", file=sys.stderr)
