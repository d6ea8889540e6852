"""What opening a large log and fetching its windows cost, beside PyArrow and PyAV alone.

Run `python -m tests.benchmarks.logs`, on Linux. `--footage DIR` times the fetching on a LeRobot
v2.1 or v3.0 data set of your own too. Times are CPU seconds.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
from scipy.ndimage import gaussian_filter

from wamprobe import Batch, Chunk, ModelCapabilities, Prediction, View, evaluate
from wamprobe_tasks_logs import LogTask
from wamprobe_tasks_logs._formats import dataset

ARM = runpy.run_path(str(Path(__file__).parents[2] / "tasks/wamprobe-tasks-logs/tests/conftest.py"))
ROWS, PER_FILE, ROW_SECONDS = 100, 5000, 0.05
OPEN = """
import re, sys, time, wamprobe_tasks_logs._formats.lerobot
start = time.process_time()
wamprobe_tasks_logs.LogTask(sys.argv[1])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.process_time() - start, peak)
"""


def write_rows(root: Path, episodes: int) -> None:
    """LeRobot v3.0 without videos. Each file is one row group, which is the slowest to search."""
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    ARM["write_info"](root, "v3.0", data, None, "image")
    rng = np.random.default_rng(0)
    for file, numbers in enumerate(np.split(np.arange(episodes), episodes // PER_FILE)):
        paths = rng.standard_normal((len(numbers), ROWS + 1, 7), np.float32).cumsum(axis=1) / 100
        rows = {
            "observation.state": pa.FixedSizeListArray.from_arrays(paths[:, :-1].ravel(), 7),
            "action": pa.FixedSizeListArray.from_arrays(paths[:, 1:].ravel(), 7),
            "frame_index": np.tile(np.arange(ROWS), len(numbers)),
            "episode_index": numbers.repeat(ROWS),
            "task_index": np.zeros(len(numbers) * ROWS, int),
        }
        ARM["write_table"](root / data.format(chunk_index=0, file_index=file), pa.table(rows))
    numbers = np.arange(episodes)
    table = {"episode_index": numbers, "length": np.full(episodes, ROWS)}
    table |= {"data/chunk_index": 0 * numbers, "data/file_index": numbers // PER_FILE}
    ARM["write_table"](root / "meta/episodes/chunk-000/file-000.parquet", pa.table(table))
    ARM["write_table"](root / "meta/tasks.parquet", pa.table({"task_index": [0], "task": ["go"]}))


def write_footage(root: Path) -> None:
    """LeRobot v2.1 at 320×192, in H.264 with a keyframe every second frame, as LeRobot sets it."""
    episodes = [ARM["record"](number, 60) for number in range(8)]
    for episode in episodes:
        episode.frames = {}
    ARM["lerobot_2"](root, episodes)
    info = json.loads((root / "meta/info.json").read_text())
    info["features"]["observation.images.front"]["shape"] = [192, 320, 3]
    (root / "meta/info.json").write_text(json.dumps(info))
    noise = np.random.default_rng(0).normal(size=(192, 400, 3))
    scene = (128 + 300 * gaussian_filter(noise, (2, 2, 1))).clip(0, 255).astype(np.uint8)
    for number in range(len(episodes)):
        fields = {"episode_chunk": number // 4, "episode_index": number}
        path = root / info["video_path"].format(video_key="observation.images.front", **fields)
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", info["fps"], {"g": "2", "preset": "fast"})
            stream.height, stream.width = 192, 320
            for row in range(60):
                frame = av.VideoFrame.from_ndarray(scene[:, row : row + 320].copy(), "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def fetch(task: LogTask) -> None:
    view = View(*next(iter(task.spec.cameras.items())))
    count = task.spec.context_count
    for start in range(0, count, 16):
        chunk = Chunk.make(task, 0, range(start, min(start + 16, count)), [view])
        chunk.history_frames(view)
        chunk.truth  # noqa: B018


def decode(requests: list[tuple[Path, np.ndarray]]) -> None:
    """Seek to each run of frames, and decode it to RGB."""
    for path, times in requests:
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            period = 1 / float(stream.average_rate)
            for run in np.split(times, np.flatnonzero(np.diff(times) > 1.5 * period) + 1):
                container.seek(int((run[0] + period / 4) / stream.time_base), stream=stream)
                for frame in container.decode(stream):
                    if frame.time > run[0] - period / 2:
                        frame.to_ndarray(format="rgb24", threads=1)
                    if frame.time > run[-1] - period / 2:
                        break


def seconds(work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def fetching(root: Path) -> str:
    requests, read = [], dataset.read_video_at
    dataset.read_video_at = lambda *request: requests.append(request) or read(*request)
    fetch(LogTask(root))
    dataset.read_video_at = read
    rounds = [(seconds(fetch, LogTask(root)), seconds(decode, requests)) for _ in range(3)]
    ours, theirs = np.min(rounds, axis=0)
    return f"{ours:.2f} s, and PyAV {theirs:.2f} s: {ours / theirs:.2f}× (target 1.5)"


class Slow:
    """Slides its frame as the actions say, and stands for a model that takes 50 ms a row."""

    capabilities = ModelCapabilities("slow", frames=True)

    def __init__(self) -> None:
        self.rows, self.spent = 0, 0.0

    def predict(self, batch: Batch) -> Prediction:
        start, (frames,) = time.process_time(), batch.frames.values()
        shifts = (100 * (batch.actions - batch.proprio[:, None])[..., 0]).astype(int)
        clips = np.empty((*shifts.shape, *frames.shape[2:]), np.uint8)
        for row, step in np.ndindex(shifts.shape):
            clips[row, step] = np.roll(frames[row, -1], -step - 1 + shifts[row, step] // 8, axis=1)
        self.rows += len(batch)
        self.spent += time.process_time() - start
        return Prediction(frames=clips)


def short_run(root: Path, contexts: int = 24) -> str:
    """The second of two runs counts, as imports are paid once."""
    for model in (Slow(), Slow()):
        ours = seconds(evaluate, model, f"log,path={root}", contexts) - model.spent
    own = ROW_SECONDS * model.rows
    return f"{model.rows} rows, {ours:.2f} s of our own: {1 + ours / own:.2f}× (target 1.2)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", type=Path, action="append", default=[])
    given = parser.parse_args().footage
    with tempfile.TemporaryDirectory() as scratch:
        for episodes in (5000, 50_000):
            write_rows(root := Path(scratch, str(episodes)), episodes)
            done = subprocess.run(
                [sys.executable, "-c", OPEN, root], capture_output=True, check=True
            )
            taken, peak = map(float, done.stdout.split())
            print(f"Opening {episodes:,} episodes: {taken:.2f} s (target 5), {peak / 1024:.0f} MiB")
        write_footage(root := Path(scratch, "footage"))
        for folder in (root, *given):
            print(f"Fetching the windows of {folder.name}: {fetching(folder)}")
            print(f"A short run on {folder.name}: {short_run(folder)}")


if __name__ == "__main__":
    main()
