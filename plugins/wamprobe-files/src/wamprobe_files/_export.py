"""Writes a task's inputs and true futures, a chunk at a time."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe import load_task
from wamprobe.plugin import (
    DiskCache,
    check_restore,
    count_contexts,
    largest_chunk,
    numbered_folders,
    progress_bar,
    scrub,
)
from wamprobe_core import (
    Array,
    Chunk,
    ModelCapabilities,
    RecordedTask,
    Registry,
    Task,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import Noisy, Segmenting, check_limit, slug, suggest

from ._destination import claimed, write_suite
from ._keys import BORROWED_KEYS
from ._scorer import describe_scorer
from ._stored_task import redraw_seeds
from ._suite import INPUTS, SCHEMA_VERSION, SUITE, TRUTH

_LARGEST_CHUNK = 256
_FUTURE_FIELDS = ("states", "observations", "returns", "success", "latents", "terminated")


def export(
    task: str | Task,
    output: str | Path | None = None,
    contexts: int | None = None,
    seed: int = 0,
    *,
    frames: bool = True,
    cameras: str | Sequence[str] = (),
    frame_size: int | tuple[int, int] | None = None,
    history: int = 1,
    history_stride: int = 1,
    goal_frames: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    registry: Registry | None = None,
) -> Path:
    """Write a suite to `output`, by default a new folder in `runs/`, and return its path.

    Frames are those of the task's main camera, unless `cameras` are named or `frames` is False.
    The `history` frames of a context lie `history_stride` actions apart.
    """
    if contexts is not None:
        check_limit("contexts", contexts)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    wanted = ModelCapabilities(
        "export",
        cameras=cameras,
        frame_size=frame_size,
        history=history,
        history_stride=history_stride,
    )
    with contextlib.ExitStack() as held:
        live = load_task(task, registry)
        if live is not task:
            held.callback(live.close)
        live.reserve(contexts)
        views = _views(live.spec, wanted, frames, goal_frames)
        if check_data := getattr(live, "check_data", None):
            check_data([view.camera for view in views])
        contexts = count_contexts(live.spec, contexts)
        size = min(largest_chunk(live.spec, views), _LARGEST_CHUNK)
        path = Path(output) if output is not None else _new_folder(live, seed)
        held.enter_context(claimed(path, overwrite))
        check_restore(live, seed)
        bar = held.enter_context(progress_bar(live.spec.name, contexts, progress))

        def simulate(start: int) -> dict[str, Array]:
            chunk = Chunk.make(live, seed, range(contexts)[start:][:size], views, DiskCache())
            arrays = _arrays(chunk, wanted, goal_frames)
            chunk.forget()
            bar.update(len(chunk))
            return arrays

        suite = _description(task, live, contexts, int(seed), views)
        write_suite(path, map(simulate, range(0, contexts, size)), suite)
    return path


def _views(
    spec: TaskSpec, wanted: ModelCapabilities, frames: bool, goal_frames: bool
) -> list[View]:
    if (span := wanted.history_steps) > spec.max_history:
        raise UsageError(f"{spec.name} keeps a history of {spec.max_history}, not {span}")
    if goal_frames and "goal_frames" not in spec.provides:
        raise UsageError(f"{spec.name} cannot draw its goal")
    if not frames or not spec.cameras:
        if wanted.cameras or wanted.frame_size or goal_frames:
            cause = f"{spec.name} has no cameras" if frames else "frames are turned off"
            raise UsageError(f"cameras, a frame size and goal frames need frames, and {cause}")
        return []
    cameras = list(dict.fromkeys(wanted.cameras or list(spec.cameras)[:1]))
    for camera in cameras:
        if camera not in spec.cameras:
            raise UsageError(
                f"{spec.name} has no camera {camera!r}; {suggest(camera, spec.cameras)}"
            )
        if camera != cameras[0] and re.search(r'[/\\:*?"<>|]', camera):
            raise UsageError(f"the camera {camera!r} cannot be part of a file name; name it first")
    return [View(camera, wanted.frame_size or spec.cameras[camera]) for camera in cameras]


def _new_folder(task: Task, seed: int) -> Path:
    stem = Path("runs", f"{slug(task.spec.name)}-suite-{task.fingerprint(seed)[:8]}")
    return next(path for path in numbered_folders(stem, False) if not (path / SUITE).exists())


def _arrays(chunk: Chunk, wanted: ModelCapabilities, goal_frames: bool) -> dict[str, Array]:
    """The chunk's rows of each file. The inputs are what a live model's `Batch` holds."""
    task, query, contexts = chunk.task, chunk.query(), chunk.contexts
    both = {
        "context_ids": chunk.ids,
        "action_names": query.names,
        "actions": query.actions,
        **(task.origins(chunk.indices) if isinstance(task, RecordedTask) else {}),
    }
    inputs: dict[str, Any] = {
        **both,
        **_fields(contexts, "instructions", "observation", "proprio", "state"),
        **_fields(query, "seeds", "goal"),
        "horizon": task.spec.horizon,
    }
    truth: dict[str, Any] = {
        **both,
        **_fields(chunk.truth, *_FUTURE_FIELDS),
        **_fields(contexts, "goal", "elapsed"),
        "noop": chunk.candidates.noop,
        "initial_state": contexts.state if "initial_state" in task.spec.provides else None,
    }
    if "borrowed" in task.spec.provides:
        truth |= zip(BORROWED_KEYS, attrs.astuple(chunk.borrowed, recurse=False), strict=True)
        inputs["action_names"] = np.hstack([query.names, chunk.borrowed.names])
        inputs["actions"] = np.hstack([query.actions, chunk.borrowed.actions])
    if "noise" in task.spec.provides:
        redraw = task.using(Noisy).redrawn
        draws = [redraw(contexts, query.actions, seeds).states for seeds in redraw_seeds(contexts)]
        truth["redrawn_states"] = np.stack(draws, axis=1)
    if wanted.history > 1:
        observations, inputs["past_actions"] = chunk.past(wanted.history_steps - 1)
        inputs["past_observations"] = observations[:, :: wanted.history_spacing]
    for number, view in enumerate(chunk.views):
        suffix = f".{view.camera}" if number else ""
        history = chunk.history_frames(view, wanted.history, wanted.history_spacing)
        inputs[f"frames{suffix}"], truth[f"initial_frame{suffix}"] = history, history[:, -1]
        truth[f"frames{suffix}"] = chunk.truth.frames[view]
        if goal_frames:
            inputs[f"goal_frames{suffix}"] = chunk.goal_frames(view, query.goal)
        if task.spec.segments and len(chunk.views) == 1:
            truth["segments"] = task.using(Segmenting).segment(contexts, view)
    files = {f"{INPUTS}/{key}.npy": values for key, values in inputs.items()}
    files |= {f"{TRUTH}/{key}.npy": values for key, values in truth.items() if np.size(values)}
    return {name: np.asarray(values) for name, values in files.items() if values is not None}


def _fields(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _description(
    given: str | Task, task: Task, contexts: int, seed: int, views: Sequence[View]
) -> dict[str, Any]:
    spec = attrs.asdict(task.spec)
    specs = [given] if isinstance(given, str) else []
    return {
        "schema_version": SCHEMA_VERSION,
        "task": spec.pop("name"),
        "options": scrub(spec.pop("options"), specs),
        "seed": seed,
        "contexts": contexts,
        "fingerprint": task.fingerprint(seed),
        "state_groups": spec.pop("state_groups"),
        "cameras": [view.camera for view in views],
        # A recording may be absent where its suite is scored, so it cannot supply the scorer.
        **({} if task.spec.recorded else {"scorer": describe_scorer(given, task.spec)}),
        "spec": {**spec, "versions": scrub(spec["versions"], specs)},
    }
