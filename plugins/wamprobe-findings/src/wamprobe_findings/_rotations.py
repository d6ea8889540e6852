"""`rotation-order` and `rotation-unit`: the rotations are right, in another notation."""

import itertools
from collections.abc import Iterator

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, StateGroup, Trial
from wamprobe_metrics_causal.plugin import rotations, squared_angles

from . import _cards as cards
from ._evidence import NEGLIGIBLE, Cause, try_correction
from ._paths import BRANCHES


def _measure(trial: Trial) -> dict[str, Array]:
    """[C,2,K,2,D] per group: both sides at the first and the last step."""
    assert trial.predicted.states is not None
    ends = [side[:, :BRANCHES, [0, -1]] for side in (trial.predicted.states, trial.true_states)]
    return {g.name: np.stack(ends, axis=1)[..., g.indices] for g in rotations(trial.setup)}


def _orders(group: StateGroup) -> dict[str, list[int]]:
    if group.kind == "quaternion":
        return {"has w last, not first": [3, 0, 1, 2], "has w first, not last": [1, 2, 3, 0]}
    if group.kind == "angle":
        sines = np.array([axis == "sin" for axis in group.axes], bool)
        swapped = np.empty(len(sines), int)
        swapped[sines], swapped[~sines] = np.flatnonzero(~sines), np.flatnonzero(sines)
        return {"has its cosines and sines swapped": swapped.tolist()} if group.axes else {}
    axes = group.axes or "xyz"
    return {
        f"has the order {', '.join(axes[at] for at in np.argsort(order))}, not "
        f"{', '.join(axes)}": list(order)
        for order in list(itertools.permutations(range(3)))[1:]
    }


def _corrected(group: StateGroup, values: Array) -> Iterator[tuple[Cause, Array]]:
    """The predicted columns [...,D] with each fault undone."""
    subject = f"Its rotation {group.name!r}"
    for words, order in _orders(group).items():
        rows = values.reshape(*values.shape[:-1], -1, len(order))
        cause = Cause(cards.ROTATION_ORDER, f"{subject} {words}.", "Reordering it")
        yield cause, rows[..., order].reshape(values.shape)
    if group.kind != "quaternion" and "sin" not in group.axes:
        words = "radians, not degrees" if group.unit == "deg" else "degrees, not radians"
        cause = Cause(cards.ROTATION_UNIT, f"{subject} is in {words}.", "Converting it")
        yield cause, np.degrees(values) if group.unit == "deg" else np.radians(values)


def _find(case: Case, group: StateGroup) -> list[Finding]:
    predicted, true = case.measured[group.name].swapaxes(0, 1)

    def errors(values: Array) -> Array:
        return np.asarray(squared_angles(group, values, true).mean(axis=(1, 2, 3)))

    members = {cause: errors(values) for cause, values in _corrected(group, predicted)}
    # Dividing any noise by 57 brings it near a truth that hardly turns. So the corrected rotations
    # must fit far better than those of other contexts do.
    baseline = errors(np.roll(true, len(true) // 2, axis=0))
    if group.kind == "quaternion":
        baseline = np.maximum(baseline, NEGLIGIBLE * errors(predicted))
    tried = try_correction(case, errors(predicted), members, baseline)
    return [tried.finding(tried.choice, of=" of that rotation")] if tried.works else []


def _judge(case: Case) -> list[Finding]:
    return [found for group in rotations(case.setup) for found in _find(case, group)]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("states",), contexts=256)
