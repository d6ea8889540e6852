"""Builds the evaluation of `judge-policies` from a task, models and policies."""

from functools import partial
from typing import Any

import attrs

from wamprobe import RunRecord
from wamprobe.plugin import Evaluation, RunOptions, run_evaluation
from wamprobe_core import Registry, Task, UsageError, View

from .._contract import Contract
from .._evaluation import BATCH_BYTES, MOST_BATCH_CONTEXTS, check_batch, look_at, start_rule
from .._reading import state_reader
from .._replay import MOST_FRAMES, thumbnail
from .metrics import judging_metrics
from .pairing import check_pairings


def judge_policies(
    model: Any,
    policies: Any,
    task: str | Task,
    contexts: int | None = None,
    seed: int = 0,
    *,
    registry: Registry | None = None,
    **options: Any,
) -> RunRecord:
    """Run each policy inside a model, or inside each of a list, and in the simulator.

    `options` are those of `wamprobe judge-policies`, such as `steps=40` or `output`. Files are
    written only with `output`.
    """
    how = RunOptions.take(options, "wamprobe_closedloop.judge_policies")
    evaluation = make_evaluation(
        model, policies, task, contexts, seed, registry or Registry(), **options
    )
    return run_evaluation(evaluation, how)


def make_evaluation(
    models: Any,
    policies: Any,
    task: str | Task,
    contexts: int | None,
    seed: int,
    registry: Registry,
    *,
    steps: int | None = None,
    prefix: int | None = None,
    full_windows: bool = False,
    batch_contexts: int | None = None,
    nfe: int | None = None,
) -> Evaluation:
    plain = Evaluation(
        task=task, models=models, policies=policies, contexts=contexts, seed=seed, registry=registry
    )
    if not plain.policies:
        raise UsageError("name at least one policy")
    check_batch(batch_contexts)
    loaded = look_at(task, registry)
    spec = loaded.spec
    by_success = loaded.defines("succeeds")
    if not (by_success or {"scorer", "rewards"} & set(spec.provides)):
        raise UsageError(
            f"task {spec.name!r} cannot tell success or a return from a model's output, so no "
            "policy can be judged inside a model; it needs succeeds(), a scorer or rewards"
        )
    contract = Contract.settle(
        spec, steps=steps, prefix=prefix, full_windows=full_windows, ends_at_success=by_success
    )
    contract = attrs.evolve(contract, own_interval=prefix is None)
    rules = {"steps": contract.steps, "prefix": prefix, "ends_at_success": by_success}
    reader = state_reader(registry)
    return attrs.evolve(
        plain,
        kind="judge-policies",
        check=partial(check_pairings, contract, reader),
        branches=False,
        marks=False,
        metrics=judging_metrics(contract, reader),
        nfe=nfe,
        chunk_size=batch_contexts or _contexts_that_fit(loaded, contract, len(plain.policies)),
        contract=rules | start_rule(loaded),
        settings={"full_windows": full_windows},
    )


def _contexts_that_fit(task: Task, contract: Contract, policies: int) -> int:
    spec = task.spec
    episode = 16 * contract.steps * (spec.state_size + 2 * spec.action_size)
    if views := [View(*camera) for camera in spec.cameras.items()]:
        height, width = thumbnail(views[0]).size
        episode += 3 * (MOST_FRAMES + 2) * height * width
        episode += 3 * spec.horizon * sum(view.size[0] * view.size[1] for view in views)
    return max(1, min(MOST_BATCH_CONTEXTS, BATCH_BYTES // (policies * episode)))
