"""`wamprobe run` without frames, against stepping the bare simulator through the same steps.

python -m tests.benchmarks.simulators [--contexts 500] [TASK...]
python -m tests.benchmarks.simulators --survey [--contexts 50] [TASK...]

Both sides are whole processes, imports included, and are compared by CPU time. The bare side
resets its environment once per context and never restores: it takes each context's lead-in once,
then every branch's actions. `--survey` describes the contexts instead.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

import wamprobe

from .processes import measure, over
from .runs import DRIFT, run

ENVIRONMENTS = {
    "pusht": "gym_pusht:gym_pusht/PushT-v0",
    "fetch-push": "gymnasium_robotics:FetchPush-v4",
}
SURVEYED = ["pusher", "pusher,solid=true", "pusht", "fetch-push", "fetch-pick"]
BARE = """
import sys
import gymnasium
import numpy as np

env = gymnasium.make(sys.argv[1]).unwrapped
steps = np.load("steps.npz")
for index, actions in enumerate(np.split(steps["actions"], steps["ends"][:-1])):
    env.reset(seed=index)
    for action in actions:
        env.step(action)
"""


def record_steps(name, contexts, path):
    """Save each context's lead-in and branches, and count their steps."""
    task = wamprobe.load_task(name)
    step, taken, sequences = task.step, [], []

    def recording(action):
        taken.append(np.array(action))
        step(action)

    task.step = recording
    for index in range(contexts):
        taken.clear()
        branches = wamprobe.Chunk.make(task, 0, range(index, index + 1)).candidates.actions
        sequences.append(np.vstack([*taken, *branches[0]]))
    ends = np.cumsum([len(sequence) for sequence in sequences])
    np.savez(path, actions=np.vstack(sequences), ends=ends)
    return ends[-1]


def compare(name, contexts):
    with tempfile.TemporaryDirectory() as folder:
        steps = record_steps(name, contexts, Path(folder, "steps.npz"))
        bare = measure([sys.executable, "-c", BARE, ENVIRONMENTS[name]], folder)
        ours = measure(run(name, [DRIFT], contexts))
    print(f"{name}, {steps:,} steps, run over bare: {over(ours.cpu, bare.cpu)}")


def survey(name, contexts):
    task = wamprobe.load_task(name)
    chunk = wamprobe.Chunk.make(task, 0, range(contexts))
    start, truth, thing = chunk.contexts.state, chunk.truth, task.spec.group("object")
    (flag,) = (group for group in task.spec.state_groups if group.kind == "flag")
    moves = (truth.states[:, :, -1] - start[:, None])[..., thing.indices]
    moved = np.linalg.norm(moves, axis=-1).max(axis=1) > 10 * thing.resolution
    differ = np.ptp(truth.returns, axis=1) > 10 * thing.resolution
    print(
        f"{name}: {flag.name} at the start {start[:, flag.indices].mean():.0%}; object moved and "
        f"returns differ, by 10 resolutions, {(moved & differ).mean():.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--contexts", type=int)
    parser.add_argument("--survey", action="store_true")
    options = parser.parse_args()
    work, names, contexts = (
        (survey, SURVEYED, 50) if options.survey else (compare, ENVIRONMENTS, 500)
    )
    for name in options.tasks or names:
        work(name, options.contexts or contexts)


if __name__ == "__main__":
    main()
