"""The readers' speed on one core, in CPU seconds.

    python -m tests.benchmarks.readers [--video FILE]

`motion` chooses its points, follows them through true and predicted clips, and checks them. That is
timed beside one bare pass of OpenCV's fast DIS preset over the same pairs of frames. Without a
video, a textured scene is drawn.
"""

import argparse
import itertools
import time
from pathlib import Path

import cv2
import numpy as np

from wamprobe.plugin import format_table
from wamprobe_files import read_video_at, video_times
from wamprobe_readers._ridge import fit, flattened
from wamprobe_readers._tracking import Tracker
from wamprobe_readers._training_set import TrainingSet

SIZE, CONTEXTS, STEPS = (320, 192), 16, 8


def drawn(count):
    """Frames in which a textured card circles over a textured ground."""
    rng = np.random.default_rng(0)
    ground, card = (cv2.resize(rng.integers(256, size=(24, 40, 3), dtype="u1"), SIZE) for _ in "ab")
    frames = np.tile(ground, (count, 1, 1, 1))
    for step, frame in enumerate(frames):
        x, y = (130 + 80 * np.cos(step / 9)).astype(int), (60 + 50 * np.sin(step / 7)).astype(int)
        frame[y : y + 64, x : x + 64] = card[:64, :64]
    return frames


def generated(clips):
    """Blurred and grainy."""
    frames = [cv2.GaussianBlur(frame, (0, 0), 1) for frame in clips.reshape(-1, *clips.shape[2:])]
    grain = np.random.default_rng(0).normal(0, 4, clips.shape[1:])
    return (np.reshape(frames, clips.shape) + grain).clip(0, 255).astype(np.uint8)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def motion(frames, scale=1):
    """The seconds of `motion`, and of what it is measured against."""
    starts = np.linspace(0, len(frames) - STEPS - 1, CONTEXTS).astype(int)
    windows = frames[starts[:, None] + np.arange(STEPS + 1)]
    both = np.array([windows, generated(windows)]).repeat(scale, 3).repeat(scale, 4)
    clips = both.reshape(-1, *both.shape[2:])
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)

    def bare():
        for clip in clips:
            for pair in itertools.pairwise(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in clip):
                flow.calc(*pair, None)

    def resizing():
        for frame in clips.reshape(-1, *clips.shape[2:]):
            cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA)

    def run():
        for true, predicted in zip(*both, strict=True):
            Tracker(true[0], true[None, 1:], ()).tracks(predicted[None, 1:])

    return [
        min(cpu_seconds(work) for _ in range(2)) for work in (run, resizing if scale > 1 else bare)
    ]


def latent_fit():
    """The seconds to fit 3,000 latents of 64 tokens by 384."""
    rng = np.random.default_rng(0)
    states = rng.uniform(-1, 1, (125, 3, 8, 6))
    latents = np.tanh(states.astype("f4") @ rng.standard_normal((6, 64 * 384), "f4"))
    return cpu_seconds(
        lambda: fit(*TrainingSet(flattened(latents), states, np.arange(125)).split(), range(6))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path)
    video = parser.parse_args().video
    cv2.setNumThreads(1)
    frames = read_video_at(video, video_times(video)) if video else drawn(150)
    frames = np.array([cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA) for frame in frames])
    (small, bare), (large, resizing) = motion(frames), motion(frames, scale=3)
    rows = [
        ["motion at 320×192, over a bare pass of DIS", f"{small / bare:.2f}"],
        [
            "motion at 960×576, over that at 320×192 plus resizing",
            f"{large / (small + resizing):.2f}",
        ],
        ["fitting the read-out of latents, s", f"{latent_fit():.1f}"],
    ]
    print(format_table([["", "measured"], *rows]))


if __name__ == "__main__":
    main()
