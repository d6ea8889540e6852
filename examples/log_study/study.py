"""Each model's gain on logs beside its gain on true branches."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

import wamprobe
from wamprobe import Chunk, Estimate, Task
from wamprobe_tasks_logs import LogTask

from .bodies import BODIES
from .models import FAULTS, Fitted, Simulated
from .recording import record, write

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


def study(name: str, episodes: int, filmed: int, seed: int) -> Iterator[Row]:
    """The simulator models run on the first `filmed` episodes, as they are slow."""
    task = BODIES[name]() if name in BODIES else wamprobe.load_task(name)
    task.cache_frames = False  # No clip is asked for twice.
    spec = task.spec
    training, logs = record(task, _TRAINING_EPISODES, seed + 1), record(task, episodes, seed + 2)
    with tempfile.TemporaryDirectory() as scratch:
        write(task, logs, folder := Path(scratch, name), filmed if spec.cameras else 0)
        told = {
            "groups": spec.state_groups,
            "actions": "absolute" if name == "pusht" else "relative",
        }

        def row(output: str, label: str, true: float, model: Any, count: int) -> Row:
            key = "motion_borrowed_effect_gain" if output == "video" else "borrowed_effect_gain"
            log = LogTask(folder, spec.horizon, episodes=f"0-{count - 1}", borrowed=1, **told)
            log.reserve(2 * count)
            run = wamprobe.evaluate(model, log, log.spec.context_count, metrics=_alone(key))
            return Row(name, output, label, true, run.metric(key))

        fitted = {f"linear, {label}": Fitted(task, training, 0, f) for label, f in FAULTS.items()}
        fitted["random features"] = Fitted(task, training, 200, FAULTS["right"])
        for label, model in fitted.items():
            yield row("states", label, _true_gain(model, task, seed), model, episodes)

        starts = [*logs.starts, Chunk.make(task, seed, range(_CONTEXTS)).contexts]
        faults = {label: FAULTS[label] for label in ("right", "0.6 of each action", "reversed")}
        for label, fault in {**faults, "guesses the expert": None}.items() if filmed else ():
            true = _true_gain(Simulated(task, starts, fault, False), task, seed)
            for output in ("states", "video") if spec.cameras else ("states",):
                model = Simulated(task, starts, fault, output == "video")
                yield row(output, f"simulator, {label}", true, model, filmed)
    task.close()


def _true_gain(model: Any, task: Task, seed: int) -> float:
    run = wamprobe.evaluate(model, task, _CONTEXTS, seed, metrics=_alone("effect_gain"))
    return run.metric("effect_gain" + "/effector" * (len(task.spec.position_groups) > 1)).value


def _alone(name: str) -> Any:
    return wamprobe.Registry().create("metrics", name)
