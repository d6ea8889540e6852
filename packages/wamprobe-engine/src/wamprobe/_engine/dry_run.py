"""What a run will cost, counted by running the real loop on a few contexts with stand-ins."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from wamprobe_core import Chunk, Futures, Task

from .._base.progress import printable
from .._models.base import BasePredictor
from .._record.terminal import notable_skips, wrap
from .evaluation import Evaluation
from .plan import FIRST_PROBED, Plan
from .session import Session
from .sizing import fitted_plan

_VERBS = {"predict": "predict", "encode": "encode", "cost": "give a cost for", "read": "read"}
_FRAMES = "", "frames"

Counts = Counter[tuple[str, str]]
"""Rows by a model's id and method, and the task's frames."""


def dry_run(evaluation: Evaluation) -> str:
    """The work of a whole run, saved or not. Its models are loaded and set up, but not asked."""
    with contextlib.closing(Session(evaluation)) as session:
        counts: Counts = Counter()
        _count_frames(session.task, counts)
        for entry in session.shown:
            if isinstance(entry.predictor, BasePredictor) and entry.row.role != "baseline":
                entry.predictor.begin_dry_run(counts)
        plan = fitted_plan(session)
        total = counts.copy()
        for span, contexts in _typical_spans(plan):
            counts.clear()
            chunk = Chunk.make(session.task, evaluation.seed, span, plan.views)
            for entry in session.entries:
                if entry.row.role == "model":
                    session.run_row(entry, chunk)
            total.update({key: n * contexts // len(span) for key, n in counts.items()})
        return "\n\n".join("\n".join(block) for block in _describe(plan, total))


def _describe(plan: Plan, total: Counts) -> Iterator[list[str]]:
    """The lines of each paragraph."""
    task = plan.task
    heading = (
        f"Dry run on {task.name}: {plan.contexts:,} contexts (starts), each with "
        f"{task.branches} {'branch' if task.branches == 1 else 'branches'} "
        f"(action sequences) of {task.horizon} steps"
        + (", and others that borrow another context's actions" * ("borrowed" in task.provides))
    )
    yield [printable(heading), *wrap(task.description, 2)]
    for row in (row for row in plan.rows if row.role in ("model", "policy")):
        counts = {verb: total[row.id, method] for method, verb in _VERBS.items()}
        lines = [f"  Rows to {verb}: {count:,}" for verb, count in counts.items() if count]
        if not lines:  # A reference model costs nothing.
            continue
        if (samples := row.setup.samples) > 1:
            are_members = row.setup.capabilities.members > 1
            how = "are its members, at no further row" if are_members else "multiply the rows"
            lines.append(f"  Its {samples} samples {how}.")
        yield [printable(row.id), *lines, *notable_skips(row.skipped, row.notable_skips)]
    yield [
        f"Frames to {'decode' if task.recorded else 'render'}: {total[_FRAMES]:,}",
        "These counts are scaled up from a few contexts. A model that falls short is asked more.",
    ]


def _typical_spans(plan: Plan) -> Iterator[tuple[range, int]]:
    """A few contexts to run, each span with the number of contexts that it stands for.

    The first stands for itself, as it holds the work that is done only once.
    """
    first = plan.spans[0][:FIRST_PROBED]
    yield first, len(first)
    # Probes end at different contexts, so the probed ones are sampled at growing intervals.
    growing = (FIRST_PROBED * 4**power for power in range(1, 10))
    cuts = [*(cut for cut in growing if cut < plan.probed), plan.probed]
    inner = sorted({cut for cut in cuts if first.stop < cut < plan.contexts})
    for start, stop in itertools.pairwise(dict.fromkeys([first.stop, *inner, plan.contexts])):
        yield range(start, start + 1), stop - start


def _count_frames(task: Task, counts: Counts) -> None:
    """From now on, add to `counts` the number of frames that each call to the task gives."""

    def counting(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            result = method(*arguments, **keywords)
            clips = result.frames.values() if isinstance(result, Futures) else [result]
            counts[_FRAMES] += sum(math.prod(clip.shape[:-3]) for clip in clips)
            return result

        return call

    history = "spaced_history" if task.defines("spaced_history") else "history_frames"
    for name in filter(task.defines, ("rollout", history, "goal_frames")):
        vars(task)[name] = counting(getattr(task, name))
