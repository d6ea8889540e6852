"""From a task, models and options to an evaluation for core's loop."""

from typing import Any

import attrs

from wamprobe import Registry, RunRecord, Task, TaskSpec, UsageError, load_task
from wamprobe.plugin import LIMITS, Evaluation, RunOptions, largest_chunk, run_evaluation

from ._contract import Contract
from ._controllers import BASELINES
from ._exploitation import FEWEST, counts_up_to
from ._metrics import metrics_for

DEFAULT_CURVE = 256
MOST_BATCH_CONTEXTS = 256
_BATCH_BYTES = 2**29


def closed_loop(
    model: Any,
    task: str | Task,
    contexts: int | None = None,
    seed: int = 0,
    *,
    registry: Registry | None = None,
    **options: Any,
) -> RunRecord:
    """Control a task with a model, or with each of a list. Files are written only with `output`.

    `options` are those of `wamprobe closed-loop`, such as `planner="cem"`, `steps=20`, `curve=0`
    or `output`.
    """
    how = RunOptions.take(options, "wamprobe_closedloop.closed_loop")
    evaluation = make_evaluation(model, task, contexts, seed, registry or Registry(), **options)
    return run_evaluation(evaluation, how)


def make_evaluation(
    models: Any,
    task: str | Task,
    contexts: int | None,
    seed: int,
    registry: Registry,
    *,
    curve: int = DEFAULT_CURVE,
    batch_contexts: int | None = None,
    nfe: int | None = None,
    **options: Any,
) -> Evaluation:
    plain = Evaluation(task=task, models=models, contexts=contexts, seed=seed, registry=registry)
    counts = counts_up_to(LIMITS["branches"])
    if curve not in (0, *counts):
        raise UsageError(
            f"curve must be 0 or a power of two from {FEWEST} to {counts[-1]}, not {curve}"
        )
    if batch_contexts is not None and batch_contexts < 1:
        raise UsageError(f"a batch needs at least 1 context, not {batch_contexts}")
    spec = _spec_of(task, registry)
    contract = Contract.settle(spec, **options)
    return attrs.evolve(
        plain,
        kind="closed-loop",
        baselines=[baseline() for baseline in BASELINES.values()],
        marks=False,
        metrics=metrics_for(contract, counts_up_to(curve), registry),
        nfe=nfe,
        chunk_size=batch_contexts or _contexts_that_fit(spec, max(contract.candidates, curve)),
        contract=contract.to_dict(),
        settings={"curve": curve},
    )


def _contexts_that_fit(task: TaskSpec, candidates: int) -> int:
    offline = largest_chunk(attrs.evolve(task, chunk_size=MOST_BATCH_CONTEXTS), ())
    per_step = 8 * (task.action_size + task.state_size + task.observation_size)
    return max(1, min(offline, _BATCH_BYTES // (candidates * task.horizon * per_step)))


def _spec_of(task: str | Task, registry: Registry) -> TaskSpec:
    loaded = load_task(task, registry)
    if loaded is not task:
        loaded.close()
    return loaded.spec
