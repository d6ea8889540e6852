"""Conformance of a task."""

import contextlib
import functools
import multiprocessing
import pickle
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Chunk, Futures, Registry, Task, View
from wamprobe_core.plugin import CheckError, Observing, Stepping, SuccessTest, before_end, blame

from .._compare.orders import broken_orders
from .._engine.metric_set import load_metric_set
from .._engine.restore_check import check_restore, require_same
from .._engine.run import evaluate
from .._models.loading import load_task
from ._conformance import Check


@attrs.frozen
class _TaskUnderTest:
    source: str | Task
    name: str | None
    registry: Registry
    seed: int
    given_contexts: int | None

    @functools.cached_property
    def task(self) -> Task:
        return load_task(self.source, self.registry)

    @property
    def slow(self) -> bool:
        return self.task.spec.chunk_size < 8

    @functools.cached_property
    def chunk(self) -> Chunk:
        count = self.given_contexts or (3 if self.slow else 8)
        count = min(count, self.task.spec.context_count or count)
        return Chunk.make(self.task, self.seed, range(count))


def task_checks(
    task: str | Task,
    *,
    name: str | None = None,
    contexts: int | None = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> list[Check]:
    """The checks for a task. Nothing is loaded before one is called.

    A fresh process builds the task from `name`, if one is given beside a loaded task.
    """
    subject = _TaskUnderTest(task, name, registry or Registry(), seed, contexts)
    checks: dict[str, Callable[[_TaskUnderTest], str | None]] = {
        "contexts-repeat": _contexts_repeat,
        "candidates-are-legal": _candidates_are_legal,
        "restore-matches-uninterrupted-run": _restore_matches_uninterrupted,
        "restore-matches-fresh-process": _restore_matches_fresh_process,
        "advance-matches-rollout": _advance_matches_rollout,
        "states-tell-success-and-observations": _states_match_simulator,
        "frames-fit-and-change-nothing": _frames_fit,
        "reference-models-keep-their-order": _reference_order,
    }
    if hasattr(task, "check_data"):
        checks = {"data-agrees-with-itself": _data_agrees, **checks}

    def run(name: str) -> str | None:
        with blame(f"task {subject.task.spec.name!r}"):
            return checks[name](subject)

    return [Check(name, functools.partial(run, name)) for name in checks]


def _data_agrees(subject: _TaskUnderTest) -> None:
    task: Any = subject.task
    if faults := task.check_data(list(task.spec.cameras)):
        raise CheckError(" ".join(faults))


def _contexts_repeat(subject: _TaskUnderTest) -> None:
    chunk = subject.chunk
    alone = Chunk.make(subject.task, subject.seed, range(len(chunk) - 1, len(chunk)))
    for field in ("state", "observation", "goal"):
        if not np.allclose(
            getattr(alone.contexts, field)[0], getattr(chunk.contexts, field)[-1], 1e-12, 0
        ):
            raise CheckError(
                f"a context's {field} depends on the contexts made before it. Draw every random "
                "number from the context's own seed, and reset all state"
            )
    if not np.allclose(alone.candidates.actions[0], chunk.candidates.actions[-1], 1e-12, 0):
        raise CheckError("a context's candidates differ when asked again; draw them from `seeds`")
    scenes = np.hstack([chunk.contexts.state, chunk.contexts.observation, chunk.contexts.goal])
    if len(chunk) > 1 and scenes.size and (scenes == scenes[0]).all():
        raise CheckError("all contexts are the same scene, so intervals would mean nothing")


def _candidates_are_legal(subject: _TaskUnderTest) -> None:
    spec, chunk = subject.task.spec, subject.chunk
    actions = chunk.candidates.actions
    expected = (len(chunk), spec.branches, spec.horizon, spec.action_size)
    if actions.shape != expected:
        raise CheckError(f"the candidates have the shape {actions.shape}; the spec says {expected}")
    slack = 1e-6 * np.abs(actions).max()
    if not ((actions + slack >= spec.action_low) & (actions - slack <= spec.action_high)).all():
        raise CheckError("a candidate leaves the action range that the spec declares")
    if spec.branches > 1 and (actions == actions[:, :1]).all():
        raise CheckError("all candidates of a context are the same actions")
    if ("noop" in spec.provides) != (chunk.candidates.noop is not None):
        raise CheckError("mark the no-op in `Candidates` exactly if the spec provides 'noop'")
    if chunk.truth.states.shape != (*expected[:3], spec.state_size):
        raise CheckError(
            f"true states have the shape {chunk.truth.states.shape}; the spec's horizon and "
            f"groups say {(*expected[:3], spec.state_size)}"
        )


def _restore_matches_uninterrupted(subject: _TaskUnderTest) -> str | None:
    if "simulator" not in subject.task.spec.provides:
        return "the task does not provide 'simulator'"
    check_restore(subject.task, subject.seed, len(subject.chunk))
    return None


def _truth_backwards(source: str | Task, registry: Registry, seed: int, contexts: int) -> Futures:
    """Run the branches in reverse order, which exposes state that leaks from one to the next."""
    with contextlib.closing(load_task(source, registry)) as task:
        chunk = Chunk.make(task, seed, range(contexts))
        return task.rollout(chunk.contexts, chunk.candidates.actions[:, ::-1])


def _restore_matches_fresh_process(subject: _TaskUnderTest) -> str | None:
    chunk = subject.chunk
    recipe = (subject.name or subject.source, subject.registry, subject.seed, len(chunk))
    try:
        pickle.loads(pickle.dumps(recipe))
    except Exception:
        return "the task object does not pickle; name it as file.py:attr"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        fresh = process.submit(_truth_backwards, *recipe).result()
    require_same(chunk, chunk.futures(chunk.candidates.actions[:, ::-1]), fresh, "a fresh process")
    return None


def _advance_matches_rollout(subject: _TaskUnderTest) -> str | None:
    task, chunk = subject.task, subject.chunk
    if not (task.spec.control or "simulator" in task.spec.provides) or task.spec.horizon < 2:
        return "the task is not set up for closed-loop control"
    half = task.spec.horizon // 2
    actions = chunk.candidates.actions[:, :1]
    rest = task.rollout(
        task.using(Stepping).advance(chunk.contexts, actions[:, 0, :half]), actions[:, :, half:]
    )
    states, ended = chunk.truth.states[:, :1, half:], chunk.truth.terminated
    if ended is not None:  # What follows the end of an episode does not count.
        states = np.where(before_end(ended)[:, :1, half:, None], states, rest.states)
    whole = Futures(states=states)
    require_same(chunk, whole, rest, "the same actions with a stop half-way")
    return None


def _states_match_simulator(subject: _TaskUnderTest) -> str | None:
    task, contexts, truth = subject.task, subject.chunk.contexts, subject.chunk.truth
    if not (task.defines("succeeds") or task.defines("observe")):
        return "the task has neither succeeds() nor observe()"
    if task.defines("succeeds") and not np.array_equal(
        task.using(SuccessTest).succeeds(truth.states, contexts.goal), np.asarray(truth.success)
    ):
        raise CheckError("succeeds() on the true states differs from the simulator's own success")
    if task.defines("observe"):
        true = (contexts.observation, contexts.proprio)
        for ours, theirs in zip(task.using(Observing).observe(contexts.state), true, strict=True):
            known = ~np.isnan(ours)
            if ours.shape != theirs.shape or not np.allclose(ours[known], theirs[known], atol=1e-6):
                raise CheckError("observe() on a context's state differs from what it observes")
    return None


def _frames_fit(subject: _TaskUnderTest) -> str | None:
    task = subject.task
    if not task.spec.cameras:
        return "the task has no cameras"
    chunk = Chunk.make(task, subject.seed, range(1))
    actions = chunk.candidates.actions[:, :2]
    views = [View(camera, (48, 64)) for camera in task.spec.cameras]
    rendered = task.rollout(chunk.contexts, actions, views)
    for view in views:
        clips = {
            "rollout": (rendered.frames[view], actions.shape[:3]),
            "history_frames": (chunk.history_frames(view, 2), (1, 2)),
        }
        for method, (clip, leading) in clips.items():
            if clip.dtype != np.uint8 or clip.shape != (*leading, *view.size, 3):
                raise CheckError(
                    f"{method} gave {clip.dtype} {clip.shape} for the camera {view.camera!r}; "
                    f"expected uint8 {(*leading, *view.size, 3)}, at the view's size"
                )
    require_same(chunk, chunk.futures(actions), rendered, "the same run with rendering")
    return None


def _reference_order(subject: _TaskUnderTest) -> str | None:
    if subject.task.spec.branches == 1:
        return "the task has one future per context, on which the reference models tie"
    registry = subject.registry
    metrics = [
        metric
        for metric in load_metric_set((), registry).metrics.values()
        if metric.card.reference_order and not metric.is_probe
        if {"states", "ranking"} & set(metric.card.requires)
    ]
    models = registry.references()
    if not (models and metrics and subject.task.spec.position_groups):
        return "it needs position groups, the reference models and a metric pack"
    contexts = 8 if subject.slow else 32
    record = evaluate(
        models, subject.task, contexts, subject.seed, metrics=metrics, registry=registry
    )
    if broken := broken_orders(record):
        raise CheckError(
            "the task cannot tell good models from broken ones. Do its branches differ in state "
            f"and in return, and is `typical_motion` right? {'; '.join(broken)}"
        )
    return None
