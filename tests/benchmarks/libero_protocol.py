"""A scripted pick-and-place, by `wamprobe closed-loop` and by a loop on LIBERO's own environment.

python -m tests.benchmarks.libero_protocol [EPISODES] [--frames]

With `--frames`, the policy is also given both cameras at 256 px, as an openpi policy is.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from wamprobe import ModelCapabilities, Prediction

REPLAN, WAIT, STEPS = 5, 10, 280


def act(observation):
    """The action [7] that takes the soup to the basket, in task 0 of LIBERO-Object."""
    hand, soup, basket = observation[28:31], observation[39:42], observation[53:56]
    opening, grip = observation[35] - observation[36], 1
    if opening < 0.074 and np.linalg.norm(hand - soup) < 0.05:
        if np.linalg.norm((basket - hand)[:2]) < 0.02:
            target, grip = [*basket[:2], 0.15], 1 if hand[2] > 0.17 else -1
        else:
            target = [*(basket if hand[2] > 0.2 else hand)[:2], 0.26]
    elif np.linalg.norm((soup - hand)[:2]) > 0.012:
        target, grip = soup + np.array([0, 0, 0.12]), -1
    else:
        target, grip = soup, 1 if hand[2] < soup[2] + 0.015 else -1
    return np.array([*np.clip((target - hand) / 0.08, -1, 1), 0, 0, 0, grip])


class Script:
    def __init__(self, frames: bool = False):
        self.capabilities = ModelCapabilities(
            "script",
            actions=True,
            action_conditioned=False,
            replan_after=REPLAN,
            cameras=("agentview", "wrist") if frames else (),
            frame_size=256,
        )

    def predict(self, batch):
        return Prediction(actions=[[act(row)] * 10 for row in batch.observation])


def own_loop(episodes, frames):
    """Whether each episode succeeds, in the way of openpi's evaluation."""
    from wamprobe_tasks_libero._catalog import Problem, find_assets
    from wamprobe_tasks_libero._upstream import _import_libero

    libero, problem = _import_libero(), Problem("object", 0)
    libero._assets_path_cache = str(find_assets(None))
    env = libero.envs.env_wrapper.ControlEnv(
        str(problem.scene_file),
        use_camera_obs=frames,
        has_offscreen_renderer=frames,
        camera_heights=256,
        camera_widths=256,
    )
    env.seed(7)
    for state in problem.initial_states[:episodes]:
        env.reset()
        env.set_init_state(state)
        for _ in range(WAIT):
            seen = env.step([0, 0, 0, 0, 0, 0, -1])[0]
        for step in range(STEPS):
            if step % REPLAN == 0:
                action = act(np.concatenate([seen["robot0_proprio-state"], seen["object-state"]]))
            seen, _, done, _ = env.step(action)
            if done:
                break
        yield bool(done)
    env.close()


def timed(*arguments):
    """The output and the CPU seconds of a whole process."""
    before = os.times()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    frames = "--frames" in sys.argv
    episodes = next((int(word) for word in sys.argv if word.isdigit()), 10)
    if "--own" in sys.argv:
        print(json.dumps(list(own_loop(episodes, frames))))
        return
    printed, their_time = timed(__file__, "--own", *sys.argv[1:])
    theirs = json.loads(printed.splitlines()[-1])
    with tempfile.TemporaryDirectory() as folder:
        command = f"-m wamprobe closed-loop --task libero,suite=object --contexts {episodes}"
        model = f"{__file__}:Script,frames={frames}"
        _, our_time = timed(*command.split(), "--model", model, "--output", folder)
        lines = Path(folder, "results.jsonl").read_text().splitlines()
    ours = [bool(json.loads(line)["metrics"]["task_success"]) for line in lines]
    print(f"LIBERO's loop: {sum(theirs)} of {episodes} in {their_time:.0f} CPU s")
    print(f"closed-loop:   {sum(ours)} of {episodes} in {our_time:.0f} CPU s")
    print(f"the same episodes succeed: {ours == theirs}; time ratio {our_time / their_time:.2f}")


if __name__ == "__main__":
    main()
