"""Are LIBERO's contexts worth asking about, and do they restore? Goes through all 40 tasks.

python -m tests.benchmarks.libero_contexts [CONTEXTS PER TASK] [SUITE:TASK ...]
"""

import sys
import time
from contextlib import closing

import numpy as np

from wamprobe import Chunk, load_task

RESOLUTION = 1e-3
COLUMNS = ("object moves", "returns differ", "grasped", "restores", "CPU s")


def survey(suite, number, count):
    """One row of `COLUMNS` for each context."""
    with closing(load_task(f"libero,suite={suite},task={number}")) as task:
        start = time.process_time()
        chunk = Chunk.make(task, number, range(count))
        truth = chunk.truth
        seconds = (time.process_time() - start) / count
        # One context is enough to show a scene that the snapshot does not cover.
        first = chunk.candidates.actions[:1, :1]
        straight = task.uninterrupted(chunk.indices[:1], chunk.contexts.seeds[:1], first)
        exact = np.array_equal(straight.observations[0, 0], truth.observations[0, 0])
        ends = truth.states[:, :, -1, list(task.spec.group("object").indices)]
        idle = ends[np.arange(count), chunk.candidates.noop][:, None]
        return np.column_stack(
            [
                np.linalg.norm(ends - idle, axis=-1).max(axis=1) > RESOLUTION,
                np.ptp(truth.returns, axis=1) > RESOLUTION,
                chunk.contexts.state[:, task.spec.group("grasped").indices[0]],
                np.full(count, exact),
                np.full(count, seconds),
            ]
        )


def show(label, cells):
    print(f"{label:12}", *(f"{cell:>15}" for cell in cells), flush=True)


def main(count="5", *names):
    names = names or [f"{s}:{n}" for s in ("spatial", "object", "goal", "10") for n in range(10)]
    show("task", COLUMNS)
    rows = []
    for name in names:
        suite, number = name.split(":")
        rows.append(survey(suite, int(number), int(count)))
        show(name, rows[-1].mean(axis=0).round(2))
    show("all", np.concatenate(rows).mean(axis=0).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
