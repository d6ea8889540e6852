"""Each model's gain on logs beside its gain on true branches, and how often intervals cover."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import wamprobe
from wamprobe import Chunk, Estimate, RunRecord, Task
from wamprobe.plugin import estimate
from wamprobe_tasks_logs import LogTask

from .models import FAULTS, Fitted, Simulated
from .recording import WINDOWS, record, write

SAMPLE = 10
DRAWS = 400
_TRAINING_EPISODES = 30
_CONTEXTS = 30


@attrs.frozen
class Row:
    task: str
    output: str
    model: str
    true: float
    """The effector's gain on the simulator's own branches."""
    borrowed: Estimate
    coverage: float
    """How often the interval from ten episodes holds the borrowed gain of all of them."""
    true_coverage: float
    """How often it holds the true gain."""


def study(name: str, episodes: int, filmed: int, seed: int) -> Iterator[Row]:
    task = wamprobe.load_task(name)
    task.cache_frames = False  # No clip is asked for twice.
    training, logs = record(task, _TRAINING_EPISODES, seed + 1), record(task, episodes, seed + 2)
    with tempfile.TemporaryDirectory() as scratch:
        write(task, logs, folder := Path(scratch, name), filmed)

        def log(count: int) -> LogTask:
            spec = task.spec
            chosen = {"episodes": f"0-{count - 1}", "borrowed": WINDOWS - 1}
            return LogTask(folder, spec.horizon, groups=spec.state_groups, **chosen)

        fitted = {f"linear, {label}": Fitted(task, training, 0, f) for label, f in FAULTS.items()}
        fitted["random features"] = Fitted(task, training, 200, FAULTS["right"])
        for label, model in fitted.items():
            yield _row(task, "states", label, _true_gain(model, task, seed), model, log(episodes))

        starts = [*logs.starts, Chunk.make(task, seed, range(_CONTEXTS)).contexts]
        faults = {label: FAULTS[label] for label in ("right", "0.6 of each action", "reversed")}
        for label, fault in {**faults, "guesses the expert": None}.items() if filmed else ():
            states, video = (Simulated(task, starts, fault, frames) for frames in (False, True))
            true = _true_gain(states, task, seed)
            yield _row(task, "states", f"simulator, {label}", true, states, log(filmed))
            yield _row(task, "video", f"simulator, {label}", true, video, log(filmed))
    task.close()


def _true_gain(model: Any, task: Task, seed: int) -> float:
    run = wamprobe.evaluate(model, task, _CONTEXTS, seed, metrics=_alone("effect_gain"))
    return run.metric("effect_gain/effector").value


def _row(task: Task, output: str, label: str, true: float, model: Any, log: LogTask) -> Row:
    key = "motion_borrowed_effect_gain" if output == "video" else "borrowed_effect_gain"
    log.reserve(10**6)
    run = wamprobe.evaluate(model, log, log.spec.context_count, metrics=_alone(key))
    borrowed = run.metric(key)
    low, high = _intervals(run, key).T
    covers = [((low - 1e-9 <= v) & (v <= high + 1e-9)).mean() for v in (borrowed.value, true)]
    return Row(task.spec.name, output, label, true, borrowed, *covers)


def _alone(name: str) -> Any:
    return wamprobe.Registry().create("metrics", name)


def _intervals(run: RunRecord, key: str) -> np.ndarray:
    """[DRAWS,2], each from ten episodes that are drawn from the run's with replacement."""
    (table,) = run.tables.values()
    values, weights, labels = table.values[key], table.weights[key], np.array(run.episodes)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels[~np.isnan(values)])]
    rng, intervals = np.random.default_rng(0), []
    for drawn in rng.integers(len(members), size=(DRAWS, SAMPLE)):
        rows = np.concatenate([members[episode] for episode in drawn])
        episodes = np.arange(SAMPLE).repeat([len(members[episode]) for episode in drawn])
        found = estimate(values[rows], weights[rows], bounded=False, episodes=episodes)
        intervals.append(found.ci)
    return np.array(intervals)
