"""Peak memory of `wamprobe score` on 2 GB of predicted frames, as a ratio to that on 200 MB.

Run `python -m tests.benchmarks.memory`, on Linux, with 5 GB free in the temporary folder.
Each figure is the peak resident size of a fresh process, mapped files included, with the
default metrics and reports.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import av
import numpy as np

from .processes import command, measure

BRANCHES, STEPS, SIDE = 5, 8, 256
CLIPS = (BRANCHES, STEPS, SIDE, SIDE, 3)
SMALL, LARGE = 200e6, 2e9


def clips(context: int, gain: float) -> np.ndarray:
    """[K,T,H,W,3]: a square that crosses a gradient, in another direction per branch."""
    frames = np.empty(CLIPS, np.uint8)
    frames[:] = np.linspace(30, 120, SIDE).astype(np.uint8)[:, None, None]
    velocities = np.random.default_rng(context).uniform(-12, 12, (BRANCHES, 2))
    for branch, step in np.ndindex(BRANCHES, STEPS):
        top, left = (SIDE // 2 + gain * (step + 1) * velocities[branch]).astype(int)
        frames[branch, step, top : top + 24, left : left + 24] = (230, 120, 20)
    return frames


def write_array(folder: Path, contexts: int, gain: float) -> None:
    folder.mkdir()
    header = {"descr": "|u1", "fortran_order": False, "shape": (contexts, *CLIPS)}
    with (folder / "frames.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for context in range(contexts):
            file.write(clips(context, gain).tobytes())
    np.save(folder / "initial_frame.npy", [clips(0, 0)[0, 0]] * contexts)


def write_videos(folder: Path, contexts: int, gain: float) -> None:
    for context in range(contexts):
        (folder / str(context)).mkdir(parents=True)
        for branch, clip in enumerate(clips(context, gain)):
            with av.open(str(folder / str(context) / f"{branch}.mp4"), "w") as video:
                options = {"preset": "ultrafast", "threads": "1"}
                stream = video.add_stream("libx264", rate=10, options=options)
                stream.height = stream.width = SIDE
                for frame in clip:
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
                video.mux(stream.encode())


def peak_megabytes(folder: Path, predictions: str, *options: str) -> float:
    return measure([*command("score truth"), predictions, *options], folder).megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, help="where to put the files")
    parser.add_argument("--metrics", help="in place of the default metrics")
    given = parser.parse_args()
    options = ["--metrics", given.metrics] if given.metrics else []
    writers = {"npy": write_array, "video": write_videos}
    peaks: dict[str, list[float]] = {kind: [] for kind in writers}
    for size in (SMALL, LARGE):
        contexts = round(size / np.prod(CLIPS))
        with tempfile.TemporaryDirectory(dir=given.scratch) as name:
            folder = Path(name)
            write_array(folder / "truth", contexts, gain=1)
            peak_megabytes(folder, "truth", "--contexts", "1", *options)  # Compiles the kernels.
            for kind, write in writers.items():
                write(folder / kind, contexts, gain=0.8)
                peaks[kind].append(peak_megabytes(folder, kind, *options))
                shutil.rmtree(folder / kind)
    print("predictions  200 MB    2 GB  ratio")
    for kind, (small, large) in peaks.items():
        print(f"{kind:<11} {small:4.0f} MB {large:4.0f} MB  {large / small:.2f}")


if __name__ == "__main__":
    main()
