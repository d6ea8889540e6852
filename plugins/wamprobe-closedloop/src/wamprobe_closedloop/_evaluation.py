"""Builds the evaluation of either command from a task, models and options."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import attrs

from wamprobe import RunRecord, load_task
from wamprobe.plugin import Evaluation, RunOptions, largest_chunk, load_model, run_evaluation
from wamprobe_core import Registry, Task, TaskSpec, UsageError, View

from ._baselines import baselines_on
from ._contract import Contract
from ._exploitation import CURVE_COUNTS
from ._judging.checks import check_pairings
from ._judging.metrics import judging_metrics
from ._metrics import control_metrics
from ._replay import MOST_FRAMES, thumbnail
from ._roles import is_policy, state_reader

DEFAULT_CURVE = 256
MOST_BATCH_CONTEXTS = 256
_BATCH_BYTES = 2**29


def closed_loop(
    model: Any, task: str | Task, contexts: int | None = None, seed: int = 0, **options: Any
) -> RunRecord:
    """Control a task with a model, or with each of a list. Files are written only with `output`.

    `options` are `registry` and those of `wamprobe closed-loop`, such as `planner="cem"`,
    `steps=20`, `curve=0` or `output`.
    """
    how = RunOptions.take(options, "wamprobe_closedloop.closed_loop")
    evaluation = make_evaluation("closed-loop", how, model, task, contexts, seed, **options)
    return run_evaluation(evaluation, how)


def judge_policies(
    model: Any,
    policies: Any,
    task: str | Task,
    contexts: int | None = None,
    seed: int = 0,
    **options: Any,
) -> RunRecord:
    """Run each policy inside a model, or inside each of a list, and in the simulator.

    `options` are `registry` and those of `wamprobe judge-policies`, such as `steps=40` or `output`.
    Files are written only with `output`.
    """
    how = RunOptions.take(options, "wamprobe_closedloop.judge_policies")
    options["policies"] = policies
    evaluation = make_evaluation("judge-policies", how, model, task, contexts, seed, **options)
    return run_evaluation(evaluation, how)


def make_evaluation(
    kind: str,
    how: RunOptions,
    models: Any,
    task: str | Task,
    contexts: int | None,
    seed: int,
    registry: Registry | None = None,
    nfe: int | None = None,
    batch_contexts: int | None = None,
    **options: Any,
) -> Evaluation:
    """The evaluation of the command `kind`. `options` are those that only this command has."""
    if batch_contexts is not None and batch_contexts < 1:
        raise UsageError(f"a batch needs at least 1 context, not {batch_contexts}")
    registry = registry or Registry()
    plain = Evaluation(task=task, models=models, contexts=contexts, seed=seed, registry=registry)
    loaded = _look_at(task, registry)
    build = partial(_control, how) if kind == "closed-loop" else _judging
    built: Evaluation = build(plain, loaded, **options)
    start = {"from_reset": True} if loaded.defines("reset_contexts") else {}
    assert built.contract and built.chunk_size is not None
    return attrs.evolve(
        built,
        kind=kind,
        marks=False,
        nfe=nfe,
        chunk_size=batch_contexts or max(1, min(built.chunk_size, MOST_BATCH_CONTEXTS)),
        contract={**built.contract, **start},
    )


def _control(
    how: RunOptions,
    plain: Evaluation,
    task: Task,
    curve: int = DEFAULT_CURVE,
    baselines: bool | None = None,
    **options: Any,
) -> Evaluation:
    if curve not in (0, *CURVE_COUNTS):
        limits = f"from {CURVE_COUNTS[0]} to {CURVE_COUNTS[-1]}"
        raise UsageError(f"curve must be 0 or a power of two {limits}, not {curve}")
    spec, contract = task.spec, Contract.settle(task.spec, **options)
    only_policies = False
    if spec.policy_options or contract.ends_at_success:
        plain, only_policies = _load_models(plain, how, spec, contract.as_policy)
    if only_policies and spec.policy_options and isinstance(plain.task, str):
        benchmark = ",".join([plain.task, *map("=".join, spec.policy_options.items())])
        plain, spec = attrs.evolve(plain, task=benchmark), _look_at(benchmark, plain.registry).spec
        contract = Contract.settle(spec, **options)
    if baselines is None:
        baselines = not (only_policies and contract.ends_at_success)
    rows, left_out = baselines_on(task) if baselines else ([], {})
    curve = 0 if only_policies else curve
    step_bytes = 8 * (spec.action_size + spec.state_size + spec.observation_size)
    context_bytes = max(contract.candidates, curve) * spec.horizon * step_bytes
    ranked_together = largest_chunk(attrs.evolve(spec, chunk_size=MOST_BATCH_CONTEXTS), ())
    return attrs.evolve(
        plain,
        baselines=rows,
        branches=baselines or not only_policies,
        metrics=control_metrics(contract, spec, plain.registry, curve, baselines, only_policies),
        chunk_size=min(ranked_together, _BATCH_BYTES // context_bytes),
        contract=contract.to_dict(),
        settings={"curve": curve, **({"left_out": left_out} if left_out else {})},
    )


def _judging(
    plain: Evaluation,
    task: Task,
    policies: Any,
    steps: int | None = None,
    prefix: int | None = None,
    full_windows: bool = False,
) -> Evaluation:
    plain, spec = attrs.evolve(plain, policies=policies), task.spec
    if not plain.policies:
        raise UsageError("name at least one policy")
    by_success, reader = task.defines("succeeds"), state_reader(plain.registry)
    if not (by_success or {"scorer", "rewards"} & set(spec.provides)):
        raise UsageError(
            f"task {spec.name!r} cannot tell success or a return from a model's output, so no "
            "policy can be judged inside a model; it needs succeeds(), a scorer or rewards"
        )
    contract = Contract.settle(
        spec, steps=steps, prefix=prefix, full_windows=full_windows, ends_at_success=by_success
    )
    contract = attrs.evolve(contract, own_interval=prefix is None)
    episode_bytes = 16 * contract.steps * (spec.state_size + 2 * spec.action_size)
    if views := [View(*camera) for camera in spec.cameras.items()]:
        height, width = thumbnail(views[0]).size
        episode_bytes += 3 * (MOST_FRAMES + 2) * height * width
        episode_bytes += 3 * spec.horizon * sum(view.size[0] * view.size[1] for view in views)
    return attrs.evolve(
        plain,
        check=partial(check_pairings, contract, reader),
        branches=False,
        metrics=judging_metrics(contract, reader),
        chunk_size=_BATCH_BYTES // (len(plain.policies) * episode_bytes),
        contract={"steps": contract.steps, "prefix": prefix, "ends_at_success": by_success},
        settings={"full_windows": full_windows},
    )


def _look_at(task: str | Task, registry: Registry) -> Task:
    """The task, only for reading its spec and methods. If it is loaded here, it is also closed."""
    loaded = load_task(task, registry)
    if loaded is not task:
        loaded.close()
    return loaded


def _load_models(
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
