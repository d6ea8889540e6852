"""From paths to an evaluation of stored predictions against stored truth."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import Evaluation, RunOptions, printable, run_evaluation
from wamprobe_core import Metric, Registry, Task, UsageError, WAMProbeError
from wamprobe_core.plugin import digest

from ._disk import kept_open
from ._opening import open_sets
from ._options import PREDICTION_OPTIONS, TRUTH_OPTIONS, ReadOptions, Source, parse_source
from ._predictions import Predictions
from ._scorer import ScoringTask, named_scorer
from ._sets import FileSet
from ._stored_model import StoredModel
from ._stored_task import StoredTask
from ._truth import Truth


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
    given = parse_source(suite, {}, TRUTH_OPTIONS)
    sources = [parse_source(each, read_options, PREDICTION_OPTIONS) for each in predictions]
    with contextlib.ExitStack() as held:
        held.callback(kept_open.cache_clear)
        truth, sets = open_sets(given, sources, steps)
        _note(*truth.notes)
        contexts = len(truth.ids) if contexts is None else contexts
        if not 1 <= contexts <= len(truth.ids):
            raise UsageError(f"--contexts must be 1 to {len(truth.ids)} for {given.path}")
        needs_live = any(_needs_live_task(options, samples[0]) for options, samples in sets.items())
        stored = _with_live_task(truth, task, registry) if needs_live else StoredTask(truth)
        held.callback(stored.close)
        models = []
        for options, files in sets.items():
            samples = []
            for each in files:  # The first sample's pixel range holds for the others.
                samples.append(Predictions(each, options, stored, contexts, len(sets) > 1))
                options = attrs.evolve(options, pixel_range=samples[0].pixel_range)
            _note(*dict.fromkeys(note for each in samples for note in each.notes()))
            models.append(StoredModel(samples))
        yield Evaluation(
            task=stored,
            models=models,
            contexts=contexts,
            seed=int(truth.suite.data.get("seed", 0)),
            metrics=metrics,
            samples=max((options.samples for options in sources), default=1),
            kind="score",
            settings={"truth_sha256": digest([truth.digests])},
            registry=registry,
        )


def _needs_live_task(options: ReadOptions, files: FileSet) -> bool:
    in_observations = options.state_groups == ("observation",)
    return "states" in files.arrays and ("scores" not in files.arrays or in_observations)


def _with_live_task(truth: Truth, given: str | Task | None, registry: Registry) -> StoredTask:
    """The stored task with the scorer of `given`, or else with the one that its suite names."""
    if given is not None:
        return ScoringTask(truth, given, registry)
    plain = StoredTask(truth)
    if "scorer" in truth.suite.data:
        try:
            return ScoringTask(truth, named_scorer(truth.suite.data["scorer"], registry), registry)
        except WAMProbeError as error:
            _note(
                f"the scorer that {truth.suite.file} names is not used: {error}. Only a model's "
                "own scores are ranked, unless you name the task with --task"
            )
    return plain


def _note(*texts: str) -> None:
    for text in texts:
        print(f"Note: {printable(text)}.", file=sys.stderr)
