"""One episode's path and frames, for the report."""

import itertools

import numpy as np

from wamprobe import Array, Chunk, UsageError, View
from wamprobe.plugin import blame

from ._episodes import Episodes

_MOST_FRAMES = 16
_LONGEST_SIDE = 128


def replay(chunk: Chunk, row: int, episodes: Episodes, name: str) -> dict[str, Array]:
    """The arrays of the context at `row`, from its start, under keys that begin with `name`."""
    actions = episodes.actions[row]
    arrays = {
        f"{name}_states": np.vstack([chunk.contexts.state[row], episodes.states[row]]),
        f"{name}_actions": np.array(actions),
    }
    steps = np.array([*range(0, len(actions), -(-len(actions) // _MOST_FRAMES)), len(actions)])
    for camera, frames in chunk.shared(_film, row, actions, steps).items():
        arrays.update({f"{name}_frames.{camera}": frames, "replay_frame_steps": steps})
    return arrays


def _film(chunk: Chunk, row: int, actions: Array, steps: Array) -> dict[str, Array]:
    """The main camera's frames [F,H,W,3] after each of `steps[F]` actions."""
    task, context = chunk.task, chunk.contexts.select([row])
    if not task.spec.cameras:
        return {}
    camera, size = next(iter(task.spec.cameras.items()))
    height, width = (max(1, side * _LONGEST_SIDE // max(_LONGEST_SIDE, *size)) for side in size)
    view = View(camera, (height, width))
    try:
        with blame(f"task {task.spec.name!r}"):
            frames = [task.history_frames(context, view, 1)[0, 0]]
            for start, stop in itertools.pairwise(steps):
                context = task.advance(context, actions[None, start:stop])
                frames.append(task.history_frames(context, view, 1)[0, 0])
    except UsageError:  # This machine cannot render; the replay keeps its paths.
        return {}
    return {camera: np.array(frames)}
