"""Writes a task's inputs and true futures, a chunk at a time."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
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

from ._destination import Destination
from ._keys import BORROWED_KEYS
from ._scorer import describe_scorer
from ._stored_task import redraw_seeds
from ._suite import INPUTS, SCHEMA_VERSION, SUITE, TRUTH

_LARGEST_CHUNK = 256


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
        spec = live.spec
        contexts = count_contexts(spec, contexts)
        size = min(largest_chunk(spec, views), _LARGEST_CHUNK)
        path = Path(output) if output is not None else _new_folder(live, seed)
        destination = Destination(path, contexts)
        held.enter_context(destination.claimed(overwrite))
        check_restore(live, seed)
        with progress_bar(spec.name, contexts, progress) as bar:
            for start in range(0, contexts, size):
                span = range(start, min(start + size, contexts))
                chunk = Chunk.make(live, seed, span, views, DiskCache())
                arrays = itertools.chain(
                    ((f"{INPUTS}/{key}", a) for key, a in _inputs(chunk, wanted, goal_frames)),
                    ((f"{TRUTH}/{key}", a) for key, a in _truth(chunk, wanted)),
                )
                destination.append({name: np.asarray(a) for name, a in arrays if a is not None})
                chunk.forget()
                bar.update(len(chunk))
        destination.finish(_description(task, live, contexts, int(seed), views))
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


def _suffixes(chunk: Chunk) -> Iterator[tuple[View, str]]:
    return ((view, f".{view.camera}" if n else "") for n, view in enumerate(chunk.views))


def _inputs(
    chunk: Chunk, wanted: ModelCapabilities, goal_frames: bool
) -> Iterator[tuple[str, Any]]:
    """What a live model's `Batch` holds, with one row per context."""
    query, contexts = chunk.query(), chunk.contexts
    asked: list[Any] = (
        [query, chunk.borrowed] if "borrowed" in chunk.task.spec.provides else [query]
    )
    yield from {
        "context_ids": chunk.ids,
        **_origins(chunk),
        "action_names": np.hstack([each.names for each in asked]),
        "actions": np.hstack([each.actions for each in asked]),
        "horizon": chunk.task.spec.horizon,
        "seeds": query.seeds,
        "goal": query.goal,
        "instructions": contexts.instructions,
        "observation": contexts.observation,
        "proprio": contexts.proprio,
        "state": contexts.state,
    }.items()
    if wanted.history > 1:
        observations, actions = chunk.past(wanted.history_steps - 1)
        yield "past_observations", observations[:, :: wanted.history_spacing]
        yield "past_actions", actions
    for view, suffix in _suffixes(chunk):
        yield f"frames{suffix}", chunk.history_frames(view, wanted.history, wanted.history_spacing)
        if goal_frames:
            yield f"goal_frames{suffix}", chunk.goal_frames(view, query.goal)


def _truth(chunk: Chunk, wanted: ModelCapabilities) -> Iterator[tuple[str, Any]]:
    query, truth, contexts = chunk.query(), chunk.truth, chunk.contexts
    has_start = "initial_state" in chunk.task.spec.provides
    arrays: dict[str, Array | None] = {
        "context_ids": np.array(chunk.ids),
        "action_names": query.names,
        "actions": query.actions,
        "noop": chunk.candidates.noop,
        "goal": contexts.goal,
        "initial_state": contexts.state if has_start else None,
        "states": truth.states,
        "observations": truth.observations,
        "returns": truth.returns,
        "success": truth.success,
        "latents": truth.latents,
        "terminated": truth.terminated,
        "elapsed": contexts.elapsed,
        **_origins(chunk),
    }
    if "borrowed" in chunk.task.spec.provides:
        fields = attrs.asdict(chunk.borrowed, recurse=False)
        arrays |= {key: fields.get(key.removeprefix("borrowed_")) for key in BORROWED_KEYS}
    if "noise" in chunk.task.spec.provides:
        redraw = chunk.task.using(Noisy).redrawn
        draws = [redraw(contexts, query.actions, seeds).states for seeds in redraw_seeds(contexts)]
        arrays["redrawn_states"] = np.stack(draws, axis=1)
    yield from ((key, array) for key, array in arrays.items() if array is not None and array.size)
    for view, suffix in _suffixes(chunk):
        history = chunk.history_frames(view, wanted.history, wanted.history_spacing)
        yield f"initial_frame{suffix}", history[:, -1]
        yield f"frames{suffix}", truth.frames[view]
        if chunk.task.spec.segments and len(chunk.views) == 1:
            yield "segments", chunk.task.using(Segmenting).segment(contexts, view)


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


def _origins(chunk: Chunk) -> Mapping[str, Array]:
    return chunk.task.origins(chunk.indices) if isinstance(chunk.task, RecordedTask) else {}
