"""Conformance of an adapter."""

import functools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, Registry, Task, Trial, Values
from wamprobe_core.plugin import CheckError, Predictor, Query

from .._engine.metric_set import load_metric_set
from .._engine.plan import count_contexts
from .._engine.run import evaluate
from .._models.loaded import LoadedModel
from .._models.loading import load_model, load_task
from ._conformance import Check
from ._dot import FINAL_ERROR, DotTask

_CONTEXTS = 3
REPEAT_TOLERANCE = 1e-5
"""How far two answers to the same batch may differ, as a share of the largest output."""
BATCH_TOLERANCE = 1e-2
"""The extra tolerance for another batch shape, as a share of the spread between rows. In half
precision, a network's output changes this much with the shape."""

Answers = dict[str, Array]
"""Float arrays [N,...] by output name."""


@attrs.frozen
class _AdapterUnderTest:
    source: Any
    task_source: str | Task
    registry: Registry

    @functools.cached_property
    def task(self) -> Task:
        return load_task(self.task_source, self.registry)

    @functools.cached_property
    def loaded(self) -> LoadedModel:
        return load_model(self.source, self.registry)

    @functools.cached_property
    def model(self) -> Predictor:
        return self.loaded.predictor(self.task.spec)

    @functools.cached_property
    def query(self) -> Query:
        self.task.reserve(_CONTEXTS)
        contexts = range(count_contexts(self.task.spec, _CONTEXTS))
        return Chunk.make(self.task, 0, contexts, self.model.setup.views).query()

    @functools.cached_property
    def answers(self) -> Answers:
        return self.ask()

    def ask(self, **changes: Any) -> Answers:
        query: Query = attrs.evolve(self.query, **changes)
        arrays = self.model.ask(query).arrays()
        if "diverged" in arrays:
            raise CheckError(f"model {self.model.id!r} returned numbers that are not finite")
        return {
            n: np.nan_to_num(a.reshape(-1, *a.shape[2:]).astype(float)) for n, a in arrays.items()
        }


def adapter_checks(
    model: Any, task: str | Task | None = None, *, registry: Registry | None = None
) -> list[Check]:
    """The checks for an adapter or a model's name, on `task` or else on `DotTask`.

    Nothing is loaded before one is called, and closing the adapter is left to the caller.
    """
    subject = _AdapterUnderTest(model, task or DotTask(), registry or Registry())
    checks = {
        "smoke-run-returns-what-is-declared": _smoke_run,
        "actions-reach-the-model": _actions_arrive,
        "one-seed-repeats": _seed_repeats,
        "rows-keep-their-identity": _rows_are_independent,
    }
    return [Check(name, functools.partial(check, subject)) for name, check in checks.items()]


def _differing(first: Answers, second: Answers, batch_changed: bool = False) -> str | None:
    """The first output that differs by more than rounding."""
    for name, ours in first.items():
        if ours.shape != second[name].shape:
            return name
        errors = np.abs(ours - second[name]).reshape(len(ours), -1)
        if name.startswith("frames"):
            errors = errors * (errors > 1)  # Rounding may tip a pixel to the next level.
        allowed = REPEAT_TOLERANCE * np.abs(ours).max()
        if batch_changed:
            allowed += BATCH_TOLERANCE * np.sqrt(ours.var(axis=0).mean())
        if np.sqrt((errors**2).mean(axis=1)).max() > allowed:
            return name
    return None


def _identical(first: Answers, second: Answers) -> bool:
    return all(np.array_equal(array, second[name]) for name, array in first.items())


_ANSWERED = Metric(
    attrs.evolve(FINAL_ERROR.card, name="answered", requires=(), reference_order=()),
    lambda trial: Values(np.ones(len(trial.chunk))),
)
"""A metric that applies to every model, so that the smoke run needs no plugin."""


def _smoke_run(subject: _AdapterUnderTest) -> str | None:
    model = subject.model
    subject.answers  # noqa: B018 (validated against the capabilities)
    if not model.setup.lacks(["latents"]):
        Trial(model, subject.query.chunk).true_latents  # noqa: B018 (so is the encoding)
    # The model is set up already, and closing it is left to the caller.
    adapter = attrs.evolve(subject.loaded, left_out=("setup", "close"))
    metrics = [_ANSWERED, *load_metric_set((), subject.registry).metrics.values()]
    options: dict[str, Any] = {"probe_contexts": 1, "registry": subject.registry}
    evaluate(adapter, subject.task, _CONTEXTS, metrics=metrics, **options)
    return None


def _actions_arrive(subject: _AdapterUnderTest) -> str | None:
    model, query = subject.model, subject.query
    if not model.capabilities.action_conditioned or model.capabilities.outputs == ("actions",):
        return "the model is not action-conditioned"
    if model.setup.sees_truth and model.setup.task.recorded:
        return "a reference model knows only the recorded futures"
    # A log has one branch, so there the contexts trade their actions.
    others = np.roll(query.actions, 1, axis=int(model.setup.task.branches > 1))
    if (others == query.actions).all():
        raise CheckError("the task gives every branch of a context the same actions")
    swapped = subject.ask(actions=others)
    if _identical(subject.answers, swapped) and not model.setup.sees_truth:
        raise CheckError(
            "other actions gave the very same answer, so batch.actions never reaches the network. "
            "Is it dropped, masked, or lost to a cache keyed by context or action name? "
            "If the model takes no actions, declare action_conditioned=False"
        )
    return None


def _seed_repeats(subject: _AdapterUnderTest) -> str | None:
    model = subject.model.capabilities
    if not model.deterministic_seed:
        return "the model declares deterministic_seed=False"
    if name := _differing(subject.answers, subject.ask()):
        raise CheckError(
            f"the same batch gave other {name}. Draw each row's noise from batch.seeds, switch "
            "dropout off and keep no state between calls; or declare deterministic_seed=False"
        )
    reseeded = subject.ask(seeds=subject.query.seeds ^ 1)
    if model.stochastic and _identical(subject.answers, reseeded):
        raise CheckError(
            "other seeds gave the very same answer, so the model ignores batch.seeds. "
            "If it does not sample, declare stochastic=False"
        )
    if not model.stochastic and (name := _differing(subject.answers, reseeded)):
        raise CheckError(f"other seeds gave other {name}; declare stochastic=True")
    return None


def _rows_are_independent(subject: _AdapterUnderTest) -> str | None:
    if _differing(subject.answers, subject.ask()):
        return "the model does not repeat its answer to the same batch"
    for how, rows, answers in _rearranged(subject):
        whole = {name: array.copy() for name, array in subject.answers.items()}
        for output, array in answers.items():
            whole[output][rows] = array
        if name := _differing(subject.answers, whole, batch_changed=True):
            raise CheckError(
                f"{how} changed a row's {name}. Row i must answer row i from that row alone: look "
                "for sorting or reshaping of rows, batch statistics (call eval()), or one noise "
                "stream for the whole batch in place of one per entry of batch.seeds"
            )
    return None


def _rearranged(subject: _AdapterUnderTest) -> Iterator[tuple[str, Array, Answers]]:
    """Other ways to ask the same rows: what was done, which rows, and the answers."""
    query = subject.query
    branches = len(next(iter(subject.answers.values()))) // _CONTEXTS
    grid = np.arange(_CONTEXTS * branches).reshape(_CONTEXTS, branches)
    shuffled = np.roll(np.arange(branches), 1)
    shuffled[:2] = shuffled[:2][::-1] if branches > 2 else shuffled[:2]
    ways = {
        "reordering the batch": (np.roll(np.arange(_CONTEXTS), 1), shuffled),
        "splitting the batch": (np.array([1]), np.arange(branches)[1:] if branches > 1 else [0]),
        "asking for a single row": (np.array([_CONTEXTS - 1]), np.array([branches - 1])),
    }
    for how, (contexts, order) in ways.items():
        chunk = query.chunk.select(contexts)
        answers = subject.ask(
            chunk=chunk,
            actions=query.actions[contexts][:, order],
            names=query.names[contexts][:, order],
            goal=query.goal[contexts],
            seeds=query.seeds[contexts],
        )
        yield how, grid[contexts][:, order].ravel(), answers
