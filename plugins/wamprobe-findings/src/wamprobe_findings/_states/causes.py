"""What each cause is called, what to check next, and which findings are its symptoms."""

from collections.abc import Mapping

import attrs

from wamprobe_core import Estimate, Finding

from .._corrections import Correction

SYMPTOMS: tuple[str, ...] = ("inaccurate", "wrong-futures")
"""The findings that say that a model is wrong, and not why."""
_WRONG_WAY = ("reversed-effect", "mixed-axes", "rotated-frame", "wrong-order")
"""Futures that go the wrong way reverse the scores computed from them, and can have no gain."""

_AXES = (
    "Compare the order and signs of the action and state columns, counted from 0, with those of "
    "the training data. Images count y downwards; simulators seldom do."
)
_SIZE = (
    "Check the scaling and normalisation of actions and states, their units and the time step. If "
    "these are right, the network has not yet learnt the effect's size."
)
ADVICE = {
    "reversed-effect": "Check the sign of the actions, and that a predicted change is added to the "
    "state and was trained as next minus current.",
    "mixed-axes": _AXES,
    "rotated-frame": "Check the frame of reference of its actions and states: the world's, the "
    "robot's or a camera's, and that camera's pose in the training data.",
    "wrong-order": "Row i of the output must answer row i of the input. In files, save "
    "context_ids and action_names with the predictions, so that rows are matched by name.",
    "time-offset": "Step 0 of a prediction is the state after the first action. Check that the "
    "output does not start with the initial state or skip a step, and that training paired each "
    "action with the state that it led to. A model that leaves out a controller's lag looks early "
    "too.",
    "relative-actions": "Check whether it was trained on relative actions (a move per step) or "
    "absolute ones (a target, or an offset from the start), and convert the task's to those.",
    "ignores-start": "Return absolute states: add batch.state to predicted changes, or set "
    "residual=True for a one-step network in the torch adapter.",
    "state-scale": "Return states in the data's own units and frame of reference. Check that their "
    "normalisation is undone.",
    "weak-effect": _SIZE,
    "strong-effect": _SIZE,
    "frozen-group": "Check that those columns are predicted, not copied from the input, that the "
    "loss weighs them, and that the training data holds contacts.",
    "noop-drift": "Look for an offset in the normalisation of actions or states, and check that "
    "the training data holds steps in which the robot does nothing.",
    "diverges": "Look at those contexts: they may lie outside the training data, or the rollout "
    "feeds on its own error. The means include them; the other findings leave them out.",
    "broken-truth": "Record those contexts again, with automatic resets off and a copy of the "
    "state at each step. The metrics include them; the other findings leave them out.",
    "truth-leak": "Give the model the initial state and the actions only, and feed it its own "
    "predictions. Check that the file holds its output, and none of its targets.",
}
_VOIDING = ("broken-truth", "truth-leak")


def finding(name: str, text: str, evidence: Mapping[str, Estimate]) -> Finding:
    symptoms = SYMPTOMS
    if name in _WRONG_WAY:
        symptoms += ("scores-reversed", "looks-right-moves-wrong", "ignores-actions")
    return Finding(name, text, evidence, ADVICE[name], symptoms, voids=name in _VOIDING)


@attrs.frozen
class Cause:
    """What it means if a correction works."""

    id: str
    text: str
    """A sentence or, where several groups may share one, its part about one group."""
    undone: str
    """Ends the label "share of squared error gone when"."""


def evidence(correction: Correction[Cause]) -> dict[str, Estimate]:
    label = f"share of squared error gone when {correction.choice.undone}"
    return {label: correction.removed.estimate()}


def named(correction: Correction[Cause]) -> Finding:
    return finding(correction.choice.id, correction.choice.text, evidence(correction))
