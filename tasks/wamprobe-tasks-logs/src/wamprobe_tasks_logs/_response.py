"""How the recorded robot responds to its actions, and so what borrowed actions should do."""

from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, StateGroup
from wamprobe_core.plugin import Borrowed

from ._actions import Actions
from ._fit import Fit, FitInputs, fit, span_means
from ._formats import Episode
from ._windows import playable

_FITTED_WINDOWS = 4000
_LEAST_EXPLAINED = 0.05
"""A group is tested if the actions explain this share of the motion that the start does not."""


def fit_log(episodes: Sequence[Episode], actions: Actions, horizon: int) -> Fit | None:
    """Fit the regression on windows from every row, or from evenly spaced rows in a large log."""
    apart = -(-sum(len(episode.states) for episode in episodes) // _FITTED_WINDOWS)
    parts, count = [], 0
    for episode in episodes:
        # The first row has no motion before it to control for.
        starts = np.arange(1, len(episode.states) - horizon, apart)
        if len(starts := starts[playable(episode, starts, horizon)]):
            part = _samples(episode, starts, actions, horizon)
            parts.append(attrs.astuple(attrs.evolve(part, pairs=part.pairs + count)))
            count += len(starts)
    if not (parts and episodes[0].states.shape[1]):
        return None
    samples = FitInputs(*map(np.concatenate, zip(*parts, strict=True)))
    one_hot = samples.actions.shape[2] - len(actions.targets)
    return fit(samples, np.pad(actions.targets, (0, one_hot), constant_values=-1))


def _samples(episode: Episode, starts: Array, actions: Actions, horizon: int) -> FitInputs:
    """One episode's regression inputs. Each window borrows from the one half an episode away."""
    states, rest, recent = episode.states, actions.rest(episode, starts), max(2, horizon // 5)
    own = episode.actions[starts[:, None] + np.arange(horizon)]
    # Look several steps back: commands act with a delay, and one step's motion is mostly noise.
    past = episode.actions[(starts[:, None] - np.arange(1, 2 * recent + 1)).clip(0)]
    sent = np.nan_to_num(actions.commands(past, rest))
    motions = [states[starts] - states[(starts - back).clip(0)] for back in (1, recent, 2 * recent)]
    sources = np.roll(np.arange(len(starts)), len(starts) // 2)
    other = actions.borrow(own[sources], rest[sources], own, rest)
    logged, borrowed = (span_means(actions.commands(each, rest)) for each in (own, other))
    return FitInputs(
        actions=logged,
        past_actions=np.stack([half.mean(axis=1) for half in np.hsplit(sent, 2)], axis=1),
        starts=np.stack([states[starts], *motions], axis=1),
        moves=states[starts + horizon] - states[starts],
        pairs=np.column_stack([np.arange(len(starts)), sources]),
        changes=borrowed - logged,
    )


def is_tested(found: Fit | None, group: StateGroup) -> bool:
    return found is not None and found.explained(group.indices) >= _LEAST_EXPLAINED


def with_effects(
    borrowed: Borrowed, changes: Array, found: Fit | None, body: Sequence[StateGroup], width: int
) -> Borrowed:
    """Add to `borrowed` the effects of the actions' `changes[C,B,F,A]` on the testable groups."""
    effects = np.zeros((*changes.shape[:2], width))
    margins, explained = np.zeros((2, len(changes), width))
    for group in body:
        if found and is_tested(found, group):
            columns = list(group.indices)
            effects[..., columns] = found.effects(changes, columns)
            margins[:, columns] = found.margin(columns)
            explained[:, columns] = found.explained(columns)
    return attrs.evolve(borrowed, effects=effects, margins=margins, explained=explained)


def fitted_on_suite(chunk: Chunk) -> Borrowed:
    """Fit the effects on a stored suite's own windows, if it was exported without them."""
    task = chunk.task
    spec, whole = task.spec, Chunk.make(task, chunk.seed, range(task.spec.context_count or 0))
    start, logged = whole.contexts.state, span_means(whole.candidates.actions)
    changes = span_means(whole.borrowed.actions) - logged
    own, branch = np.nonzero(whole.borrowed.lenders >= 0)
    samples = FitInputs(
        actions=logged[:, 0],
        past_actions=np.zeros((len(whole), 0, spec.action_size)),
        starts=start,
        moves=whole.truth.states[:, 0, -1] - start,
        pairs=np.column_stack([own, whole.borrowed.lenders[own, branch]]),
        changes=changes[own, branch],
    )
    found, body = fit(samples, np.full(spec.action_size, -1)), [*map(spec.group, spec.body_groups)]
    return with_effects(chunk.borrowed, changes[chunk.indices], found, body, start.shape[1])
