"""The default `score` beside worldproof 0.1.0's default report, on the same clips."""

import subprocess
import venv

import cv2
import numpy as np

from .processes import command, least_cpu, measure, over
from .videos import scene

CLIPS, STEPS, SIDE = 8, 12, 128
SAVE_ROLLOUTS = """
import sys, numpy as np, worldproof
true, model = (np.load(f"{sys.argv[1]}/{name}.npz") for name in ("true", "model"))
for n, start in enumerate(true["initial_frame"]):
    future, predicted = true["frames"][n, 0], model["frames"][n, 0]
    actions = np.zeros((len(future), 1), "f4")
    about = worldproof.RolloutMetadata(10, "model", resolution=start.shape[:2])
    rollout = worldproof.Rollout("pixels", start[None], actions, (predicted,), about, future)
    worldproof.save_rollout(rollout, f"{sys.argv[1]}/rollouts/{n}")
"""


def write_clips(folder):
    """A view that pans over a texture, and a model that pans at 0.9 of the speed."""
    rng = np.random.default_rng(0)
    clips = np.empty((2, CLIPS, 1, STEPS + 1, SIDE, SIDE, 3), np.uint8)
    for clip in range(CLIPS):
        texture, velocity = scene(rng), rng.uniform(-2, 2, 2)
        for side, step in np.ndindex(2, STEPS + 1):
            centre = 500 + (1 - 0.1 * side) * step * velocity
            clips[side, clip, 0, step] = cv2.getRectSubPix(texture, (SIDE, SIDE), centre)
    np.savez(folder / "true.npz", frames=clips[0, :, :, 1:], initial_frame=clips[0, :, 0, 0])
    np.savez(folder / "model.npz", frames=clips[1, :, :, 1:])


def beside_worldproof(folder):
    """The peer is installed from PyPI, into an environment of its own."""
    tools, clips = folder / "worldproof" / "bin", folder / "clips"
    if not (tools / "worldproof").exists():
        venv.create(tools.parent, with_pip=True)
        install = [tools / "pip", "install", "-q", "worldproof==0.1.0", "torch==2.13.0"]
        subprocess.run(install, check=True)
    if not clips.exists():
        clips.mkdir()
        write_clips(clips)
        subprocess.run([tools / "python", "-c", SAVE_ROLLOUTS, clips], check=True)
    peer = measure([tools / "worldproof", "evaluate", clips / "rollouts", "--html", "out.html"])
    ours = least_cpu([*command("score"), clips / "true.npz", clips / "model.npz"], rounds=2)
    yield f"worldproof over score, on {CLIPS} clips of {STEPS} frames", over(peer.cpu, ours)
