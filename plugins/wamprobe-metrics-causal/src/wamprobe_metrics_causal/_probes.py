"""Probes ask the model again with one thing changed. The seeds stay the same."""

from functools import partial

import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, Trial, Values, uniform
from wamprobe_core.plugin import PREDICTION, Need, OtherGoals, Outputs, Result, blame, derive_seeds

from ._association import content_key
from ._dependence import blind_score, card_in, identification
from ._effects import length
from ._groups import WHOLE
from ._spaces import SPACES, Parts, Space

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


def _noop_everywhere(trial: Trial) -> Array:
    assert trial.chunk.candidates.noop is not None
    return np.broadcast_to(trial.chunk.candidates.noop[:, None], trial.query.names.shape)


def masked_actions(trial: Trial) -> Array:
    """[C,K,T,A]: the no-op's actions in every branch."""
    return reorder(trial.query.actions, _noop_everywhere(trial))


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


def ask_all(trial: Trial) -> None:
    """Ask every probe that applies."""
    for probe, card in zip(PROBES, _CARDS, strict=True):
        if not trial.setup.lacks([*card.requires, "branches"]):
            probe(trial)


def sees_change(trial: Trial) -> bool:
    """Whether any probe moves any output. It needs no truth, so nothing is rendered for it."""
    for space in SPACES:
        if space.noun in trial.setup.capabilities.outputs and not space.skip(trial.setup):
            first = space.finals(trial, trial.predicted)
            ask_all(trial)
            least = _UNCHANGED * mean_moves(first, _reordered(first, derangement(trial)))[WHOLE]
            if any((move > least).any() for move in probe_moves(trial, space).values()):
                return True
    return False


MASKED, SHUFFLED, OTHER_GOAL = PROBES = tuple(
    Need(ask, probe=True, sees_change=sees_change)
    for ask in (_ask_masked, _ask_shuffled, _ask_other_goal)
)


def _reordered(parts: Parts, sources: Array) -> Parts:
    return {name: reorder(part, sources) for name, part in parts.items()}


def mean_moves(before: Parts, after: Parts) -> dict[str, Array]:
    """How far a branch's final future moves on average [C], over the `WHOLE` and by part."""
    moves = {}
    for name, part in before.items():
        contexts = zip(after[name], part, strict=True)  # One at a time, as frames are large.
        moves[name] = np.array([length(new - old.astype(np.float64)) for new, old in contexts])
    moves[WHOLE] = length(np.stack(list(moves.values()), axis=-1))
    return {name: move.mean(axis=1) for name, move in moves.items()}


def probe_moves(trial: Trial, space: Space) -> dict[Need[Outputs], Array]:
    """For each probe, its answer's distance [C] from the expected one. Empty if none was run."""
    return trial.shared(_probe_moves, space) if any(map(trial.has, PROBES)) else {}


def _probe_moves(trial: Trial, space: Space) -> dict[Need[Outputs], Array]:
    ask_all(trial)
    first = space.finals(trial, trial.predicted)
    expected = {SHUFFLED: _reordered(first, derangement(trial)), OTHER_GOAL: first}
    if trial.has(MASKED):
        expected[MASKED] = _reordered(first, _noop_everywhere(trial))
    return {
        probe: mean_moves(finals, space.finals(trial, probe(trial)))[WHOLE]
        for probe, finals in expected.items()
        if trial.has(probe)
    }


def _masked(space: Space, trial: Trial) -> Result:
    effects = space.compare(trial, space.finals(trial, MASKED(trial)), space.true_finals(trial))
    spreads = {part: each.relative(each.predicted_separation) for part, each in effects.items()}
    return space.report(trial, spreads, partial(Values, reason=space.alike))


def _shuffled(space: Space, trial: Trial) -> Result:
    sources, noop = derangement(trial), trial.chunk.candidates.noop
    expected = _reordered(space.finals(trial, trial.predicted), sources)
    effects = space.compare(trial, space.finals(trial, SHUFFLED(trial)), expected)
    if noop is not None:
        noop = (sources == noop[:, None]).argmax(axis=1)
    alike = f"the predicted {space.noun} do not differ between the branches"
    return space.report(trial, effects, lambda part: identification(part, noop, alike))


def _other_goal(space: Space, trial: Trial) -> Result:
    moves = mean_moves(space.finals(trial, trial.predicted), space.finals(trial, OTHER_GOAL(trial)))
    true = space.true_finals(trial)
    shares = {name: e.relative(moves[name]) for name, e in space.compare(trial, true, true).items()}
    return space.report(trial, shares, partial(Values, reason=space.alike))


_ASKED_AGAIN = ("action_conditioned", "callable")
_MASKED = MetricCard(
    name="masked_action_dependence",
    definition="How far the predicted {futures} still spread when every branch gets the no-op's "
    "actions. Each branch keeps its name, and the spread is a share of the true one. It is the "
    "floor that noise or a leak puts under action dependence.",
    requires=(*_ASKED_AGAIN, "noop"),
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
    range=(0, None),
    direction="lower",
    misleads="It cannot see a goal that the model reads from its observation or from the image, "
    "and a sampler that ignores its seed raises it.",
    reference_order=("oracle = 0", "wrong-direction = 0", "copy-last = 0"),
    interval="unbounded",
)
_CARDS = _MASKED, _SHUFFLED, _OTHER_GOAL


def metrics(space: Space) -> list[Metric]:
    each = zip(_CARDS, (_masked, _shuffled, _other_goal), PROBES, strict=True)
    return [
        Metric(card_in(space, card), partial(compute, space), space.skip, (PREDICTION, probe))
        for card, compute, probe in each
    ]
