"""From paths to an evaluation of stored predictions against stored truth."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import Evaluation, RunOptions, printable, run_evaluation
from wamprobe_core import Metric, Registry, Task, UsageError, WAMProbeError
from wamprobe_core.plugin import digest

from ._options import PREDICTION_OPTIONS, TRUTH_OPTIONS, ReadOptions, parse_source
from ._predictions import Predictions
from ._recordings import shared_options
from ._samples import open_samples
from ._scorer import LiveTask
from ._sets import Expected, FileSet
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
    command's options do: `samples`, `stride`, `every`, `drop_first`, `state_groups`,
    `pixel_range`, `layout`, `fit`, `tile` and `border`. `output`, `overwrite`, `continue_`,
    `workers` and `progress` are as in `wamprobe.evaluate`.
    """
    options = RunOptions.take(settings, "wamprobe_files.score")
    settings |= {"contexts": contexts, "steps": steps, "task": task, "metrics": metrics}
    sources = [predictions] if isinstance(predictions, str | os.PathLike) else predictions
    with stored_evaluation(suite, sources, registry or Registry(), **settings) as evaluation:
        return run_evaluation(evaluation, options)


@contextlib.contextmanager
def stored_evaluation(
    suite: Source,
    predictions: Sequence[Source],
    registry: Registry,
    contexts: int | None = None,
    steps: int | None = None,
    task: str | Task | None = None,
    metrics: Any = None,
    **read_options: Any,
) -> Iterator[Evaluation]:
    """Check the files, and keep them open for as long as the evaluation is used."""
    path, truth_options = parse_source(suite, {}, TRUTH_OPTIONS)
    sources = _by_id([parse_source(each, read_options, PREDICTION_OPTIONS) for each in predictions])
    suites = [source for source, _ in sources.values() if (source / SUITE).exists()]
    if suites and not (path / SUITE).exists():
        raise UsageError(f"{suites[0]} is a suite, so name it first, and the predictions after it")
    counts = {options.samples for _, options in sources.values()}
    if len(counts - {1}) > 1:
        raise UsageError("models that are scored together must have one number of samples, or 1")
    with contextlib.ExitStack() as held:
        truth, sets = _opened(path, truth_options, sources, steps, held)
        _note(*truth.notes)
        contexts = len(truth.ids) if contexts is None else contexts
        if not 1 <= contexts <= len(truth.ids):
            raise UsageError(f"--contexts must be 1 to {len(truth.ids)} for {path}")
        if any(_needs_live_task(samples[0], options) for samples, options in sets.values()):
            stored = _with_live_task(truth, task, registry, held)
        else:
            stored = StoredTask(truth)
        models = []
        for name, ((first, *others), options) in sets.items():
            source = sources[name][0]
            hint_path = source if len(sets) > 1 else None
            samples = [Predictions(first, options, stored, contexts, hint_path)]
            alike = attrs.evolve(options, pixel_range=samples[0].pixel_range)
            samples += [Predictions(each, alike, stored, contexts, hint_path) for each in others]
            _note(*dict.fromkeys(note for each in samples for note in each.notes_on(name)))
            models.append(StoredModel(name, samples, source.resolve().name))
        yield Evaluation(
            task=stored,
            models=models,
            contexts=contexts,
            seed=int(truth.suite.data.get("seed", 0)),
            metrics=metrics,
            samples=max(counts, default=1),
            kind="score",
            settings={"truth_sha256": digest([truth.files.digests])},
            registry=registry,
        )


def _opened(
    path: Path,
    options: ReadOptions,
    sources: Mapping[str, tuple[Path, ReadOptions]],
    steps: int | None,
    held: contextlib.ExitStack,
) -> tuple[Truth, dict[str, tuple[list[FileSet], ReadOptions]]]:
    """The truth, and the files of each model's samples with their options. `held` closes them."""
    suite = find_suite(path)
    files = FileSet(suite.truth, suite.keys, Expected(branches=options.branches))
    truth = Truth(suite, held.enter_context(contextlib.closing(files)), options, steps)
    sets = {
        name: (open_samples(source, own.samples, truth), own)
        for name, (source, own) in sources.items()
    }
    for each in (each for samples, _ in sets.values() for each in samples):
        held.callback(each.close)
    if shared := shared_options(truth, [(samples[0], own) for samples, own in sets.values()]):
        truth = Truth(suite, files, attrs.evolve(options, **shared), steps)
        sets = {name: (each, attrs.evolve(own, **shared)) for name, (each, own) in sets.items()}
    if dropped := shared.get("drop_first"):
        _note(
            f"frame {dropped} of the true and the predicted clips is taken as the start, and the "
            "rest is scored; add ,drop_first=false to the truth's path if it has no given frame"
        )
    return truth, sets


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


def _note(*texts: str) -> None:
    for text in texts:
        print(f"Note: {printable(text)}.", file=sys.stderr)
