"""Builds the evaluation of `closed-loop` from a task, models and options."""

from contextlib import ExitStack
from typing import Any

import attrs

from wamprobe import RunRecord, load_task
from wamprobe.plugin import Evaluation, RunOptions, largest_chunk, load_model, run_evaluation
from wamprobe_core import Registry, Task, TaskSpec, UsageError
from wamprobe_core.plugin import LIMITS

from ._baselines import baselines_on
from ._contract import Contract
from ._exploitation import counts_up_to
from ._metrics import curve_metrics, episode_metrics, offline_metrics
from ._reading import planning_through, state_reader
from ._roles import is_policy

DEFAULT_CURVE = 256
MOST_BATCH_CONTEXTS = 256
BATCH_BYTES = 2**29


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
    evaluation = make_evaluation(
        how, model, task, contexts, seed, registry or Registry(), **options
    )
    return run_evaluation(evaluation, how)


def make_evaluation(
    how: RunOptions,
    models: Any,
    task: str | Task,
    contexts: int | None,
    seed: int,
    registry: Registry,
    *,
    curve: int = DEFAULT_CURVE,
    baselines: bool | None = None,
    batch_contexts: int | None = None,
    nfe: int | None = None,
    **options: Any,
) -> Evaluation:
    plain = Evaluation(task=task, models=models, contexts=contexts, seed=seed, registry=registry)
    counts = counts_up_to(LIMITS["branches"])
    if curve not in (0, *counts):
        raise UsageError(
            f"curve must be 0 or a power of two from {counts[0]} to {counts[-1]}, not {curve}"
        )
    check_batch(batch_contexts)
    loaded = look_at(task, registry)
    spec, contract = loaded.spec, Contract.settle(loaded.spec, **options)
    policies_alone = False
    if spec.policy_options or contract.ends_at_success:
        plain, policies_alone = _sort_out_policies(plain, how, spec, contract.as_policy)
    if policies_alone and spec.policy_options and isinstance(task, str):
        task = ",".join([task, *map("=".join, spec.policy_options.items())])
        spec = look_at(task, registry).spec
        contract = Contract.settle(spec, **options)
    if baselines is None:
        baselines = not (policies_alone and contract.ends_at_success)
    rows, left_out = baselines_on(loaded) if baselines else ([], {})
    metrics = episode_metrics(contract, baselines, "terminated" in spec.provides)
    if policies_alone:
        curve = 0
    metrics += curve_metrics(contract, counts_up_to(curve))
    if reader := state_reader(registry):
        metrics = [planning_through(reader, metric) for metric in metrics]
    if not policies_alone:
        metrics += offline_metrics(contract, registry, reader)
    return attrs.evolve(
        plain,
        task=task,
        kind="closed-loop",
        baselines=rows,
        branches=baselines or not policies_alone,
        marks=False,
        metrics=metrics,
        nfe=nfe,
        chunk_size=batch_contexts or _contexts_that_fit(spec, max(contract.candidates, curve)),
        contract=contract.to_dict() | start_rule(loaded),
        settings={"curve": curve, **({"left_out": left_out} if left_out else {})},
    )


def start_rule(task: Task) -> dict[str, bool]:
    """The entry `from_reset` of the recorded contract, if episodes begin at the task's reset."""
    return {"from_reset": True} if task.defines("reset_contexts") else {}


def check_batch(batch_contexts: int | None) -> None:
    if batch_contexts is not None and batch_contexts < 1:
        raise UsageError(f"a batch needs at least 1 context, not {batch_contexts}")


def look_at(task: str | Task, registry: Registry) -> Task:
    """The task, only for reading its spec and methods. If it is loaded here, it is also closed."""
    loaded = load_task(task, registry)
    if loaded is not task:
        loaded.close()
    return loaded


def _sort_out_policies(
    plain: Evaluation, how: RunOptions, task: TaskSpec, as_policy: bool
) -> tuple[Evaluation, bool]:
    """Load the models to learn whether all of them are policies.

    If the run will use this process, the evaluation that is returned holds the loaded models, so
    that no checkpoint is read twice.
    """
    with ExitStack() as cleanup:
        models = []
        for source in plain.models:
            models.append(load_model(source, plain.registry))
            if isinstance(source, str):
                cleanup.callback(models[-1].close)
        alone = all(is_policy(model.predictor(task).setup, as_policy) for model in models)
        if how.executor == "local" and (how.workers or 1) == 1:
            cleanup.pop_all()
            plain = attrs.evolve(plain, models=models)
    return plain, alone


def _contexts_that_fit(task: TaskSpec, candidates: int) -> int:
    offline = largest_chunk(attrs.evolve(task, chunk_size=MOST_BATCH_CONTEXTS), ())
    per_step = 8 * (task.action_size + task.state_size + task.observation_size)
    return max(1, min(offline, BATCH_BYTES // (candidates * task.horizon * per_step)))
