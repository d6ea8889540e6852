"""The findings on positions, whether these are a model's states or what a reader saw.

The corrections are tried from the most to the least sweeping, and a cause ends the search.
"""

import attrs
import numpy as np

from wamprobe_core import Array, Case, Finding, Trial
from wamprobe_core.plugin import MIN_SAMPLES

from .._corrections import simplest
from . import actions, corrections, motion, size, soundness
from .causes import evidence, finding, named
from .corrections import Tried
from .motion import Motion, Scene, squares
from .response import ASSOCIATED, NO_SPREAD, ignores
from .support import listed, prefixed, under

_ASTRAY = 0.2
"""The squared error, as a share of the squared effects, from which other actions are tried."""
_FAR_ASTRAY = 2
"""The same on a log. There, a slip that errs less shows in the paths, which costs no call."""
_NO_GAIN = 0.05, 0.5
_SENTENCES = {
    "reversed-effect": "It moves {} the opposite way to the action's true effect.",
    "mixed-axes": "Its axes are mixed up: {}.",
    "rotated-frame": "Its effects are turned: those on {}.",
}
_LIKE_A_GAIN = ("relative-actions", "time-offset")
"""Undoing these in the actions also enlarges the effects, so a wrong gain goes first."""
_OF_STATES_ONLY = ("inaccurate", "too-few-contexts")
"""A reader's own error would pass for these."""


def measure(trial: Trial) -> dict[str, Array]:
    """What `judge` needs. A model whose effects are astray is asked again, with other actions."""
    measured = motion.measure(trial)
    scene = None
    if actions.can_ask(trial):
        scene = Scene.of(trial.setup, measured, None)
    asked = actions.measure(trial, scene if scene and _is_unexplained(scene.lead) else None)
    return measured | prefixed("actions", asked)


def _is_unexplained(lead: Motion) -> bool:
    astray = _ASTRAY if lead.has_branches else _FAR_ASTRAY
    if lead.share(lead.error(lead.p)) < astray or lead.share(lead.inner(lead.p)) < 1e-3:
        return False
    tried = [*corrections.rewirings(lead), *corrections.retimings(lead)]
    return not any(c.removed.value > 0.75 and lead.share(c.after) < _ASTRAY for c in tried)


def judge(case: Case, reader: str = "") -> list[Finding]:
    """The findings of one model. `reader` names what saw the positions, if they are not states."""
    scene = Scene.of(case.setup, case.measured, case.episodes)
    if reader:
        seen = _causes(case, scene, _slip(case, scene))
        return [_seen_by(reader, f) for f in seen if f.id not in _OF_STATES_ONLY]
    taken = case.measured["taken"]
    broken, found = soundness.broken_truth(case, scene, taken)
    scene = scene.without(broken) if found else scene
    blown, diverged = soundness.diverging(case, scene)
    scene = scene.without(blown) if diverged else scene
    found += diverged
    if found and np.nansum(scene.whole.counted) < MIN_SAMPLES:
        return found
    if leaked := soundness.copied(case, scene, taken):
        return found + leaked
    forced = soundness.teacher_forced(case, scene, taken)
    slip = _slip(case, scene)
    # A slip in absolute actions throws even the first step far off, which would look misplaced.
    causes = ([] if slip else _misplaced(case, scene)) or _causes(case, scene, slip, forced)
    # Contexts that were left out explain nothing about the others.
    return [attrs.evolve(f, explains=()) if causes else f for f in found] + causes


def _slip(case: Case, scene: Scene) -> Tried | None:
    """The correction of its actions that works, unless a wrong gain explains as much."""
    slip = actions.correction(case, scene, under("actions", case.measured))
    is_like_a_gain = slip and slip.choice.id in _LIKE_A_GAIN and scene.lead.has_branches
    return None if is_like_a_gain and size.wrong_size(scene, scene.lead) else slip


def _seen_by(reader: str, found: Finding) -> Finding:
    """What a reader sees settles what the overlap of pixels or latents only suggests."""
    text = f"{found.text.removesuffix('.').replace(' states ', ' positions ')}, as {reader} shows."
    return attrs.evolve(found, text=text, explains=("wrong-futures", "ignores-actions"))


def _misplaced(case: Case, scene: Scene) -> list[Finding]:
    whole = scene.whole
    if whole.share(whole.inner(whole.predicted - whole.true)) < 0.03:
        return []
    if unanchored := soundness.unanchored(scene):
        # Later steps have lost the earlier ones, so only the first shows that actions are read.
        return unanchored + ([] if whole.gain(0).above(0.2, 0.1) else _blind(case, whole))
    if (reordered := soundness.other_contexts(case, scene)) and not _rewired(scene):
        return [named(reordered)]
    return soundness.rescaled(scene)


def _causes(
    case: Case, scene: Scene, slip: Tried | None, forced: list[Finding] | None = None
) -> list[Finding]:
    if miswired := _rewired(scene):
        return miswired
    still = size.frozen_groups(scene)
    if mistimed := _mistimed(scene):
        return mistimed + size.frozen(scene, still)
    if slip := slip or _reordered(case, scene):
        return [named(slip)]
    if not still and (blind := _blind(case, scene.whole)):
        return blind
    return forced or size.judge(case.setup, scene, case.measured.get("noop"))


def _rewired(scene: Scene) -> list[Finding]:
    tried = [corrections.rewiring(group, group is scene.lead) for group in scene.groups]
    if not (working := [correction for correction in tried if correction]):
        return []
    # The lead group tells the fault best: the others move only where it touches them.
    name = working[0].choice.id
    alike = [correction for correction in working if correction.choice.id == name]
    parts = [correction.choice.text for correction in alike]
    text = _SENTENCES[name].format(listed(parts) if name == "reversed-effect" else "; ".join(parts))
    return [finding(name, text, {k: v for each in alike for k, v in evidence(each).items()})]


def _mistimed(scene: Scene) -> list[Finding]:
    for subject in scene.subjects:
        found = corrections.retiming(subject)
        if found and found.choice.id == "time-offset":
            who = "Its states are" if subject is scene.whole else f"Its group {subject.name!r} is"
            return [finding("time-offset", f"{who} {found.choice.text}.", evidence(found))]
        if found and found.choice.id:
            return [named(found)]
    return []


def _reordered(case: Case, scene: Scene) -> Tried | None:
    whole = scene.whole
    if whole.predicted.shape[1] < 3 or whole.share(whole.error(whole.p)) < _ASTRAY:
        return None
    # Only a file can have been sorted by name.
    ranks = None if case.setup.answers_again else case.measured["name ranks"]
    return simplest(corrections.reorderings(whole, ranks))


def _blind(case: Case, whole: Motion) -> list[Finding]:
    """`ignores-actions`. One true future cannot show it, as a model may guess the move."""
    if not whole.has_branches:
        return []
    p, y = whole.p[:, :, -1:], whole.y[:, :, -1:]
    spread = whole.ratio(np.sqrt(squares(p)[:, 0]), np.sqrt(squares(y)[:, 0]))
    shown = {"predicted over true spread between branches": spread}
    if spread.below(*NO_SPREAD):
        return [ignores(case, "It predicts the same states whatever the action.", shown)]
    if p.shape[1] < 3 or not (gain := whole.gain()).near(0, *_NO_GAIN):
        return []
    association = whole.ratio(_association(p[:, :, 0], y[:, :, 0]), np.ones(len(p)))
    if association.above(*ASSOCIATED):
        return []
    text = "Its states differ between branches, but in ways unrelated to the action."
    return [ignores(case, text, shown | {"gain": gain, "association with the truth": association})]


def _association(predicted: Array, true: Array) -> Array:
    """[C]: `ads_effect` of centred ends [C,K,D]."""
    grams = [ends @ ends.swapaxes(1, 2) for ends in (predicted, true)]
    first, second = (g / (np.linalg.norm(g, axis=(1, 2), keepdims=True) + 1e-300) for g in grams)
    chance = first.trace(0, 1, 2) * second.trace(0, 1, 2) / (true.shape[1] - 1)
    return np.asarray((first * second).sum(axis=(1, 2)) - chance)
