"""Trains networks on a task, runs them as they are, and plants each fault in the good ones."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import attrs

from wamprobe import Chunk, Registry, RunRecord, Task, load_task
from wamprobe.plugin import Evaluation, run_evaluation

from .faults import FAULTS, Fault, Model, Stored
from .network import Network, train
from .tasks import TASKS

CONTEXTS = 50
TRAINING_CONTEXTS = 200
FOLLOWS = 0.8
"""The `effect_direction` from which faults are planted in a network."""
WIRING = frozenset(
    {"reversed-effect", "mixed-axes", "rotated-frame", "wrong-order", "time-offset"}
    | {"relative-actions", "ignores-start", "scores-reversed", "truth-leak", "broken-truth"}
    | {"action-scale", "state-scale", "rotation-order", "rotation-unit"}
    | {"reads-action-name", "reads-batch-position", "reads-goal", "not-repeatable"}
)
_METRICS = "effect_direction", "effect_gain", "relative_error"


@attrs.frozen
class Outcome:
    """The causes that were named for one network, with one fault or none."""

    fault: Fault | None
    found: frozenset[str]
    asked: float = 0
    """The rows that a rightly wired network was asked for, over contexts times branches."""

    @property
    def is_named(self) -> bool:
        """Whether its fault was named, with at most one other cause."""
        return self.fault is not None and self.fault.finding in self.found and len(self.found) <= 2


def study(name: str, suites: int, networks: int, seed: int = 0) -> list[Outcome]:
    """`networks` new networks on each of `suites` sets of contexts."""
    registry, outcomes = Registry(), []
    with closing(TASKS[name]() if name in TASKS else load_task(name, registry)) as task:
        data = Chunk.make(task, seed + suites, range(TRAINING_CONTEXTS))
        for suite in range(seed, seed + suites):
            trained = [train(data, [suite, index]) for index in range(networks)]
            outcomes += on_suite(task, suite, trained, registry)
    return outcomes


def on_suite(
    task: Task, suite: int, networks: Sequence[Network], registry: Registry
) -> Iterator[Outcome]:
    def run(models: Sequence[object]) -> RunRecord:
        evaluation = Evaluation(
            task=task,
            models=models,
            contexts=CONTEXTS,
            seed=suite,
            metrics=_METRICS,
            marks=False,
            registry=registry,
        )
        return run_evaluation(evaluation)

    def found(record: RunRecord, *models: str) -> frozenset[str]:
        return frozenset(
            finding["id"]
            for model in models
            for finding in record.findings(model)
            if finding.get("kind") != "where"
        )

    # Some findings are for live models only, and some for files.
    models = [Model(f"live-{i}", network, task.spec) for i, network in enumerate(networks)]
    plain = run(models + [Stored(f"stored-{i}", n, task.spec) for i, n in enumerate(networks)])
    planted = {}
    for index, network in enumerate(networks):
        live = f"live-{index}"
        asked = models[index].rows / (CONTEXTS * task.spec.branches)
        yield Outcome(None, found(plain, live, f"stored-{index}"), asked)
        if plain.metric("effect_direction", live).value >= FOLLOWS:
            for number, fault in enumerate(FAULTS):
                if fault.applies(task.spec):
                    name = f"{number}-{index}"
                    planted[name] = fault, fault.plant(name, network, task.spec)
    if planted:
        record = run([model for _, model in planted.values()])
        yield from (Outcome(fault, found(record, name)) for name, (fault, _) in planted.items())
