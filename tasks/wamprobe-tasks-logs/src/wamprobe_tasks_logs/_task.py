"""The task `log`: windows of recorded episodes, each with its one true future."""

import hashlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Futures, RecordedTask, TaskSpec, UsageError, View
from wamprobe_core.plugin import LIMITS, Borrowed, check_limit, digest, suggest

from . import _state
from ._actions import Kind, read_actions
from ._clips import ClipCache, Clips
from ._formats import Episode, open_dataset
from ._windows import Window, Windows, chosen_episodes

DEFAULT_WINDOWS = 200
LOGGED = "logged"
_LENDERS = 3
_BATCH = 50
"""Episodes that are read at once. The first batch settles the layout and what counts as motion."""


class LogTask(RecordedTask):
    """Recorded episodes as a task.

    Args:
        path: A LeRobot folder, an HDF5 file or a folder of them, or a folder of `.npz` files.
        horizon: The actions in a window.
        every: Keep each Nth row.
        episodes: Their numbers, ranges such as "0-9" or "10-", or a split of robomimic's.
        cameras: Those to offer, the main one first.
        state_key: The array that is the state, or several that are put side by side.
        action_key: The same for the action.
        actions: What an action means. By default it is read from the data.
        positions: The state's columns that are the robot's position, by name or number.
        unit: The unit of the positions.
        groups: A list of `StateGroup`, in place of `positions`.
        borrowed: How many windows lend their actions to each. By default 3, or 1 in a run with
            fewer than four windows for each episode, so that it reaches more episodes.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        horizon: int = 6,
        every: int = 1,
        episodes: str | None = None,
        cameras: str | None = None,
        state_key: str | None = None,
        action_key: str | None = None,
        actions: Kind | None = None,
        positions: Any = None,
        unit: str = "",
        groups: Any = None,
        borrowed: int | None = None,
    ) -> None:
        check_limit("horizon", horizon)
        if every < 1:
            raise UsageError(f"every must be 1 or more, not {every}")
        if borrowed is not None and not 0 <= borrowed < LIMITS["branches"]:
            raise UsageError(f"borrowed must be 0 to {LIMITS['branches'] - 1}, not {borrowed}")
        self._path, self._every = Path(path).expanduser(), every
        self._dataset = dataset = open_dataset(self._path, _items(state_key), _items(action_key))
        if not len(dataset.numbers):
            raise UsageError(f"{self._path} lists no episodes")
        self._chosen = chosen_episodes(dataset, episodes)
        self._asked_borrowed = borrowed
        self._lengths: dict[int, int] = {}
        first = self._read_batch()
        if not (survey := [e for e in first if len(e.states) > max(horizon * every, 2)]):
            raise self._no_window(f"is over {horizon * every} rows long")

        names = dataset.state_names
        steps = np.concatenate([np.stack([e.states[:-1], e.states[1:]], 1) for e in survey])
        given = _state.given_groups(names, positions, unit or _state.UNKNOWN_UNIT, groups)
        turning = [group for group in given if group.is_rotation] or _state.rotations(names, steps)
        action_names = names if actions == "next-state" else dataset.action_names
        self._actions = read_actions(survey, action_names, turning, actions)
        driven = np.delete(self._actions.targets, self._actions.grippers).tolist()
        state_groups = _state.state_groups(
            names, given, turning, driven, unit or _state.UNKNOWN_UNIT
        )
        body = _state.body_groups(state_groups)
        self._body = [column for group in body for column in group.indices]
        self._thinned = [self._actions.thinned(episode, every) for episode in first]
        self._windows = Windows(self._thinned, self._positions, horizon)
        self._clip_cache = ClipCache(dataset, every, horizon)
        self._checked: set[tuple[int, str]] = set()

        seen = np.concatenate([self._actions.thinned(e, every).actions for e in survey])
        sizes = self._cameras(_items(cameras))
        provides = {"initial_state": names, "initial_frame": sizes, "borrowed": borrowed != 0}
        options = {"every": every, "actions": self._actions.kind, "borrowed": borrowed}
        spec = TaskSpec(
            name="log",
            title=f"log {self._path.resolve().name}, {self._actions.kind} actions",
            horizon=horizon,
            branches=1,
            action_low=np.nanmin(seen, axis=0),
            action_high=np.nanmax(seen, axis=0),
            state_groups=state_groups,
            body_groups=[group.name for group in body],
            cameras=sizes,
            provides=[feature for feature, there in provides.items() if there],
            options={"path": str(path), "episodes": episodes, **options}
            | {"state": names, "action": action_names, "fps": dataset.fps},
            typical_motion=self._windows.typical_motion,
            observed_groups=[group.name for group in state_groups],
            observation_size=len(names),
            gripper_actions=self._actions.grippers,
        )
        # The path is left out, so that a moved copy is the same suite.
        self._files = digest(dataset.digests(self._chosen.tolist()))
        numbers = dataset.numbers[self._chosen].astype(np.int64)
        content = hashlib.sha256(numbers.tobytes())
        for episode in survey:
            content.update(np.hstack([episode.states, episode.actions])[:-1].tobytes())
        self._content = content.hexdigest()
        self.spec = attrs.evolve(spec, description=self._describe(spec))
        self.reserve(None)

    def reserve(self, count: int | None) -> None:
        count, borrowed = count or DEFAULT_WINDOWS, self._asked_borrowed
        if borrowed is None:
            # The episode is the sample, so reaching more of them comes before more lenders.
            borrowed = _LENDERS if count >= (_LENDERS + 1) * len(self._chosen) else 1
        windows = self._windows.in_groups(self._recordings(), borrowed + 1)
        self._used = list(itertools.islice(windows, count))
        if not self._used:
            raise self._no_window("moves")
        spec = attrs.evolve(self.spec, options={**self.spec.options, "borrowed": borrowed})
        options = {name: spec.options[name] for name in ("every", "actions", "borrowed")}
        suite = digest([self._content, options, spec.horizon, attrs.asdict(spec)["state_groups"]])
        labels = [self._dataset.label(window.episode) for window in self._used]
        ids = [
            f"log-{suite[:8]}-e{self._dataset.numbers[window.episode]:06d}-r{row:05d}"
            for window, row in zip(self._used, self._first_rows(self._used), strict=True)
        ]
        super().__init__(spec, ids, digest([suite, self._files]), labels)

    def origins(self, indices: Array) -> Mapping[str, Array]:
        steps = np.arange(self.spec.horizon + 1) * self._every
        rows = self._first_rows(self._at(indices))[:, None] + steps
        return {**super().origins(indices), "rows": rows}

    def read_starts(self, rows: Array) -> Mapping[str, Any]:
        windows = self._at(rows)
        state = np.array([w.recording.states[w.start] for w in windows])
        texts = tuple(w.recording.instructions[w.start] for w in windows)
        return {"state": state, "proprio": state, "instructions": texts}

    def read_candidates(self, rows: Array) -> Candidates:
        actions = np.array([self._logged(window) for window in self._at(rows)])
        return Candidates(actions[:, None], np.array([LOGGED]))

    def read_borrowed(self, rows: Array) -> Borrowed:
        actions = self.read_candidates(rows).actions.repeat(self.spec.options["borrowed"], axis=1)
        lenders = np.full(actions.shape[:2], -1)
        for row, window in enumerate(self._at(rows)):
            own = self._logged(window), self._actions.rest(window.recording, window.start)
            for branch, place in enumerate(p for p in window.lenders if p < len(self._used)):
                lender = self._used[place]
                lent = self._logged(lender), self._actions.rest(lender.recording, lender.start)
                actions[row, branch], lenders[row, branch] = self._actions.lend(*lent, *own), place
        return Borrowed(actions, lenders)

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        windows, horizon = self._at(rows), self.spec.horizon
        states = np.array([w.recording.states[w.start + 1 :][:horizon] for w in windows])[:, None]
        frames = {
            view: self._clips(windows, view).future[:, None, view.stride - 1 :: view.stride]
            for view in views
        }
        return Futures(states=states, observations=states, frames=frames)

    def read_history(self, rows: Array, view: View, history: int) -> Array:
        return self._clips(self._at(rows), view, history).past[:, -history:]

    def read_past(self, rows: Array, steps: int) -> tuple[Array, Array]:
        """Before its first row, an episode is taken to have been at rest."""
        observations, actions = [], []
        for window in self._at(rows):
            episode, past = window.recording, np.arange(window.start - steps, window.start)
            taken = episode.actions[past.clip(0)]
            taken[(past < 0) | np.isnan(taken).any(axis=1)] = self._actions.rest(episode, 0)
            observations.append(episode.states[past.clip(0)])
            actions.append(taken)
        return np.array(observations), np.array(actions)

    def _at(self, rows: Array) -> list[Window]:
        return [self._used[row] for row in rows.tolist()]

    def _first_rows(self, windows: Sequence[Window]) -> Array:
        return np.array([window.start * self._every for window in windows])

    def _logged(self, window: Window) -> Array:
        return window.recording.actions[window.start :][: self.spec.horizon]

    def _clips(self, windows: Sequence[Window], view: View, history: int = 1) -> Clips:
        # All of the run's videos are checked now, so that a bad one does not end it hours later.
        for episode in dict.fromkeys(window.episode for window in self._used):
            if (episode, view.camera) not in self._checked:
                self._dataset.check_frames(episode, view.camera, self._lengths[episode])
                self._checked.add((episode, view.camera))
        return self._clip_cache.clips(windows, view, history)

    def _read_batch(self) -> list[Episode]:
        """The next of the chosen episodes that have not been read."""
        places = self._chosen[len(self._lengths) :][:_BATCH].tolist()
        episodes = self._dataset.read_episodes(places)
        self._lengths.update(zip(places, (len(e.states) for e in episodes), strict=True))
        return episodes

    def _recordings(self) -> Iterator[tuple[int, Episode]]:
        """Each chosen episode, thinned, with its place. It is read only when its turn comes."""
        for turn, place in enumerate(self._chosen.tolist()):
            if turn == len(self._thinned):
                self._thinned += [self._actions.thinned(e, self._every) for e in self._read_batch()]
            yield place, self._thinned[turn]

    def _positions(self, episode: Episode) -> Array:
        """[N,P]: those of the body, or without a state, where the actions would take it."""
        if self._body:
            return episode.states[:, self._body]
        actions = np.nan_to_num(np.delete(episode.actions, self._actions.grippers, axis=1))
        if self._actions.kind == "relative":
            return np.asarray(actions.cumsum(axis=0) - actions)
        return np.vstack([actions[:1], actions[:-1]])

    def _cameras(self, wanted: Sequence[str]) -> dict[str, tuple[int, int]]:
        known, sizes = self._dataset.cameras, {}
        for given in wanted:
            if (camera := given.removeprefix("observation.images.")) not in known:
                raise UsageError(f"{self._path} has no camera {given!r}; {suggest(camera, known)}")
            sizes[camera] = known[camera]
        return sizes or known

    def _describe(self, spec: TaskSpec) -> str:
        dataset, names = self._dataset, self._dataset.state_names
        rate = f" at {dataset.fps / self._every:g} Hz" if dataset.fps else ""
        source = "read from the data" if self._actions.inferred else "as given"
        if {self._actions.kind, self._actions.evident} == {"absolute", "relative"}:
            source += (
                f", though the data looks {self._actions.evident}, which would fail a right model"
            )
        groups = [f"{g.name} ({', '.join(names[i] for i in g.indices)})" for g in spec.state_groups]
        cameras = [f"{name} {height}×{width}" for name, (height, width) in spec.cameras.items()]
        return (
            f"{dataset.format}, {len(self._chosen):,} of {len(dataset.numbers):,} episodes, "
            f"windows of {spec.horizon} steps{rate}. Actions: {self._actions.kind}, {source}. "
            f"State: {', '.join(groups) or 'none'}. Cameras: {', '.join(cameras) or 'none'}."
        )

    def _no_window(self, condition: str) -> UsageError:
        return UsageError(
            f"{self._path} has no window: none of the {len(self._lengths)} episodes that were read "
            f"{condition}; try another horizon=, every= or state_key="
        )


def _items(listed: str | Sequence[str] | None) -> list[str]:
    items = listed.split(",") if isinstance(listed, str) else listed or []
    return [item.strip() for item in items]
