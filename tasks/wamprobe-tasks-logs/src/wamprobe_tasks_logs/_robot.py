"""What the columns of a log's state and action mean, from its options, its names and its data."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup, UsageError

from . import _state
from ._actions import Actions, Kind, read_actions
from ._fit import LEAST_EXPLAINED, fit_log
from ._formats import Episode
from ._log import Log

_DRIVEN = 0.5
"""The actions drive a column if they explain this share of the motion the start does not."""
_REPEATED = "each recorded action equals the state of its row, so it holds no command"
_WIDEST = 64
"""A wider state is not checked for whether the actions are a function of it."""


class Robot:
    """A log's actions and state groups, and the regression of its motion on its actions."""

    def __init__(
        self,
        log: Log,
        every: int,
        horizon: int,
        kind: Kind | None,
        discrete: Any,
        given: list[StateGroup],
        unit: str,
    ) -> None:
        """`given` holds the state groups that the user named. The others are the task's options."""
        self._log, self._every, self._given_kind = log, every, kind
        dataset, names = log.dataset, log.dataset.state_names
        survey = [episode for episode in log.survey if len(episode.states) > 2]
        steps = np.concatenate([np.stack([e.states[:-1], e.states[1:]], 1) for e in survey])
        rotating = [g for g in given if g.is_rotation] or _state.rotations(names, steps)
        has_actions = kind != "next-state"
        self.action_names = dataset.action_names if has_actions else names
        repeats = (np.array_equal(e.actions[1:-1], e.states[1:-1]) for e in survey)
        self._repeats = has_actions and all(repeats)
        try:
            self.actions = self._read_actions(survey, rotating, discrete)
        except UsageError as error:
            # One message names all the options that are missing, so that one more try is enough.
            if not names and self.action_names:
                raise UsageError(
                    f"{error}. No state was found{self._key_hint('state_key')}"
                ) from None
            try:
                _state.state_groups(names, given, rotating, [], unit)
            except UsageError as other:
                raise UsageError(f"{error}. Also, {other}") from None
            raise
        self.episodes = list(map(self.thinned, survey))
        """The surveyed episodes after thinning, without those of under three rows."""
        self._is_policy = has_actions and _follows_state(survey)
        self.fit = None if self._is_policy else fit_log(self.episodes, self.actions, horizon)
        targets = np.delete(self.actions.targets, self.actions.grippers)
        driven = [i for i in range(len(names)) if self._explained([i]) > _DRIVEN]
        driven = targets[targets >= 0].tolist() or driven
        groups = _state.state_groups(names, given, rotating, driven, unit)
        still = _state.resting(groups, steps[:, 1] - steps[:, 0], self._explained)
        self.groups = tuple(
            attrs.evolve(group, resolution=still.get(group.name, group.resolution))
            for group in groups
        )
        arms = _state.body_groups(self.groups, self._explained)
        self.body = [group for group in arms if group.name not in still] or arms
        """The groups that are the robot's own, without a parked arm."""
        self._parked = [group.name for group in arms if group not in self.body]

    def thinned(self, episode: Episode) -> Episode:
        return self.actions.thinned(episode, self._every, self._log.rate)

    def positions(self, episode: Episode) -> Array:
        """The body's positions [N,P]. Without a state, they are estimated from the actions."""
        if self.body:
            return episode.states[:, [column for group in self.body for column in group.indices]]
        actions = np.nan_to_num(np.delete(episode.actions, self.actions.grippers, axis=1))
        if self.actions.kind == "discrete":
            return np.arange(len(actions))[:, None]
        if self.actions.kind == "relative":
            return np.asarray(actions.cumsum(axis=0) - actions)
        return np.vstack([actions[:1], actions[:-1]])

    def describe(self) -> list[str]:
        """Sentences that say how the columns were interpreted."""
        actions, dataset = self.actions, self._log.dataset
        source = "as given" if self._given_kind else "read from the data"
        if {actions.kind, actions.evident} == {"absolute", "relative"}:
            source += f", though the data looks {actions.evident}, which would fail a right model"
        discrete = ", ".join(self.action_names[column] for column in actions.categories)
        groups = [_with_columns(group, dataset.state_names) for group in self.groups]
        unsure = (g.name for g in self.body if self._explained(g.indices) < LEAST_EXPLAINED)
        untested = ", ".join(unsure)
        sentences = {
            f"Actions: {actions.kind}, {source}.": True,
            f"Categories: {discrete} (discrete=none makes them amounts).": discrete,
            f"State: {', '.join(groups) or 'none' + self._key_hint('state_key')}.": True,
            f"Parked, and so not judged: {', '.join(self._parked)}.": self._parked,
            "Without positions, momentum cannot be told from the actions' effect.": not self.body,
            "The actions are a function of the state.": self._is_policy and not self._repeats,
            f"The log cannot separate the actions' effect on {untested} from the start.": untested,
        }
        return [sentence for sentence, applies in sentences.items() if applies]

    def faults(self) -> list[str]:
        return [f"In this log, {_REPEATED}; try actions=next-state."] * self._repeats

    def _read_actions(
        self, survey: Sequence[Episode], rotating: Sequence[StateGroup], listed: Any
    ) -> Actions:
        kind, names = self._given_kind, self.action_names
        state_names = self._log.dataset.state_names
        if kind == "next-state" and not state_names:
            raise UsageError(f"actions=next-state needs a state{self._key_hint('state_key')}")
        if not names:
            advice = "; if the model takes the next state as its action, add actions=next-state"
            hint = self._key_hint("action_key")
            raise UsageError(f"the data has no 'action'{hint}{advice * bool(state_names)}")
        if self._repeats and not kind:
            raise UsageError(f"{_REPEATED}; add actions=next-state to use the next row's state")
        discrete: list[int] | None = None if listed is None else []
        if listed not in (None, "none"):
            discrete = _state.listed_columns("discrete", names, listed)
        return read_actions(survey, names, state_names, rotating, kind, discrete)

    def _key_hint(self, option: str) -> str:
        keys = self._log.dataset.other_keys
        listed = ", ".join([*keys[:10], "..."] if len(keys) > 10 else keys)
        return f" ({option}= can name {listed})" if keys else ""

    def _explained(self, columns: Sequence[int]) -> float:
        return self.fit.explained(columns) if self.fit else 0.0


def _follows_state(episodes: Sequence[Episode]) -> bool:
    """Whether the actions are a linear function of the state, so that they never vary alone."""
    states, actions = (
        np.concatenate([np.diff(getattr(e, rows)[1:-1], axis=0) for e in episodes])[:4000]
        for rows in ("states", "actions")
    )
    if not 0 < states.shape[1] <= min(_WIDEST, len(states) / 4):
        return False
    rest = actions - states @ np.linalg.lstsq(states, actions, rcond=None)[0]
    return bool((rest.std(axis=0) <= 1e-3 * actions.std(axis=0)).all())


def _with_columns(group: StateGroup, names: Sequence[str]) -> str:
    own = [names[column] for column in group.indices]
    listed = own if len(own) <= 4 else [own[0], f"{len(own) - 2} more", own[-1]]
    return f"{group.name} ({', '.join(listed)})" if len(own) > 1 else group.name
