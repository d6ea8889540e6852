"""A scripted expert's episodes, written as a plain folder that the task `log` reads."""

from pathlib import Path

import attrs
import av
import numpy as np

from wamprobe import Array, Chunk, Contexts, Task, View

WINDOWS = 4
SIZE = (96, 96)


@attrs.frozen(eq=False)
class Recording:
    """E episodes of N steps."""

    states: Array
    """[E,N+1,D]"""
    actions: Array
    """[E,N,A]"""
    starts: list[Contexts]
    """The simulator at the start of each window, for all episodes."""


def expert(task: Task, contexts: Contexts) -> Array:
    """Actions [C,T,A]: the task's own script that pushes the object towards its goal."""
    proposed = task.candidates(contexts)
    names = np.broadcast_to(proposed.names, proposed.actions.shape[:2])
    return proposed.actions[np.arange(len(contexts)), np.char.startswith(names, "push").argmax(1)]


def record(task: Task, episodes: int, seed: int) -> Recording:
    starts = [Chunk.make(task, seed, range(episodes)).contexts]
    states, actions = [starts[0].state[:, None]], []
    for _ in range(WINDOWS):
        actions.append(expert(task, starts[-1]))
        states.append(task.rollout(starts[-1], actions[-1][:, None]).states[:, 0])
        starts.append(task.advance(starts[-1], actions[-1]))
    return Recording(np.hstack(states), np.hstack(actions), starts[:-1])


def write(task: Task, recording: Recording, folder: Path, filmed: int) -> None:
    """The first `filmed` episodes also get a video."""
    folder.mkdir()
    view = View(next(iter(task.spec.cameras), ""), SIZE)
    for number, (states, actions) in enumerate(
        zip(recording.states, recording.actions, strict=True)
    ):
        np.savez(folder / f"{number}.npz", state=states, action=actions)
        if number < filmed:
            start = recording.starts[0].select([number])
            first = task.history_frames(start, view, 1)[0]
            later = task.rollout(start, actions[None, None], [view]).frames[view][0, 0]
            _write_video(folder / f"{number}.{view.camera}.mp4", np.vstack([first, later]))


def _write_video(path: Path, frames: Array) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "18", "threads": "1"})
        stream.height, stream.width = SIZE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
