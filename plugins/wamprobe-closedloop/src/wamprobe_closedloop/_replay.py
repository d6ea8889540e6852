"""One episode's path and frames, for the report."""

import itertools

import numpy as np

from wamprobe_core import Array, Chunk, UsageError, View
from wamprobe_core.plugin import GoalRendering, Rendering, Stepping, blame

from ._playing import Episodes

MOST_FRAMES = 16
LONGEST_SIDE = 128


def frame_steps(length: int, stride: int = 1) -> Array:
    """The steps [F] that a replay shows of an episode, from its start to its end."""
    apart = -(-length // (MOST_FRAMES * stride)) * stride
    return np.array([*range(0, length, apart), length])


def thumbnail(view: View) -> View:
    """The view at the size that a replay keeps."""
    longest = max(LONGEST_SIDE, *view.size)
    height, width = (max(1, side * LONGEST_SIDE // longest) for side in view.size)
    return View(view.camera, (height, width))


def paths(chunk: Chunk, row: int, number: int, named: dict[str, Episodes]) -> dict[str, Array]:
    """The states and actions of each set's episode `number`, which started at `row`.

    The keys begin with the sets' names. An episode that ended sooner stays in its last state.
    """
    longest = max(episodes.lengths[number] for episodes in named.values())
    arrays = {}
    for name, episodes in named.items():
        length = episodes.lengths[number]
        states = episodes.states[number, np.arange(longest).clip(max=length - 1)]
        arrays[f"{name}_states"] = np.vstack([chunk.contexts.state[row], states])
        arrays[f"{name}_actions"] = np.array(episodes.actions[number, :length])
    return arrays


def replay(chunk: Chunk, row: int, named: dict[str, Episodes], is_filmed: bool) -> dict[str, Array]:
    """The paths of the episodes from `row`, and their frames in the main camera."""
    arrays = paths(chunk, row, row, named)
    steps = frame_steps(len(arrays["replay_states"]) - 1)
    for camera, size in itertools.islice(chunk.task.spec.cameras.items(), int(is_filmed)):
        for name in named:
            view, actions = thumbnail(View(camera, size)), arrays[f"{name}_actions"]
            if (frames := chunk.shared(film, row, actions, steps, view)) is not None:
                arrays |= {f"{name}_frames.{camera}": frames, "replay_frame_steps": steps}
        if "replay_frame_steps" in arrays and "goal_frames" in chunk.task.spec.provides:
            task, context = chunk.task.using(GoalRendering), chunk.contexts.select([row])
            arrays[f"goal_frame.{camera}"] = task.goal_frames(context, view)[0]
    return arrays


def film(chunk: Chunk, row: int, actions: Array, steps: Array, view: View) -> Array | None:
    """True frames [F,H,W,3] after each of `steps[F]` actions. Past the end, the last one stays."""
    task, context = chunk.task, chunk.contexts.select([row])
    try:
        with blame(f"task {task.spec.name!r}"):
            frames = [task.using(Rendering).history_frames(context, view, 1)[0, 0]]
            for start, stop in itertools.pairwise(steps):
                if start < len(actions):
                    context = task.using(Stepping).advance(context, actions[None, start:stop])
                frames.append(task.using(Rendering).history_frames(context, view, 1)[0, 0])
    except UsageError:  # This machine cannot render, so the replay keeps only its paths.
        return None
    return np.array(frames)
