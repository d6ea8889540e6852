"""How far each group moves, and `inaccurate` for the error that nothing explains."""

import attrs
import numpy as np

from wamprobe_core import Array, Finding, Setup
from wamprobe_core.plugin import format_number
from wamprobe_metrics_causal._effects import divide, dot, length

from .._corrections import simplest
from .._evidence import Quantity
from .causes import SYMPTOMS, finding
from .corrections import resized
from .motion import Motion, Scene, squares
from .support import listed, too_few

_WEAK = 0.8, 0.9
"""The gain, and the most that its interval may reach."""
_STRONG = 1.25, 1.1
_PLAUSIBLE = 0.6, 1.6
"""A gain's interval must lie within this before silence means that the size is right."""
_FOLLOWS = 0.5, 0.25
_NO_GAIN = 0.1, 0.4
_STILL = 0.1
"""A still group's squared motion beyond noise, over the true one."""
_NOISE = 0.06
"""An error per coordinate up to this share of the true separation needs no explanation."""
_DRIFT = 0.13, 0.07
"""As a share of the true separation: the drift, and the least that its interval may reach."""
_INACCURATE = 0.3, 0.2
"""The same for the final error."""
_FAR = 3
"""A final error beyond this is more likely a slip than poor training."""
_FAR_OFF = (
    "No single correction that was tried explains this, but training alone seldom errs so far. "
    "Check the units and the normalisation of its actions and states."
)
_TRAIN = (
    "No change of signs, axes, order, size or timing removes most of this error. Look at the "
    "training: more data like these contexts, a longer run, or a loss over several steps."
)


def judge(setup: Setup, scene: Scene, noop: Array | None) -> list[Finding]:
    still = frozen_groups(scene)
    moving = [motion for motion in scene.groups if motion.name not in still]
    sizes = {motion.name: kind for motion in moving if (kind := wrong_size(scene, motion))}
    drift = _drift(scene, noop)
    found = frozen(scene, still)
    for name, how in ("weak-effect", "too little"), ("strong-effect", "too much"):
        if wrong := [motion for motion in moving if sizes.get(motion.name) == name]:
            found.append(_misjudged(scene, name, how, wrong, whole=not still))
    if "strong-effect" not in sizes.values():  # It magnifies any drift.
        found += drift
    left = [_corrected(m, m.name in sizes) if drift or sizes else m for m in moving]
    if inaccurate := _inaccurate(setup, scene, left):
        # What these findings leave unexplained is still worth saying.
        found = [attrs.evolve(each, explains=("wrong-futures",)) for each in found]
    return found + inaccurate or _unsettled(scene.whole)


def _noise(scene: Scene, motion: Motion) -> Array:
    """[C]: the squared error of a group that needs no explanation."""
    return np.asarray((_NOISE * scene.whole.separation) ** 2 * len(motion.axes))


def wrong_size(scene: Scene, motion: Motion) -> str | None:
    """`weak-effect` or `strong-effect`, if the group's gain accounts for most of its error."""
    gain = motion.gain()
    # A model that hedges its bets falls short too, but enlarging its effects does not help.
    hedges = motion.ratio(motion.inner(motion.p, motion.y), motion.inner(motion.p)).value < 1.1
    if gain.below(*_WEAK) and not hedges and gain.above(0, 0):
        name = "weak-effect"
    elif gain.above(*_STRONG):
        name = "strong-effect"
    else:
        return None
    # An object that a poor model pushes too little is one more of its errors.
    if motion is not scene.lead and _final_error(scene, _corrected(motion, resize=True)):
        return None
    windows = [motion, *(motion.openings if motion is scene.lead else ())]
    agreeing = (w for w in windows if (w.share(w.inner(w.p, w.y)) > 1) == (gain.value > 1))
    # Shrinking the effects shrinks their noise too. Enlarging a reader's noise would hide a fault.
    shrunk = max(1, gain.value) ** 2
    tried = (attrs.evolve(c, after=c.after / shrunk) for c in map(resized, agreeing))
    return name if simplest(tried) else None


def _misjudged(scene: Scene, name: str, how: str, wrong: list[Motion], whole: bool) -> Finding:
    gains = {motion.name: motion.gain() for motion in wrong}
    if whole and len(wrong) == len(scene.groups):
        factor = f"its effects are {format_number(scene.whole.gain().value)} times the true ones"
    else:
        each = [f"{format_number(g.value)} times the true one on {n!r}" for n, g in gains.items()]
        factor = f"its effect is {listed(each)}"
    evidence = {f"gain on {group!r}": gain.estimate() for group, gain in gains.items()}
    return finding(name, f"It responds {how}: {factor}.", evidence)


def frozen_groups(scene: Scene) -> dict[str, Quantity]:
    """The gain of each group that stays put while another follows the action."""
    still: dict[str, Quantity] = {}
    # A model that falls short everywhere moves an object little. It is frozen only at a standstill,
    # which for a reader is any motion below its resolution.
    is_full = any(motion.gain().value >= _WEAK[0] for motion in scene.groups)
    for motion in scene.groups:
        p, y = motion.p[:, :, -1:], motion.y[:, :, -1:]
        ends = [(p, y, motion.counted == 1)]
        if motion.start is not None and motion.has_branches:
            # A group may also move whatever the action, as a falling one does.
            start = motion.start[:, None, None]
            p, y = (paths[:, :, -1:] - start for paths in (motion.predicted, motion.true))
            ends.append((p, y, motion.kept & (squares(y)[:, 0] > motion.zero**2)))
        for p, y, counted in ends:
            true = squares(y)[:, 0] * counted
            gain = Quantity.ratio(squares(p, y)[:, 0], true, motion.episodes)
            unseen = _noise(scene, motion) if is_full else motion.zero**2
            moved = Quantity.ratio(squares(p)[:, 0] - unseen, true)
            if moved.value < (_STILL if is_full else _STILL**3) and gain.near(0, *_NO_GAIN):
                still.setdefault(motion.name, gain)
    return still if still and _following(scene) else {}


def _following(scene: Scene) -> list[Motion]:
    return [motion for motion in scene.groups if motion.gain().above(*_FOLLOWS)]


def frozen(scene: Scene, still: dict[str, Quantity]) -> list[Finding]:
    if not still:
        return []
    following = {motion.name: motion.gain() for motion in _following(scene)}
    evidence = {f"gain on {name!r}": gain.estimate() for name, gain in (following | still).items()}
    text = f"It follows the action with {_named(following)}, but hardly moves {_named(still)}."
    return [finding("frozen-group", text, evidence)]


def _drift(scene: Scene, noop: Array | None) -> list[Finding]:
    """The drift of the no-op, marked in `noop[C,K]`, is taken from it or from every branch."""
    for motion in scene.subjects:
        if noop is None or motion.start is None or not motion.has_branches:
            break
        errors = motion.predicted - motion.true
        move, true = (x[noop > 0][:, -1] - motion.start for x in (motion.predicted, motion.true))
        # Falling short of a true passive motion is an error, but no drift.
        covered = divide(dot(move, true), dot(true, true), dot(true, true) > 0, 0.0).clip(0, 1)
        drift = (move - covered[:, None] * true)[:, None, None]
        excess = squares(drift)[:, 0] - _scatter(errors, noop > 0)
        share, ends = motion.ratio(excess, motion.separation**2), errors[:, :, -1:]
        taken = {"from all": drift, "from the no-op": drift * noop[:, :, None, None]}
        # The no-op's own noise is in the drift, and goes to every branch from which it is taken.
        members = {key: motion.inner(ends - part) for key, part in taken.items()}
        members["from all"] -= np.minimum(members["from all"], _scatter(errors, noop > 0)) / 2
        if share.above(*np.square(_DRIFT)) and motion.tried(motion.inner(ends), members).works:
            size = share.root()
            subject = "it" if motion is scene.whole else repr(motion.name)
            text = (
                f"Under the no-op {subject} drifts by {size.value:.0%} of the true separation "
                "between branches, beyond any true motion and its own scatter."
            )
            return [finding("noop-drift", text, {"drift over the true separation": size})]
    return []


def _scatter(errors: Array, noop: Array) -> Array:
    """[C]: the variance of `errors[C,K,S,D]` between the other branches, or from step to step."""
    contexts, branches, steps, size = errors.shape
    variances = [np.zeros(contexts)]
    if branches > 2:
        others = errors[:, :, -1][~noop].reshape(contexts, -1, size)
        variances.append(others.var(axis=1, ddof=1).sum(axis=1))
    if steps > 2:
        jitter = np.diff(errors[noop], 2, axis=1)
        variances.append(dot(jitter, jitter).mean(axis=1) / 6)  # 1 + 4 + 1 times the variance.
    return np.asarray(np.max(variances, axis=0))


def _corrected(motion: Motion, resize: bool) -> Motion:
    """With no error that the branches share and, if `resize`, with a gain of 1."""
    effects = motion.p / (motion.gain().value if resize else 1)
    return attrs.evolve(motion, predicted=motion.true - motion.y + effects)


def _final_error(scene: Scene, motion: Motion) -> Quantity | None:
    """The final error over the true separation, if it is large."""
    errors = length(motion.predicted[:, :, -1] - motion.true[:, :, -1]).mean(axis=1)
    final = motion.ratio(errors, motion.separation)
    noise = motion.ratio(np.sqrt(_noise(scene, motion)), errors)
    return final if noise.value < 0.75 and final.above(*_INACCURATE) else None


def _inaccurate(setup: Setup, scene: Scene, motions: list[Motion]) -> list[Finding]:
    places, evidence = [], {}
    for motion in motions:
        if final := _final_error(scene, motion):
            errors = length(motion.predicted - motion.true).mean(axis=1)
            curve = np.array([motion.ratio(step, motion.separation).value for step in errors.T])
            step = (int((curve >= _INACCURATE[0]).argmax()) + 1) * setup.capabilities.stride
            places.append(
                f"{motion.name!r} ends {final.value:.0%} off and is {_INACCURATE[0]:.0%} off from "
                f"step {step}"
            )
            evidence[f"final error of {motion.name!r}, as that share"] = final.estimate()
    if not places:
        return []
    yardstick = "separation between branches" if scene.whole.has_branches else "move"
    return [
        Finding(
            "inaccurate",
            f"It is inaccurate: as a share of the true {yardstick}, {'; '.join(places)}.",
            evidence,
            check_next=_FAR_OFF if max(e.value or 0 for e in evidence.values()) > _FAR else _TRAIN,
            explains=SYMPTOMS,
        )
    ]


def _unsettled(motion: Motion) -> list[Finding]:
    found = motion.gain().estimate()
    if found.ci and _PLAUSIBLE[0] < found.ci[0] and found.ci[1] < _PLAUSIBLE[1]:
        return []
    if found.ci and found.ci[1] - found.ci[0] < _PLAUSIBLE[1] - _PLAUSIBLE[0] and found.n >= 30:
        return []
    text = "These contexts cannot show whether it responds to the action by the right amount."
    return [too_few(text, {"gain": found})]


def _named(groups: dict[str, Quantity]) -> str:
    return listed([repr(group) for group in groups])
