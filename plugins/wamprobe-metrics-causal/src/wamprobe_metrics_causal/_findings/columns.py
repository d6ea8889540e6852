"""`mixed-axes` in the actions: the effects fit once an action column is negated or two are swapped.

Where the dynamics are not linear, no reordering of the predicted states undoes such a slip. So a
model whose effects point the wrong way is asked again, with one change to its actions at a time.
"""

import attrs
import numpy as np

from wamprobe import Array, Chunk, Finding, TaskSpec, Trial

from .._accuracy import paths
from .._probes import PROBES
from .._spaces import STATES, WHOLE, coordinates
from . import axes
from .support import Measured, ratio

_CONTEXTS = 16
_MOST_CHANGES = 16
_POOR = 0.85
"""Effects with a cosine above this need no explanation."""
_RESPONDS = 0.1
"""The least length of the predicted effects, over that of the true ones."""


def _changes(task: TaskSpec) -> dict[str, Array]:
    """Matrices [A,A] that undo themselves and keep actions in range, by the slip that each is."""
    ranges = list(zip(task.action_low, task.action_high, strict=True))
    plain = np.eye(task.action_size)
    changes = {
        f"the sign of action column {i} is flipped": plain * (1 - 2 * plain[i])
        for i, (low, high) in enumerate(ranges)
        if low == -high
    }
    for gap in range(1, task.action_size):  # Neighbours are the likeliest to be confused.
        for i in range(task.action_size - gap):
            if ranges[i] == ranges[i + gap] and len(changes) < _MOST_CHANGES:
                step = plain[i] - plain[i + gap]
                swap = plain - np.outer(step, step)
                changes[f"action columns {i} and {i + gap} are swapped"] = swap
    return dict(list(changes.items())[:_MOST_CHANGES])


def _is_worth_asking(trial: Trial) -> bool:
    setup = trial.setup
    if not any(map(trial.has, PROBES)) or trial.sample or trial.chunk.indices[0] >= _CONTEXTS:
        return False
    if setup.sees_truth and setup.lacks(["simulator"]):  # It could only look up the candidates.
        return False
    effects = STATES.effects(trial)[WHOLE]
    pp, py, yy = (
        (x * effects.counted).sum() for x in (effects.dp_dp, effects.dp_dy, effects.dy_dy)
    )
    astray = pp > _RESPONDS**2 * yy and py < _POOR * np.sqrt(pp * yy)
    return astray and not axes.judge(setup, axes.measure(trial))


def measure(trial: Trial) -> dict[str, Array]:
    """[C,1+changes,3]: p·p, p·y and y·y of the effects, first unchanged; NaN where not asked."""
    changes = _changes(trial.task)
    products = np.full((len(trial.chunk), 1 + len(changes), 3), np.nan)
    if changes and _is_worth_asking(trial):
        rows = np.flatnonzero(trial.chunk.indices < _CONTEXTS)
        few = trial.chunk.shared(Chunk.select, rows)
        query, part = few.query(nfe=trial.query.nfe), paths(trial)[WHOLE]
        predictions = [part.predicted[rows]]
        for change in changes.values():
            states = trial.model.ask(attrs.evolve(query, actions=query.actions @ change)).states
            assert states is not None
            predictions.append(coordinates(states, part.groups))
        y = axes.centred(part.true[rows])
        for index, p in enumerate(map(axes.centred, predictions)):
            products[rows, index] = np.stack([p * p, p * y, y * y], axis=-1).sum(axis=(1, 2, 3))
        products[~STATES.effects(trial)[WHOLE].separated] = np.nan
    return {"products": products}


def judge(task: TaskSpec, measured: Measured) -> list[Finding]:
    products = measured["products"]
    pp, py, yy = products[~np.isnan(products[:, 0, 0])].T
    if not pp.size or not pp.sum(axis=1).all():
        return []
    # Each answer is taken at its own scale, so that a wrong gain neither hides nor fakes a mix-up.
    scale = np.sqrt(pp.sum(axis=1) / yy.sum(axis=1))[:, None]
    both, agreed = pp / scale**2 + yy, 2 * py / scale
    errors = both - agreed
    best = 1 + int(errors[1:].sum(axis=1).argmin())
    removed = ratio(errors[0] - errors[best], errors[0])
    if not (removed.above(*axes.REMOVED) and ratio(agreed[best], both[best]).above(*axes.MIXED)):
        return []
    return [
        Finding(
            "mixed-axes",
            f"Its axes are mixed up: {list(_changes(task))[best - 1]}.",
            {"share of squared error gone when the actions are put right": removed.estimate()},
            check_next="Compare the order and signs of the columns of batch.actions, counted from "
            "0, with those of the training data.",
            explains=axes.SYMPTOMS,
        )
    ]
