"""`score` on MP4s, beside only decoding them with PyAV."""

import sys

import av
import cv2
import numpy as np

from .processes import command, least_cpu, measure, over

CONTEXTS, BRANCHES, STEPS, HEIGHT, WIDTH = 8, 4, 24, 480, 640
DECODE = """
import sys, pathlib, av
for path in pathlib.Path(sys.argv[1]).glob("*/*/*.mp4"):
    with av.open(path) as video:
        video.streams.video[0].codec_context.thread_count = 1
        for frame in video.decode(video=0):
            pass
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


def score(folder):
    """The command on videos that are made once."""
    if not (folder / "videos").exists():
        write_videos(folder / "videos")
    return [*command("score"), folder / "videos" / "truth", folder / "videos" / "model"]


def scoring(folder):
    default = score(folder)
    decoding = least_cpu([sys.executable, "-c", DECODE, folder / "videos"], rounds=2)
    pixels = least_cpu([*default, "--metrics", "psnr,ssim"], rounds=2)
    yield "score --metrics psnr,ssim over decoding", over(pixels, decoding)
    yield "score with the default metrics over decoding", over(least_cpu(default, 2), decoding)


def cores(folder):
    one, two = (min(measure(score(folder), cores=n).wall for _ in range(2)) for n in (1, 2))
    yield "score on one core over two, by wall time", over(one, two)
