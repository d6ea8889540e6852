"""What the borrowed effect says of a model: the verdict's answer, and a finding."""

from collections.abc import Iterator, Sequence
from functools import partial

from wamprobe import Case, Diagnosis, Finding, Reader
from wamprobe.plugin import Quantity, Rule

from ._spaces import Positions

_FOLLOWS, _IGNORES = 0.8, 0.2


def rules(readers: Sequence[Reader]) -> Iterator[Rule]:
    """They rest on the borrowed effect alone, as a model can win any other test by guessing."""
    for reader in (None, *readers):
        yield Rule(
            question="follows_action",
            metric=f"{Positions(reader).prefix}borrowed_effect_gain",
            yes=_FOLLOWS,
            no=_IGNORES,
            says="Borrowed actions have {:.0%} of their recorded effect on the robot",
            # A reader of the task's positions can tell the robot from an object, and flow cannot.
            priority=30 if not reader else 25 if reader.unit == "position" else 20,
        )


def diagnosis(readers: Sequence[Reader]) -> Diagnosis:
    prefixes = [Positions(reader).prefix for reader in (None, *readers)]
    return Diagnosis(partial(_judge, prefixes), requires=("borrowed",), needs=())


def _judge(prefixes: Sequence[str], case: Case) -> list[Finding]:
    """One space that shows no effect is enough, unless another shows some."""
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
