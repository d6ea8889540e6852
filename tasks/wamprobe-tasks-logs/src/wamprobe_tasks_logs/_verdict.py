"""What the borrowed effect says of a model: the verdict's answer, and a finding."""

from collections.abc import Iterator, Sequence
from functools import partial

from wamprobe.plugin import Quantity
from wamprobe_core import Case, Diagnosis, Finding, Reader
from wamprobe_core.plugin import MIN_SAMPLES, Rule

from ._spaces import Flow, Positions

_FOLLOWS, _ALIGNED, _IGNORES = 0.8, 0.7, 0.2
_FOLLOWS_IN_FLOW = 0.6
"""This is lower because flow also counts pushed objects, which do not move alike from elsewhere."""


def rules(readers: Sequence[Reader]) -> Iterator[Rule]:
    """The answer rests on the borrowed effect alone, as guessing can win any other test."""
    for reader in (None, *readers):
        is_flow = isinstance(space := Positions.of(reader), Flow)
        rule = partial(
            Rule,
            question="follows_action",
            no=_IGNORES,
            priority=20 if is_flow else 25 if reader else 30,
        )
        yield rule(
            metric=f"{space.prefix}borrowed_effect_gain",
            yes=_FOLLOWS_IN_FLOW if is_flow else _FOLLOWS,
            says=(
                "Borrowed actions give {:.0%} of their recorded motion in the frames, where "
                f"{_FOLLOWS_IN_FLOW:.0%} can be right"
                if is_flow
                else "Borrowed actions have {:.0%} of their recorded effect on the robot"
            ),
        )
        # Motion along one axis alone reaches any gain, if it is large enough.
        yield rule(
            metric=f"{space.prefix}borrowed_effect_direction",
            yes=_FOLLOWS_IN_FLOW if is_flow else _ALIGNED,
            says="The effects of borrowed actions have a cosine of {:g} with the recorded ones",
        )


def diagnosis(readers: Sequence[Reader]) -> Diagnosis:
    prefixes = [Positions(reader).prefix for reader in (None, *readers)]
    return Diagnosis(partial(_judge, prefixes), requires=("borrowed",), needs=())


def _too_few(count: int) -> Finding:
    return Finding(
        "too-few-episodes",
        f"An answer needs {MIN_SAMPLES} episodes, and these windows "
        f"come from {count}. Windows of one "
        "episode are alike, so together they count as one sample.",
        check_next="Probe ten episodes or more. If the data set has them, widen episodes= or "
        "raise --contexts.",
        explains=("too-few-contexts",),
    )


def _judge(prefixes: Sequence[str], case: Case) -> list[Finding]:
    """A gain near 0 in states or through any reader is enough, unless another shows an effect."""
    if case.episodes is not None and (count := len(set(case.episodes))) < MIN_SAMPLES:
        return [_too_few(count)]
    gains = {
        key: Quantity(case.values[key], case.weights.get(key), episodes=case.episodes)
        for prefix in prefixes
        if (key := f"{prefix}borrowed_effect_gain") in case.values
    }
    blind = {key: gain for key, gain in gains.items() if gain.near(0, 0.1, 2 * _IGNORES)}
    if not blind or any(gain.above(2 * _IGNORES, _IGNORES) for gain in gains.values()):
        return []
    return [
        Finding(
            "ignores-actions",
            "Given the actions of another window, the robot does not move as it did there, so "
            "whatever the model gets right does not come from the action.",
            {key: gain.estimate() for key, gain in blind.items()},
            "Check that the actions reach the model. If its error is low, it guesses or remembers "
            "the demonstrator's move: probe it on episodes that it was not trained on.",
            explains=("inaccurate",),
        )
    ]
