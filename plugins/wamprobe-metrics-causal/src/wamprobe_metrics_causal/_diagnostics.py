"""Two measures of the task itself, per position group."""

import attrs
import numpy as np

from wamprobe_core import Chunk, MetricCard, TaskDiagnostic, Values
from wamprobe_core.plugin import Result

from ._effects import differences, length
from ._groups import coordinates
from ._spaces import STATES


def _separation(chunk: Chunk) -> Result:
    spec, finals = chunk.spec, chunk.truth.states[:, :, -1]
    return {
        group.name: Values(length(differences(coordinates(finals, [group]))).mean(axis=1))
        for group in (spec.position_groups if spec.branches > 1 else ())
    }


def _noop_drift(chunk: Chunk) -> Result:
    ends = chunk.truth.states[np.arange(len(chunk)), chunk.candidates.noop, -1]
    moves = ends - chunk.contexts.state
    return {
        group.name: Values(length(coordinates(moves, [group])))
        for group in chunk.spec.position_groups
    }


_SEPARATION = MetricCard(
    name="branch_separation",
    version=STATES.version,
    family="The task",
    definition="How far apart the task's branches truly end. It is the mean distance between a "
    "group's final positions, over all pairs of branches.",
    requires=("states",),
    unit="position",
    range=(0, None),
    direction="none",
    misleads="It compares only within one task.",
    interval="unbounded",
)
_DRIFT = attrs.evolve(
    _SEPARATION,
    name="noop_drift",
    definition="How far a group truly moves under the no-op.",
    requires=("states", "initial_state", "noop"),
    misleads="Controllers settle and objects fall, so a value above 0 is no fault.",
)
DIAGNOSTICS = [TaskDiagnostic(_SEPARATION, _separation), TaskDiagnostic(_DRIFT, _noop_drift)]
