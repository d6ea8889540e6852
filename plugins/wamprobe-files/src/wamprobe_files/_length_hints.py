"""Predictions of another length than the truth: which options make them fit, and how well."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from wamprobe_core import Array

from ._hints import WORSE, Advisor
from ._options import ReadOptions
from ._timeline import Lengths, first_misfit, timelines_of
from ._truth import Truth

Sample = tuple[Array, Array, Array]
"""A few contexts: the stored steps [N,S,F], the true ones [N,T,F] and the start [N,1,F]."""
Pairing = tuple[Array, Array]
"""Some stored steps, and the true step that each would be scored against."""


@attrs.frozen
class _Remedy:
    """Options to try. With `drops_truth`, it is the truth whose first step goes."""

    options: ReadOptions
    steps: int | None
    drops_truth: bool = False


def length_hints(
    lengths: Lengths,
    key: str,
    options: ReadOptions,
    truth: Truth,
    sample: Callable[[], Sample | None],
    advisor: Advisor,
) -> list[str]:
    """Ways to read the predictions that fit every length, the best fit of `key` first.

    One that fits the truth far worse than another is withheld.
    """
    remedies = [
        each for each in _remedies(lengths, key, options, truth) if _fits(each, lengths, truth)
    ]
    if remedies and (data := sample()) is not None:
        stored, horizon = data[0].shape[1], data[1].shape[1]
        pairings = [_pairing(each, lengths, key, truth) for each in remedies]
        if truth.steps is None and not truth.is_uneven:
            pairings += [_spread(stored, horizon, drop) for drop in (0, 1) if stored > drop]
        errors = np.array([_errors(pairing, data) for pairing in pairings])
        # The plain error favours early steps and the relative one late steps, so both must agree.
        beaten = (errors[:, None] > WORSE * errors[None] + 1e-12).all(axis=2).any(axis=1)
        remedies = [remedies[n] for n in errors[: len(remedies), 0].argsort() if not beaten[n]]
        if _copies_the_start(data):
            # A copy of the given frame errs less than a poor prediction, so errors cannot tell.
            remedies = [each for each in remedies if each.options.drop_first] or remedies
        remedies.sort(key=lambda each: _overrules(each.options, options))
        if not remedies:
            return [
                f"it spans all {horizon} actions at another rate, as it seems to, no option fits: "
                "save the step that follows each action"
            ]
    return [_words(each, lengths[key][0].steps, options, truth, advisor) for each in remedies]


def _remedies(lengths: Lengths, key: str, given: ReadOptions, truth: Truth) -> Iterator[_Remedy]:
    """Each stays with the whole clip or the whole horizon, as a model's output would."""
    horizon, length = truth.horizon, lengths[key][0].steps
    steps = horizon if truth.is_uneven else truth.steps
    found = []
    for drop in (False, True):
        left = length - drop
        options = attrs.evolve(given, drop_first=drop, stride=1, every=1)
        if left >= horizon and left % horizon == 0:
            found.append(_Remedy(attrs.evolve(options, every=left // horizon), steps))
        elif 0 < left < horizon and horizon % left == 0:
            found.append(_Remedy(attrs.evolve(options, stride=horizon // left), steps))
        paces = [(given.stride, given.every), (1, 1)]
        for stride, every in paces if left != horizon or truth.is_uneven else paces[:1]:
            count = min(horizon // stride, left // every)
            paced = attrs.evolve(options, stride=stride, every=every)
            found += [_Remedy(paced, count * stride)] if count > 0 else []
        if left == horizon and steps is None and lengths[key][1].steps > length:
            found.append(_Remedy(options, horizon))
    if length == horizon - 1 and truth.may_start_with_the_present and truth.steps is None:
        options = attrs.evolve(given, drop_first=False, stride=1, every=1)
        found.append(_Remedy(options, steps and steps - 1, drops_truth=True))
    whole = {each.options for each in found if each.steps is None and _fits(each, lengths, truth)}
    for each in dict.fromkeys(found):
        if each.steps != horizon or each.options not in whole:
            yield each


def _fits(remedy: _Remedy, lengths: Lengths, truth: Truth) -> bool:
    horizon = truth.stored_horizon - remedy.drops_truth
    timelines = timelines_of(lengths, remedy.options, remedy.steps, horizon)
    latents_fit = "latents" not in lengths or remedy.options.stride % truth.latent_stride == 0
    return latents_fit and not first_misfit(lengths, timelines)


def _pairing(remedy: _Remedy, lengths: Lengths, key: str, truth: Truth) -> Pairing:
    horizon = truth.stored_horizon - remedy.drops_truth
    picked = timelines_of(lengths, remedy.options, remedy.steps, horizon)[key].picked
    numbers = np.arange(1, len(picked) + 1)
    return np.asarray(picked), remedy.drops_truth + numbers * remedy.options.stride - 1


def _spread(stored: int, horizon: int, dropped: int) -> Pairing:
    """The whole clip over the whole horizon, as at a frame rate that no option can undo."""
    count = min(stored - dropped, horizon)
    shares = np.arange(1, count + 1) / count
    ours, theirs = (np.rint(shares * n).astype(int) - 1 for n in (stored - dropped, horizon))
    return dropped + ours, theirs


def _errors(pairing: Pairing, sample: Sample) -> tuple[float, float]:
    """The mean squared error, and its ratio to that of standing still."""
    stored, true, start = sample
    true = true[:, pairing[1]]
    error = float(np.square(stored[:, pairing[0]] - true).mean())
    return error, error / (float(np.square(true - start).mean()) + 1e-30)


def _copies_the_start(sample: Sample) -> bool:
    """Whether the first stored step is far nearer the start than the last, and than the truth's."""
    stored, true, start = sample
    first, *later = (
        np.square(steps - start).mean() for steps in (stored[:, :1], stored[:, -1:], true[:, :1])
    )
    return bool(WORSE * first < min(later))


def _overrules(options: ReadOptions, given: ReadOptions) -> bool:
    """Whether these options change a pace that the user has typed."""
    paces = zip((given.stride, given.every), (options.stride, options.every), strict=True)
    return any(1 < typed != other for typed, other in paces)


def _words(remedy: _Remedy, length: int, given: ReadOptions, truth: Truth, advisor: Advisor) -> str:
    options, steps = remedy.options, remedy.steps
    if remedy.drops_truth:
        also = f" and pass --steps {steps}" if steps else ""
        return (
            f"it is the truth that starts with the present, add ,drop_first=true to its path{also}"
        )
    causes = ["starts with the conditioning frame or state"] * bool(options.drop_first)
    causes += [f"has {options.every} steps per action"] * (options.every > 1)
    causes += [f"has one step per {options.stride} actions"] * (options.stride > 1)
    causes = causes or ["starts after the first action"]
    if steps and steps != truth.steps:
        covered = (length - bool(options.drop_first)) // options.every * options.stride
        is_short = covered < truth.horizon
        causes.append(f"{'covers' if is_short else 'is to be scored on'} only the first {steps}")
        causes[-1] += " actions"
    typed: dict[str, object] = {}
    if options.drop_first or given.drop_first:
        typed["drop_first"] = options.drop_first
    for name in ("stride", "every"):
        if getattr(options, name) > 1 or getattr(given, name) > 1:
            typed[name] = getattr(options, name)
    typed |= {"steps": steps} if steps else {}
    return f"it {' and '.join(causes)}, pass {advisor.typed(typed)}"
