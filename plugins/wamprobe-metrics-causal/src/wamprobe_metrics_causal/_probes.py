"""Probes ask the model again with one thing changed. The seeds stay the same."""

from functools import partial

import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, Setup, Trial, Values, uniform
from wamprobe_core.plugin import (
    PREDICTION,
    Need,
    OtherGoals,
    Outputs,
    Result,
    blame,
    derive_seeds,
)

from ._association import content_key
from ._dependence import blind_score, card_in, identification
from ._effects import length
from ._spaces import SPACES, WHOLE, Parts, Space

_UNCHANGED = 0.01
"""A move up to this share of the distance between a model's own branches is no change."""


def reorder(branches: Array, sources: Array) -> Array:
    """`branches[C,K,...]`, with branch k taken from `sources[C,K]`."""
    return np.asarray(branches[np.arange(len(branches))[:, None], sources])


def derangement(trial: Trial) -> Array:
    """[C,K]: another branch for each, in one random cycle that ignores how they were listed."""
    by_content = content_key(trial.query.actions).argsort(axis=1)
    keys = uniform(trial.chunk.contexts.seeds, "derangement", by_content.shape[1:])
    cycle = reorder(by_content, keys.argsort(axis=1))
    return reorder(np.roll(cycle, 1, axis=1), cycle.argsort(axis=1))


def masked_actions(trial: Trial) -> Array:
    """[C,K,T,A]: the no-op's actions in every branch."""
    noop = trial.chunk.candidates.noop
    assert noop is not None
    return reorder(trial.query.actions, np.broadcast_to(noop[:, None], trial.query.names.shape))


def _ask_masked(trial: Trial) -> Outputs:
    return trial.ask(actions=masked_actions(trial))


def _ask_shuffled(trial: Trial) -> Outputs:
    return trial.ask(actions=reorder(trial.query.actions, derangement(trial)))


def _ask_other_goal(trial: Trial) -> Outputs:
    return trial.ask(goal=trial.chunk.shared(_other_goals))


def _other_goals(chunk: Chunk) -> Array:
    with blame(f"task {chunk.task.spec.name!r}"):
        seeds = derive_seeds(chunk.contexts.seeds, "other goal")
        return chunk.task.using(OtherGoals).other_goals(chunk.contexts, seeds)


def applicable(setup: Setup) -> list[Need[Outputs]]:
    cards = (MASKED, _MASKED), (SHUFFLED, _SHUFFLED), (OTHER_GOAL, _OTHER_GOAL)
    return [probe for probe, card in cards if not setup.lacks([*card.requires, "branches"])]


def ask_all(trial: Trial) -> None:
    """Ask every probe that applies."""
    for probe in applicable(trial.setup):
        probe(trial)


def sees_change(trial: Trial) -> bool:
    """Whether any probe moves any output. It needs no truth, so nothing is rendered for it."""
    outputs = [
        s for s in SPACES if s.noun in trial.setup.capabilities.outputs and not s.skip(trial.setup)
    ]
    if not outputs:
        return False
    PREDICTION(trial)
    ask_all(trial)
    for space in outputs:
        first = space.finals(trial, trial.predicted)
        spread = mean_moves(first, {n: reorder(p, derangement(trial)) for n, p in first.items()})
        if any(
            (move > _UNCHANGED * spread[WHOLE]).any() for move in probe_moves(trial, space).values()
        ):
            return True
    return False


MASKED, SHUFFLED, OTHER_GOAL = PROBES = tuple(
    Need(ask, probe=True, sees_change=sees_change)
    for ask in (_ask_masked, _ask_shuffled, _ask_other_goal)
)


def mean_moves(before: Parts, after: Parts) -> dict[str, Array]:
    """How far a branch's final future moves on average [C], over the `WHOLE` and by part."""
    moves = {
        name: np.array(
            [
                length(new - old.astype(np.float64))
                for new, old in zip(after[name], part, strict=True)
            ]
        )
        for name, part in before.items()
    }
    moves[WHOLE] = length(np.stack(list(moves.values()), axis=-1))
    return {name: move.mean(axis=1) for name, move in moves.items()}


def probe_moves(trial: Trial, space: Space) -> dict[Need[Outputs], Array]:
    """For each probe, its answer's distance [C] from the expected one. Empty if none was run."""
    return trial.shared(_probe_moves, space) if any(map(trial.has, PROBES)) else {}


def _probe_moves(trial: Trial, space: Space) -> dict[Need[Outputs], Array]:
    ask_all(trial)
    first = space.finals(trial, trial.predicted)
    noop = trial.chunk.candidates.noop
    sources = {SHUFFLED: derangement(trial), OTHER_GOAL: np.indices(trial.query.names.shape)[1]}
    if noop is not None:
        sources[MASKED] = np.broadcast_to(noop[:, None], trial.query.names.shape)
    return {
        probe: mean_moves(
            {name: reorder(part, source) for name, part in first.items()},
            space.finals(trial, probe(trial)),
        )[WHOLE]
        for probe, source in sources.items()
        if trial.has(probe)
    }


def _masked(space: Space, trial: Trial) -> Result:
    masked = space.finals(trial, MASKED(trial))
    return space.report(
        trial,
        space.compare(trial, masked, space.true_finals(trial)),
        lambda effects: Values(effects.relative(effects.predicted_separation), space.alike),
    )


def _shuffled(space: Space, trial: Trial) -> Result:
    sources = derangement(trial)
    shuffled = SHUFFLED(trial)
    first = space.finals(trial, trial.predicted)
    expected = {name: reorder(part, sources) for name, part in first.items()}
    noop = trial.chunk.candidates.noop
    if noop is not None:
        noop = (sources == noop[:, None]).argmax(axis=1)
    alike = f"the predicted {space.noun} do not differ between the branches"
    return space.report(
        trial,
        space.compare(trial, space.finals(trial, shuffled), expected),
        lambda effects: identification(effects, noop, alike),
    )


def _other_goal(space: Space, trial: Trial) -> Result:
    after = space.finals(trial, OTHER_GOAL(trial))
    moves = mean_moves(space.finals(trial, trial.predicted), after)
    true = space.true_finals(trial)
    relative = {
        name: e.relative(moves[name]) for name, e in space.compare(trial, true, true).items()
    }
    return space.report(trial, relative, lambda values: Values(values, space.alike))


_ASKED_AGAIN = ("action_conditioned", "callable")
_MASKED = MetricCard(
    name="masked_action_dependence",
    definition="How far the predicted {futures} still spread when every branch gets the no-op's "
    "actions. Each branch keeps its name, and the spread is a share of the true one. It is the "
    "floor that noise or a leak puts under action dependence.",
    requires=(*_ASKED_AGAIN, "noop"),
    unit="",
    range=(0, None),
    direction="lower",
    misleads="A model that ignores everything scores 0 too, and sampling noise looks like a leak.",
    reference_order=("oracle = 0", "wrong-direction = 0", *blind_score(0)),
    interval="unbounded",
)
_SHUFFLED = MetricCard(
    name="shuffle_consistency",
    definition="Whether the predicted {futures} move with the actions when these change places. "
    "Names and positions stay. It is branch identification against the model's own first answers "
    "for the actions that each branch now holds.",
    requires=_ASKED_AGAIN,
    unit="",
    range=(0, 1),
    direction="higher",
    misleads="A model can be consistent and wrong, and sampling noise lowers it.",
    reference_order=("oracle = 1", "wrong-direction = 1", "appearance-corrupted = 1"),
)
_OTHER_GOAL = MetricCard(
    name="goal_sensitivity",
    definition="How far the predicted {futures} move when only the goal changes. It is the mean "
    "move of a branch's final future, as a share of the true spread between branches.",
    requires=(*_ASKED_AGAIN, "goal"),
    unit="",
    range=(0, None),
    direction="lower",
    misleads="It cannot see a goal that the model reads from its observation or from the image, "
    "and a sampler that ignores its seed raises it.",
    reference_order=("oracle = 0", "wrong-direction = 0", "copy-last = 0"),
    interval="unbounded",
)


def metrics(space: Space) -> list[Metric]:
    return [
        Metric(card_in(space, card), partial(compute, space), space.skip, (PREDICTION, probe))
        for card, compute, probe in (
            (_MASKED, _masked, MASKED),
            (_SHUFFLED, _shuffled, SHUFFLED),
            (_OTHER_GOAL, _other_goal, OTHER_GOAL),
        )
    ]
