"""What the effect of borrowed actions shows on a log."""

from collections.abc import Sequence
from functools import partial

from wamprobe_core import Case, Diagnosis, Finding, Reader
from wamprobe_core.plugin import MIN_SAMPLES

from ._evidence import Quantity

_IGNORES = 0.2


def diagnosis(readers: Sequence[Reader]) -> Diagnosis:
    prefixes = ["", *(f"{reader.name}_" for reader in readers)]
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
