"""`time-offset`: the effects fit the truth of an earlier or a later step.

A late model and a weak one can end at the same place, so whole paths are compared, each at its
best gain. A smooth error can resemble a shift too; a real shift is a whole number of steps, and
is the same early and late in the rollout.
"""

import numpy as np

from wamprobe import Array, Finding, Setup, Trial

from .._accuracy import Paths, paths
from .._effects import dot
from .._spaces import STATES, WHOLE, coordinates, positions
from .axes import centred
from .support import NOISE, Measured, prefixed, ratio, under

_ARM = "effector"
_LONGEST = 3
_GAIN = 0.7, 1.4
"""The gain that must remain once the shift is undone."""
_WHOLE_STEP = 0.3
"""How far, in steps, the fitted shift may be from the whole number."""
_REMOVED = 0.3
"""The share of the squared error beyond noise that the shift must remove."""
_RESPONDS = 0.2, 0.1
"""A gain at the first step that rules out a delay, and the least that its interval may reach."""


def _delays(setup: Setup) -> list[int]:
    """In actions; a positive delay is late. At least two predicted steps must stay comparable."""
    horizon, stride = setup.task.horizon, setup.capabilities.stride
    sizes = sorted({*range(1, _LONGEST + 1), stride})
    steps = np.arange(stride, horizon + 1, stride)
    return [
        delay
        for size in sizes
        for delay in (size, -size)
        if size < horizon and (steps - delay <= horizon).sum() >= 2
    ]


def _parts(setup: Setup) -> list[str]:
    """A late arm can miss the object altogether, so the arm is also tried alone."""
    names = [group.name for group in positions(setup)]
    return [WHOLE, _ARM] if _ARM in names and len(names) > 1 else [WHOLE]


def measure(trial: Trial) -> dict[str, Array]:
    measured: dict[str, Array] = {}
    for suffix in _parts(trial.setup):
        measured |= prefixed(suffix, _measure_part(trial, paths(trial)[suffix]))
    return measured


def _measure_part(trial: Trial, part: Paths) -> dict[str, Array]:
    """Per delay, [C,2,7]: sums over each half of the comparable steps.

    With the prediction p, the truth y and the delayed truth z, they are p·p, p·y, p·z, y·y, y·z,
    z·z, and room for noise. `onset` [C,2] holds p·y and y·y at the first predicted step.
    """
    effects = STATES.effects(trial)[WHOLE]
    horizon, stride = trial.task.horizon, trial.setup.capabilities.stride
    contexts, branches, _, size = part.true.shape

    def by_step(states: Array) -> Array:
        moved = centred(states) * effects.separated[:, None, None, None]
        return np.asarray(moved.swapaxes(1, 2).reshape(contexts, states.shape[2], -1))

    predicted = by_step(part.predicted)
    true = by_step(coordinates(trial.chunk.truth.states, part.groups))
    true = np.pad(true, ((0, 0), (1, 0), (0, 0)))  # Until the first action, the branches agree.
    noise = (NOISE * effects.true_separation * effects.separated) ** 2 * size * (branches - 1)
    first = true[:, stride]
    measured = {"onset": np.stack([dot(predicted[:, 0], first), dot(first, first)], axis=1)}
    for delay in _delays(trial.setup):
        steps = np.arange(stride, min(horizon, horizon + delay) + 1, stride)
        p, y, z = predicted[:, : len(steps)], true[:, steps], true[:, np.maximum(steps - delay, 0)]
        products = [dot(p, p), dot(p, y), dot(p, z), dot(y, y), dot(y, z), dot(z, z)]
        table = np.stack([*products, np.outer(noise, np.ones(len(steps)))], axis=-1)
        measured[str(delay)] = np.add.reduceat(table, [0, len(steps) // 2], axis=1)
    return measured


def _judge_delay(suffix: str, delay: int, halves: Array) -> tuple[float, Finding] | None:
    pp, py, pz, yy, yz, zz, noise = halves.sum(axis=1).T
    if min(yy.sum(), zz.sum()) <= 0:
        return None
    plain_gain, gain = py.sum() / yy.sum(), pz.sum() / zz.sum()
    before = pp - 2 * plain_gain * py + plain_gain**2 * yy
    after = pp - 2 * gain * pz + gain**2 * zz
    removed, unexplained = (before - after).sum(), max(0.0, (after - noise).sum())
    if not _GAIN[0] <= gain <= _GAIN[1] or removed <= 1e-9 * pp.sum():
        return None
    if removed < _REMOVED * (removed + unexplained):
        return None
    # p = a y + b z puts the prediction the share b / (a + b) of the way from y to z.
    normal = np.array([[yy.sum(), yz.sum()], [yz.sum(), zz.sum()]])
    a, b = np.linalg.lstsq(normal, np.array([py.sum(), pz.sum()]), rcond=None)[0]
    if abs(a * delay) > _WHOLE_STEP * abs(a + b):
        return None
    _, half_py, half_pz, half_yy, half_yz, half_zz, _ = halves.sum(axis=0).T
    along = (half_pz - half_py) / gain - (half_yz - half_yy)
    distance = half_yy - 2 * half_yz + half_zz
    if (np.abs(along - distance) > 0.5 * distance).any():
        return None
    share = ratio(before - after, np.where(yy > 0, before, 0))
    if not share.above(0, 0):
        return None
    count = f"{abs(delay)} step{'s' * (abs(delay) > 1)}"
    subject = f"Its group {suffix!r} is" if suffix else "Its states are"
    return share.value, Finding(
        "time-offset",
        f"{subject} {count} {'late' if delay > 0 else 'early'}.",
        {f"share of squared error gone when shifted by {count}": share.estimate()},
        check_next="Step 0 of a prediction is the state after the first action. Check that the "
        "output does not start with the initial state or skip a step, and that training paired "
        "each action with the state that it led to. A model that leaves out a controller's lag "
        "looks early too.",
        explains=("wrong-futures",),
    )


def responds_at_once(measured: Measured, suffix: str = WHOLE) -> bool:
    return ratio(*under(suffix, measured)["onset"].T).above(*_RESPONDS)


def _judge_part(setup: Setup, suffix: str, measured: Measured) -> list[Finding]:
    fits = {
        delay: fit
        for delay in _delays(setup)
        if (fit := _judge_delay(suffix, delay, measured[f"{suffix}/{delay}"]))
    }
    if fits and responds_at_once(measured, suffix):
        # A sluggish model trails the truth too, but it does not wait before it starts.
        fits = {delay: fit for delay, fit in fits.items() if delay < setup.capabilities.stride}
    return [max(fits.values(), key=lambda fit: fit[0])[1]] if fits else []


def judge(setup: Setup, measured: Measured) -> list[Finding]:
    for suffix in _parts(setup):
        if found := _judge_part(setup, suffix, measured):
            return found
    return []
