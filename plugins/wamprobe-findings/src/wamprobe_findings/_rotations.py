"""`rotation-order` and `rotation-unit`: the rotations are right, in another notation."""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, StateGroup, Trial
from wamprobe_metrics_causal.plugin import rotations, squared_angles

from ._corrections import try_correction

_BRANCHES = 4
_FLOOR = 0.1
"""No correction gets credit for removing less than this many degrees, squared."""
_OBVIOUS = 0.99
_CHECK_NEXT = {
    "rotation-order": "Libraries disagree: MuJoCo and PyTorch3D write quaternions as wxyz, SciPy "
    "and robosuite as xyzw. Convert the model's output, or correct the group's axes.",
    "rotation-unit": "Convert the model's angles, or correct the group's unit.",
}

Slip = tuple[str, str]
"""A finding's id, and what is wrong in words."""


def _measure(trial: Trial) -> dict[str, Array]:
    """[C,2,K,2,D] per group: both sides at the first and the last step."""
    sides = trial.predicted.states, trial.true_states
    return {
        group.name: np.stack(
            [
                side[:, :_BRANCHES, [0, -1]][..., group.indices]
                for side in sides
                if side is not None
            ],
            axis=1,
        )
        for group in rotations(trial.setup)
    }


def _corrected(group: StateGroup, values: Array) -> Iterator[tuple[Slip, Array]]:
    """The predicted columns [...,D] with each slip undone."""
    if group.kind == "quaternion":
        orders = {"has w last, not first": [3, 0, 1, 2], "has w first, not last": [1, 2, 3, 0]}
    elif group.kind == "angle":
        sines = np.equal(group.axes, "sin") if group.axes else np.zeros(0, bool)
        swapped = np.empty(len(sines), int)
        swapped[sines], swapped[~sines] = np.flatnonzero(~sines), np.flatnonzero(sines)
        orders = {"has its cosines and sines swapped": swapped.tolist()} if group.axes else {}
    else:
        axes = group.axes or "xyz"
        orders = {
            f"has the order {', '.join(axes[at] for at in np.argsort(order))}, not "
            f"{', '.join(axes)}": list(order)
            for order in list(itertools.permutations(range(3)))[1:]
        }
    for words, order in orders.items():
        rows = values.reshape(*values.shape[:-1], -1, len(order))
        yield ("rotation-order", words), rows[..., order].reshape(values.shape)
    if group.kind != "quaternion" and "sin" not in group.axes:
        if group.unit == "deg":
            yield ("rotation-unit", "is in radians, not degrees"), np.degrees(values)
        else:
            yield ("rotation-unit", "is in degrees, not radians"), np.radians(values)


def _find(case: Case, group: StateGroup) -> Finding | None:
    predicted, true = case.measured[group.name].swapaxes(0, 1)

    def errors(values: Array) -> Array:
        return np.asarray(squared_angles(group, values, true).mean(axis=(1, 2, 3)) + _FLOOR)

    readings = dict(_corrected(group, predicted))
    members = {slip: errors(values) for slip, values in readings.items()}
    tried = try_correction(errors(predicted), members, case.episodes)
    if not tried.works:
        return None
    # Dividing any noise by 57 brings it near a truth that hardly turns. So the corrected rotations
    # must also fit their own contexts far better than they fit others.
    name, words = tried.choice
    elsewhere = errors(np.roll(readings[tried.choice], len(true) // 2, axis=0))
    obvious = name == "rotation-order" and tried.removed.value >= _OBVIOUS
    if not (obvious or attrs.evolve(tried, before=elsewhere).works):
        return None
    evidence = {"share of the squared rotation error that this explains": tried.removed.estimate()}
    return Finding(name, f"Its rotation {group.name!r} {words}.", evidence, _CHECK_NEXT[name])


def _judge(case: Case) -> list[Finding]:
    return [found for group in rotations(case.setup) if (found := _find(case, group))]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("states",), contexts=256)
