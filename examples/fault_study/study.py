"""Runs many planted models on each suite, so that they share its truth."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

import attrs
import numpy as np

from wamprobe import Array, Candidates, Chunk, Contexts, Futures, Registry, Task, View, load_task
from wamprobe.plugin import Evaluation, run_evaluation

from .faults import FAULTS, HEALTHY
from .learned import Learned, LearnedLate
from .planted import plant

CONTEXTS = 50
TRAINING_CONTEXTS = 100
WIRING = frozenset(
    {"reversed-effect", "time-offset", "mixed-axes", "ignores-start"}
    | {"reads-action-name", "reads-batch-position", "reads-goal"}
)
# The findings gather their own evidence; one metric of each kind sets them all off.
_PROBES = "masked_action_dependence", "shuffle_consistency", "goal_sensitivity"
_METRICS = [
    *("top1_regret", "psnr", "ssim", "global_ssim"),
    *(
        prefix + name
        for prefix in ("", "pixel_", "latent_")
        for name in ("branch_identification", *_PROBES)
    ),
]


@attrs.frozen
class Row:
    label: str
    wanted: str | None
    """The finding that should appear."""
    unwanted: frozenset[str] | None = None
    """For a model with no planted fault, the findings that are false; by default any."""


LEARNED = Row("learned, rightly wired", None, WIRING)
LEARNED_LATE = Row("learned, one step late", "time-offset")
DULL = Row("actions shrunk to nothing", "uninformative-task")
Outcomes = dict[Row, list[set[str]]]
"""The ids that were found in each run."""


class Dull(Task):
    """A task whose candidates differ from the no-op by a millionth of what they did."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.spec = attrs.evolve(task.spec, provides=("initial_state", "noop"))

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        return self._task.make_contexts(indices, seeds)

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        proposed = self._task.propose(contexts, seeds, count)
        noop = proposed.actions[np.arange(len(contexts)), proposed.noop][:, None]
        return attrs.evolve(proposed, actions=noop + 1e-6 * (proposed.actions - noop))

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        return self._task.rollout(contexts, actions, views)


def study(name: str, suites: int, draws: int, seed: int = 0) -> Outcomes:
    """Each fault in `draws` models on each of `suites` sets of contexts."""
    registry = Registry()
    outcomes: Outcomes = defaultdict(list)

    def run(task: Task, suite: int, models: list[tuple[Row, object]]) -> None:
        evaluation = Evaluation(
            task=task,
            models=[model for _, model in models],
            contexts=CONTEXTS,
            seed=suite,
            metrics=_METRICS,
            chunk_size=CONTEXTS,
            registry=registry,
        )
        record = run_evaluation(evaluation)
        for (row, _), model_id in zip(models, record.tables, strict=True):
            outcomes[row].append({finding["id"] for finding in record.findings(model_id)})

    with closing(load_task(name, registry)) as task:
        training = Chunk.make(task, seed + suites, range(TRAINING_CONTEXTS))
        faults = [fault for fault in FAULTS + HEALTHY if fault.applies(task.spec)]
        for suite in range(seed, seed + suites):
            models: list[tuple[Row, object]] = []
            for draw in range(draws):
                for index, fault in enumerate(faults):
                    model = plant(fault, f"{index}-{draw}", [suite, draw, index])
                    models.append((Row(fault.label, fault.finding), model))
                models.append((LEARNED, Learned(training, f"learned-{draw}", [suite, draw])))
                models.append((LEARNED_LATE, LearnedLate(training, f"late-{draw}", [suite, draw])))
            run(task, suite, models)
            run(Dull(task), suite, [(DULL, plant(HEALTHY[0], "healthy", [suite]))])
    return outcomes


def hits(row: Row, runs: list[set[str]]) -> int:
    """The runs that name the planted fault or, where there is none, have a false finding."""
    if row.wanted:
        return sum(row.wanted in found for found in runs)
    return sum(bool(found & row.unwanted if row.unwanted else found) for found in runs)
