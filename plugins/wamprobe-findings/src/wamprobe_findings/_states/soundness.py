"""Whether the numbers can be believed: broken truth, a leak of it, and rollouts that blow up.

These rules also read where the paths are, and not only the actions' effects.
"""

import numpy as np

from wamprobe_core import Array, Case, Estimate, Finding
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_causal._effects import ROUNDING, length

from .._evidence import Quantity
from .causes import Cause, finding, named
from .corrections import Tried
from .motion import Motion, Scene, squares
from .support import listed

_JUMP = 5
"""A jump is so many times longer than nearly every branch's other steps."""
_BLOWN_UP = 10
"""Times both the usual error and the usual true separation."""
_UNGROWN = 0.4
"""The most growth of teacher-forced errors, as a share of that of errors which add up."""
_FLAT = 2.5
"""The most growth of a squared error that counts as none."""
_DIRECT = 0.05
"""Actions are the moves if they explain all but this share of them."""
_BETTER, _FAR_WORSE = (0.02, 0.0), -5
"""The share of a step's misfit that goes when the true previous state replaces the model's own."""
_FEW = 0.3
_NAMED = 5
_NEARLY_ALL = 0.75, 0.5
"""What a correction of positions must remove. Scattered starts alone can give half."""
_FITS = 0.25
"""The most squared error of corrected states, as a share of that of standing still."""


def _regressed(motion: Motion, targets: Array, *inputs: Array) -> Array:
    """[C]: what no linear function of `inputs[C,K,S,...]` explains of `targets[C,K,S,D]`."""
    table = np.concatenate([*inputs, np.ones_like(targets[..., :1])], axis=-1)
    x, y = (a[motion.kept].reshape(-1, a.shape[-1]) for a in (table, targets))
    return motion.inner(targets - table @ np.linalg.lstsq(x, y, rcond=None)[0])


def _errors(motion: Motion) -> Array:
    return np.asarray(squares(motion.predicted - motion.true).mean(axis=1))


def _contexts(case: Case, marked: Array) -> str:
    rows = np.flatnonzero(marked).tolist()
    shown = [case.ids[row] for row in rows[:_NAMED]]
    shown += [f"{len(rows) - _NAMED} more"] * (len(rows) > _NAMED)
    first = "the first " * (len(marked) < case.contexts)
    return f"{len(rows)} of {first}{len(marked)} contexts: {listed(shown)}"


def _their_share(motion: Motion, marked: Array) -> dict[str, Estimate]:
    """The evidence, if leaving the `marked[C]` contexts out removes most of the error."""
    errors = np.where(motion.kept, _errors(motion), np.nan)
    others = errors[motion.kept & ~marked]
    usual = others.mean() if others.size else 0.03 * np.mean(motion.separation**2)
    if not marked.any() or usual >= 0.5 * np.nanmean(errors):
        return {}
    share = Quantity(np.where(motion.kept, marked, np.nan), is_share=True, episodes=motion.episodes)
    return {"share of contexts": share.estimate()}


def broken_truth(case: Case, scene: Scene, actions: Array) -> tuple[Array, list[Finding]]:
    """The contexts [C] whose truth no robot makes, where these account for most of the error."""
    motion, changes = scene.whole, length(np.diff(actions, axis=2))
    steps = length(np.diff(motion.truth, axis=2))
    kinds = {}
    if steps.shape[2] >= 2:
        usual = np.quantile(np.sort(steps, axis=2)[:, :, -2], 0.9)
        commanded = changes > _JUMP * np.sort(changes, axis=2)[:, :, -2:-1]
        jumps = (steps > _JUMP * usual) & ~commanded & (usual > 0)
        kinds["jumps, as at a reset,"] = jumps.any(axis=(1, 2))
    if steps.shape[2] >= 2 and case.setup.task.recorded:
        still, moves = steps == 0, steps > motion.zero[:, None, None]
        effort = length(actions[:, :, 1:])
        pauses = effort[:, :, 1:-1] < np.minimum(effort[:, :, :-2], effort[:, :, 2:]) / 2
        stutters = still[:, :, 1:-1] & moves[:, :, :-2] & moves[:, :, 2:] & ~pauses
        separated, flat = motion.separation > motion.zero, still.all(axis=(1, 2))
        # A robot may truly reach its target in one step, but then even a poor model does.
        early, late = squares(motion.p)[:, [0, -1]].T
        kinds["repeats one step"] = stutters.any(axis=(1, 2)) | (
            flat & separated & (late > 4 * early)
        )
        idle = flat & ~separated & (actions != actions[:, :1]).any(axis=(1, 2, 3))
        kinds["stands still against its actions"] = idle & (idle.mean() <= _FEW)
    broken = np.any([np.zeros_like(motion.kept), *kinds.values()], axis=0)
    if not (evidence := _their_share(motion, broken)):
        return np.zeros_like(broken), []
    how = " or ".join(kind for kind, marked in kinds.items() if marked.any())
    text = f"The truth {how} in {_contexts(case, broken)}."
    return broken, [finding("broken-truth", text, evidence)]


def diverging(case: Case, scene: Scene) -> tuple[Array, list[Finding]]:
    """The few contexts [C] whose error dwarfs both the others' and anything that the truth does."""
    motion = scene.whole
    errors = np.sqrt(squares(motion.predicted - motion.true).max(axis=1))
    reach = np.maximum(motion.separation, np.median(motion.separation))
    blown = motion.kept & (errors > _BLOWN_UP * np.maximum(reach, np.median(errors))) & (reach > 0)
    if blown.mean() > _FEW or not (evidence := _their_share(motion, blown)):
        return np.zeros_like(blown), []
    text = f"Its rollouts diverge in {_contexts(case, blown)}."
    return blown, [finding("diverges", text, evidence)]


def copied(case: Case, scene: Scene, actions: Array) -> list[Finding]:
    """Some steps of some groups equal a recorded truth that no simple formula gives."""
    if case.setup.sees_truth or not case.setup.task.recorded or case.setup.task.analytic:
        return []
    parts, evidence = [], {}
    for motion in scene.groups:
        rounding = np.square(ROUNDING * np.abs(motion.true).max(axis=(1, 2, 3)))[:, None]
        moving = (squares(motion.y) > 1e4 * rounding) & motion.kept[:, None]
        equal = moving & (squares(motion.predicted - motion.true) <= rounding)
        shares = [
            Quantity(np.where(moves, same, np.nan), is_share=True, episodes=motion.episodes)
            for moves, same in zip(moving.T, equal.T, strict=True)
        ]
        steps = [step for step, share in enumerate(shares) if share.above(0.9, 0.5)]
        if steps and not _is_linear(motion, actions):
            last, name = steps[-1], repr(motion.name)
            ends = any(share.value < 0.9 for share in shares[last:])
            parts.append(name + f" up to step {(last + 1) * motion.stride}" * ends)
            evidence[f"share of contexts where {name} is exact"] = shares[last].estimate()
    text = f"Its predictions equal the truth to the last digit, for {listed(parts or [''])}."
    return [finding("truth-leak", text, evidence)] if parts else []


def _is_linear(motion: Motion, actions: Array) -> bool:
    """Whether each true step is a linear function of the state and the action, as in a toy."""
    before, after = motion.truth[:, :, :-1], motion.truth[:, :, 1:]
    if not before.size:
        return False
    missed = _regressed(motion, after, before, actions[:, :, 1:])
    return bool(np.nansum(missed) <= 1e-6 * np.nansum(motion.inner(after - before)))


def teacher_forced(case: Case, scene: Scene, actions: Array) -> list[Finding]:
    """Its errors recur and yet never add up, as each step starts from the true previous state."""
    motion, steps = scene.whole, scene.whole.steps
    # A model that is asked sees no true step.
    if case.setup.answers_again or steps < 4 or not actions.size:
        return []
    errors, moves = motion.p - motion.y, np.diff(motion.y, axis=2, prepend=0)
    # The products of neighbouring steps hold the error that recurs, and no sampling noise.
    recurring, sizes = squares(errors[:, :, 1:], errors[:, :, :-1]), squares(moves)
    growth = motion.ratio(recurring[:, -1] - recurring[:, 0], np.abs(recurring[:, 0])).value + 1
    if_added_up = steps * (steps - 1) / 2 * max(1, motion.ratio(sizes[:, -1], sizes[:, 0]).value)
    recurs = motion.ratio(recurring[:, 0], sizes[:, 0])
    if growth > _UNGROWN * if_added_up or not recurs.above(1e-6, 0):
        return []

    def unexplained(paths: Array) -> Array:
        # With one future an offset passes for a recurring error, and would not fit the true start.
        if motion.start is None or not motion.has_branches:
            return _regressed(motion, motion.predicted[:, :, 1:], taken[:, :, 1:], paths[:, :, :-1])
        start = motion.start[:, None, None] + 0 * paths[:, :, :1]
        before = np.concatenate([start, paths[:, :, :-1]], axis=2)
        return _regressed(motion, motion.predicted, taken, before)

    taken = actions.reshape(*errors.shape[:3], -1)
    tried = motion.tried(unexplained(motion.predicted), {"truth": unexplained(motion.true)})
    # Where the actions are the moves, either past explains a step, but errors must add up.
    indirect = _regressed(motion, moves, motion.effects(taken) if motion.has_branches else taken)
    is_flat = motion.ratio(indirect, motion.inner(moves)).value < _DIRECT and growth < _FLAT
    if not (tried.removed.above(*_BETTER) or (is_flat and tried.removed.value > _FAR_WORSE)):
        return []
    text = (
        "Each step seems to start from the true previous state, as under teacher forcing: its "
        "errors recur from step to step, and yet they never add up."
    )
    first, last = (motion.ratio(squares(errors)[:, at], sizes[:, at]) for at in (0, -1))
    label = "error over the true move, at the {} step"
    evidence = {label.format("first"): first.root(), label.format("last"): last.root()}
    return [finding("truth-leak", text, evidence)]


def unanchored(scene: Scene) -> list[Finding]:
    """The first step fits once the present state is added to it."""
    motion = scene.whole
    if motion.start is None:
        return []
    errors, start = motion.predicted[:, :, 0] - motion.true[:, :, 0], motion.start[:, None]
    miss, place = errors[motion.kept].mean(axis=(0, 1)), start[motion.kept].mean(axis=0)
    kept = np.where(motion.kept, 1.0, np.nan)
    reach = np.square(motion.true[:, :, -1] - start)[motion.kept].sum()
    for origin, error, lacking in (
        ("from zero, as changes do", errors, start),
        ("from one fixed place", errors - miss, start - place),
    ):
        text = f"Its states do not start from the present state, but {origin}."
        cause = Cause("ignores-start", text, "the present state is added to the first step")
        before, after = (np.square(e).sum(axis=(1, 2)) * kept for e in (error, error + lacking))
        tried = motion.tried(before, {cause: after})
        if tried.removed.above(*_NEARLY_ALL) and np.nansum(tried.after) < _FITS * reach:
            return [named(tried)]
    return []


def rescaled(scene: Scene) -> list[Finding]:
    """A factor and an offset per column, fitted to the first step, put the last step right too.

    Effects between branches do not show these. With one future they pass for any other fault.
    """
    motion = scene.whole
    if motion.has_branches or motion.start is None:
        return []
    predicted, true = motion.predicted[:, 0], motion.true[:, 0]

    def error(paths: Array) -> Array:
        return np.asarray(np.square(paths - true)[:, [0, -1]].sum(axis=(1, 2)) * motion.counted)

    def fit(rows: Array) -> tuple[Cause, Array]:
        ours, theirs = predicted[rows, 0], true[rows, 0]
        spread, together = ours.var(axis=0), ((ours - ours.mean(axis=0)) * theirs).mean(axis=0)
        factor = np.divide(together, spread, out=np.ones_like(spread), where=spread > 0)
        text = "Its states are off by a factor or an offset, from the first step on."
        cause = Cause("state-scale", text, "each column gets its own factor and offset")
        return cause, error(factor * (predicted - ours.mean(axis=0)) + theirs.mean(axis=0))

    tried, still = motion.tried(error(predicted), fit), error(motion.start[:, None])
    fits = np.nansum(tried.after) < _FITS * np.nansum(still)
    return [named(tried)] if fits and tried.removed.above(*_NEARLY_ALL) else []


def other_contexts(case: Case, scene: Scene) -> Tried | None:
    """Stored predictions that belong to other contexts."""
    motion = scene.whole
    contexts = len(motion.predicted)
    if case.setup.answers_again or contexts < max(MIN_SAMPLES, case.contexts):
        return None
    from scipy.optimize import linear_sum_assignment

    # The first step chooses the order, and the later ones check it.
    first, true_first = (x[:, :, 0].reshape(contexts, -1) for x in (motion.predicted, motion.true))
    order = linear_sum_assignment(first @ true_first.T, maximize=True)[1]
    by_branch = motion.true.swapaxes(0, 1).reshape(motion.true.shape)
    later = slice(1 if motion.steps > 1 else 0, None)

    def error(true: Array) -> Array:
        return np.where(motion.kept, squares(motion.predicted - true)[:, later].sum(axis=1), np.nan)

    orders = {
        Cause("wrong-order", text, "they are reordered"): true
        for text, true in (
            ("Its contexts are in another order than the truth's.", motion.true[order]),
            ("Its rows are in the order of branches first, not of contexts first.", by_branch),
        )
    }
    tried = motion.tried(error(motion.true), {cause: error(true) for cause, true in orders.items()})
    # Some order fits any scattered starts, but only the right one fits the effects too.
    spoilt = motion.error(motion.p, motion.effects(orders[tried.choice])) - motion.error(motion.p)
    return tried if motion.share(spoilt) < 0.03 and tried.removed.above(*_NEARLY_ALL) else None
