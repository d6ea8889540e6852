"""`score` on MP4s, against only decoding them with PyAV: python -m tests.benchmarks.videos"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

CONTEXTS, BRANCHES, STEPS, HEIGHT, WIDTH = 8, 4, 24, 480, 640
DECODE = """
import sys, pathlib, av
for path in pathlib.Path(sys.argv[1]).glob("*/*/*.mp4"):
    with av.open(path) as video:
        video.streams.video[0].codec_context.thread_count = 1
        for frame in video.decode(video=0):
            {}
"""


def scene(rng):
    """A texture with detail at every scale, larger than the frame so that the view can pan."""
    layers = [
        cv2.resize(rng.normal(size=(side, side, 3)), (1000, 1000), interpolation=cv2.INTER_CUBIC)
        * (60 / side**0.4)
        for side in (4, 16, 64, 256)
    ]
    return (128 + sum(layers)).clip(0, 255).astype(np.uint8)


def write_videos(folder):
    rng = np.random.default_rng(0)
    for context in range(CONTEXTS):
        texture = scene(rng)
        for branch in range(BRANCHES):
            velocity = rng.uniform(-4, 4, 2)
            for side, gain in (("truth", 1), ("model", 0.9)):
                path = folder / side / str(context) / f"{branch}.mp4"
                path.parent.mkdir(parents=True, exist_ok=True)
                with av.open(path, "w") as video:
                    stream = video.add_stream("libx264", rate=10, options={"preset": "veryfast"})
                    stream.height, stream.width = HEIGHT, WIDTH
                    for step in range(1, STEPS + 1):
                        centre = 500 + gain * step * velocity
                        picture = cv2.getRectSubPix(texture, (WIDTH, HEIGHT), centre)
                        video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
                    video.mux(stream.encode())


def cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, help="a folder that keeps the videos between runs")
    parser.add_argument("--metrics", default="psnr,ssim", help="empty for the default metrics")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.videos or Path(scratch, "videos")
        if not folder.exists():
            write_videos(folder)
        decoding = cpu_seconds("-c", DECODE.format("pass"), folder)
        to_rgb = cpu_seconds("-c", DECODE.format("frame.to_ndarray(format='rgb24')"), folder)
        options = [
            "--output",
            Path(scratch, "run"),
            *["--metrics", given.metrics] * bool(given.metrics),
        ]
        scoring = cpu_seconds(
            "-m", "wamprobe", "score", folder / "truth", folder / "model", *options
        )
    print(f"score: {scoring:.2f} CPU s")
    print(f"decoding alone: {decoding:.2f} CPU s, ratio {scoring / decoding:.2f}")
    print(f"decoding to RGB arrays: {to_rgb:.2f} CPU s, ratio {scoring / to_rgb:.2f}")


if __name__ == "__main__":
    main()
