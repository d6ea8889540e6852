"""The task `log`: windows of recorded episodes, each with its one true future."""

import hashlib
import itertools
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Futures, RecordedTask, TaskSpec, UsageError, View
from wamprobe_core.plugin import LIMITS, Borrowed, check_limit, digest, suggest

from ._actions import Kind
from ._fit import span_means, with_effects
from ._footage import Footage
from ._formats import open_dataset
from ._log import Log
from ._robot import Robot
from ._state import UNKNOWN_UNIT, given_groups
from ._windows import Window, Windows, in_blocks

DEFAULT_WINDOWS = 200
LOGGED = "logged"
_BORROWED = 3
_LARGE_CLIP_BYTES = 2**27
_USUAL_RATE = 10
_HORIZONS = 6, 100
"""The default horizon lasts a second, within these numbers of steps."""


class LogTask(RecordedTask):
    """Recorded episodes as a task.

    Args:
        path: A LeRobot folder, an HDF5 file or a folder of them, or a folder of `.npz` files.
        horizon: The actions in a window. By default they last about a second.
        every: Keep each Nth row.
        episodes: Episode numbers, ranges such as "0-9" or "10-", or a split of robomimic's.
        cameras: The cameras to offer, the main one first.
        state_key: The array that is the state, or several that are put side by side.
        action_key: The array or arrays that are the action.
        actions: What an action means. By default it is read from the data.
        positions: The state's columns that are the robot's position, by name or number.
        unit: The unit of the positions.
        groups: A list of `StateGroup`, in place of `positions`.
        borrowed: The number of windows whose actions each window borrows. By default it is 3.
            It is 1 if clips are very large, or if a run has fewer than four windows for each
            episode, so that the run reaches more episodes.
        discrete: The action's columns that hold a category, or "none".
        fps: The rows per second, if the data does not say.
        bgr: Whether the stored pictures have red and blue exchanged.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        horizon: int | None = None,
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
        discrete: Any = None,
        fps: float | None = None,
        bgr: bool | None = None,
    ) -> None:
        check_limit("horizon", 1 if horizon is None else horizon)
        if every < 1 or not (fps is None or 0 < fps < np.inf):
            raise UsageError("every must be 1 or more, and fps above 0")
        if borrowed is not None and not 0 <= borrowed < LIMITS["branches"]:
            raise UsageError(f"borrowed must be 0 to {LIMITS['branches'] - 1}, not {borrowed}")
        self._path, self._every, self._asked_borrowed = Path(path).expanduser(), every, borrowed
        self._dataset = dataset = open_dataset(self._path, (_items(state_key), _items(action_key)))
        if not len(dataset.numbers):
            raise UsageError(f"{self._path} lists no episodes")
        self._log = log = Log(dataset, episodes)
        fps = fps or log.fps
        rate = fps / every if fps else None
        lengths = [len(episode.states) for episode in log.survey]
        if horizon is None:
            room = np.median(lengths) // (3 * every)  # An episode should hold a few windows.
            horizon = int(np.clip(min(round(rate or 0), room), *_HORIZONS))
        if max(lengths) <= max(horizon * every, 2):
            raise self._no_window(f"is over {horizon * every} rows long")

        names, unit = dataset.state_names, unit or UNKNOWN_UNIT
        given = given_groups(names, positions, unit, groups)
        self._robot = robot = Robot(log, every, horizon, actions, discrete, given, unit)
        surveyed = list(map(robot.thinned, log.survey))
        self._surveyed = in_blocks(surveyed, max(horizon, round(rate or _USUAL_RATE)))
        self._windows = Windows(self._surveyed, robot.positions, horizon)
        self._bgr = dataset.bgr if bgr is None else bgr
        self._footage = Footage(log, every, horizon, self._bgr)

        seen = np.concatenate([episode.actions for episode in robot.episodes])
        self._seen = seen = seen[np.isfinite(seen).all(axis=1)]
        if not len(seen):
            raise self._no_window("holds one action throughout a step")
        sizes = self._cameras(_items(cameras))
        provides = {"initial_state": names, "initial_frame": sizes, "borrowed": borrowed != 0}
        self.spec = TaskSpec(
            name="log",
            title=f"log {self._path.resolve().name}, {robot.actions.kind} actions",
            horizon=horizon,
            branches=1,
            action_low=seen.min(axis=0),
            action_high=seen.max(axis=0),
            action_statistics=_statistics(seen),
            state_groups=robot.groups,
            body_groups=[group.name for group in robot.body],
            cameras=sizes,
            provides=[feature for feature, there in provides.items() if there],
            options={"path": str(path), "episodes": episodes, "every": every}
            | {"actions": robot.actions.kind, "state": names, "action": robot.action_names}
            | {"fps": fps, "rate": rate},
            typical_motion=self._windows.typical_motion,
            observed_groups=[group.name for group in robot.groups],
            observation_size=len(names),
            gripper_actions=robot.actions.grippers,
            discrete_actions=robot.actions.categories,
        )
        # The path is left out, so that a moved copy is the same suite.
        self._files = digest([dataset.digests(log.chosen.tolist()), self._bgr])
        content = hashlib.sha256(dataset.numbers[log.chosen].astype(np.int64).tobytes())
        for episode in log.survey:
            content.update(np.hstack([episode.states, episode.actions])[:-1].tobytes())
        meaning = [robot.actions.kind, self.spec.discrete_actions, every, horizon]
        self._content = digest([content.hexdigest(), meaning, [*map(attrs.asdict, robot.groups)]])
        self.reserve(None)

    def reserve(self, count: int | None) -> None:
        count, borrowed = count or DEFAULT_WINDOWS, self._asked_borrowed
        if borrowed is None:
            # Intervals count episodes, so more episodes are worth more than more borrowed branches.
            samples = max(len(self._log.chosen), len(self._surveyed))
            pixels = self.spec.horizon * max(map(math.prod, self.spec.cameras.values()), default=0)
            has_room = count >= (_BORROWED + 1) * samples and 3 * pixels <= _LARGE_CLIP_BYTES
            borrowed = _BORROWED if has_room else 1
        later = map(self._robot.thinned, self._log.after_survey())
        windows = self._windows.in_groups(itertools.chain(self._surveyed, later), borrowed + 1)
        self._used = used = list(itertools.islice(windows, count))
        if not used:
            raise self._no_window("moves with an action at every step")
        taken = np.concatenate([self._seen, *self._logged(np.arange(len(used)))])
        spec = attrs.evolve(
            self.spec,
            options={**self.spec.options, "borrowed": borrowed},
            action_low=taken.min(axis=0),
            action_high=taken.max(axis=0),
        )
        suite, numbers = digest([self._content, borrowed]), self._dataset.numbers
        ids = [
            f"log-{suite[:8]}-e{numbers[w.episode.index]:06d}-r{w.start * self._every:05d}"
            for w in used
        ]
        super().__init__(spec, ids, digest([suite, self._files]), [w.episode.label for w in used])
        self._describe(list(spec.cameras), [])

    def check_data(self, cameras: Sequence[str]) -> list[str]:
        """Check the footage of these cameras, and describe the task with them alone."""
        robot, lags, remarks = self._robot, {}, []
        used = {window.episode.index for window in self._used if robot.body}
        paths = {e.index: robot.positions(e) for e in self._log.survey if e.index in used}
        for camera in cameras:
            if spare := self._footage.open(self._used, camera):
                remarks.append(
                    f"In {spare} of the episodes, the camera {camera} has more frames than there "
                    "are rows. The spare ones are taken to come last."
                )
            lag, hangs = self._footage.compare(camera, paths, self.spec.options["fps"])
            if lag:
                lags[camera] = lag
            if hangs:
                remarks.append(
                    f"The camera {camera} hangs or does not see the robot move, from {hangs}."
                )
        self.spec = attrs.evolve(self.spec, camera_lags=lags)
        return self._describe(cameras, remarks)

    def origins(self, indices: Array) -> Mapping[str, Array]:
        starts = np.array([window.start for window in self._at(indices)])
        rows = (starts[:, None] + np.arange(self.spec.horizon + 1)) * self._every
        return {**super().origins(indices), "rows": rows}

    def read_starts(self, rows: Array) -> Mapping[str, Any]:
        windows, state = self._at(rows), self._read(rows, "states", 0)
        texts = tuple(window.episode.instructions[window.start] for window in windows)
        elapsed = np.array([window.start for window in windows])
        return {"state": state, "proprio": state, "instructions": texts, "elapsed": elapsed}

    def read_candidates(self, rows: Array) -> Candidates:
        return Candidates(self._logged(rows)[:, None], np.array([LOGGED]))

    def read_borrowed(self, rows: Array) -> Borrowed:
        actions = self._robot.actions
        sources = np.full((len(rows), self.spec.options["borrowed"]), -1)
        for row, window in enumerate(self._at(rows)):
            places = [place for place in window.sources if place < len(self._used)]
            sources[row, : len(places)] = places
        own, rest = self._logged(rows), self._read(rows, "rest", 0)
        branches = [own]
        for others in sources.T:
            moved = actions.borrow(self._logged(others), self._read(others, "rest", 0), own, rest)
            branches.append(np.where(others[:, None, None] < 0, own, moved))
        means = np.stack([span_means(actions.commands(each, rest)) for each in branches], axis=1)
        borrowed = Borrowed(np.stack(branches[1:], axis=1), sources)
        return with_effects(borrowed, means[:, 1:] - means[:, :1], self._robot.fit, self.spec)

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        states = self._read(rows, "states", 1 + np.arange(self.spec.horizon))[:, None]
        clips = {view: self._clips(rows, view)[1] for view in views}
        frames = {v: clip[:, None, v.stride - 1 :: v.stride] for v, clip in clips.items()}
        return Futures(states=states, observations=states, frames=frames)

    def read_history(self, rows: Array, view: View, history: int) -> Array:
        return self._clips(rows, view, history)[0]

    def read_past(self, rows: Array, steps: int) -> tuple[Array, Array]:
        """Before its first row, an episode is taken to have been at rest."""
        past = np.arange(-steps, 0)
        states, taken, rest = (
            self._read(rows, name, past) for name in ("states", "actions", "rest")
        )
        starts = np.array([window.start for window in self._at(rows)])
        unknown = (starts[:, None] + past < 0) | np.isnan(taken).any(axis=2)
        return states, np.where(unknown[..., None], rest, taken)

    def _at(self, rows: Array) -> list[Window]:
        return [self._used[row] for row in rows.tolist()]

    def _read(self, rows: Array, name: str, steps: Array | int) -> Array:
        """[C,...]: the episodes' array `name`, these `steps` after each window's first row."""
        windows = self._at(rows)
        return np.array([getattr(w.episode, name)[np.maximum(w.start + steps, 0)] for w in windows])

    def _logged(self, rows: Array) -> Array:
        """[C,T,A]"""
        return self._read(rows, "actions", np.arange(self.spec.horizon))

    def _clips(self, rows: Array, view: View, history: int = 1) -> tuple[Array, Array]:
        # This refuses a bad video at the first chunk, rather than hours later.
        self._footage.open(self._used, view.camera)
        return self._footage.clips(self._at(rows), view, history)

    def _cameras(self, wanted: Sequence[str]) -> dict[str, tuple[int, int]]:
        known, sizes = self._dataset.cameras, {}
        for given in wanted:
            if (camera := given.removeprefix("observation.images.")) not in known:
                raise UsageError(f"{self._path} has no camera {given!r}; {suggest(camera, known)}")
            sizes[camera] = known[camera]
        return sizes or known

    def _describe(self, cameras: Sequence[str], remarks: Sequence[str]) -> list[str]:
        """Write the spec's description, and return its sentences that report faults in the data."""
        dataset, log, spec = self._dataset, self._log, self.spec
        rate = f" at {spec.options['rate']:g} Hz" if spec.options["rate"] else ""
        sizes = ", ".join("{} {}×{}".format(name, *spec.cameras[name]) for name in cameras)
        colours = ", with red and blue exchanged back (bgr=false keeps them)" * self._bgr
        blocks = (
            f"The {len(log.survey)} recordings are cut into {len(self._surveyed)} blocks that lie "
            "apart, and each block counts as an episode."
        )
        faults = [*log.faults(), *self._robot.faults()]
        faults += [
            f"The recording's camera {name} {'lags behind' if lag > 0 else 'runs ahead of'} its "
            f"state by about {abs(lag)} of its rows."
            for name, lag in spec.camera_lags.items()
        ]
        sentences = [
            f"Read {len(log.chosen):,} of {len(dataset.numbers):,} episodes from {dataset.format}, "
            f"in windows of {spec.horizon} steps{rate}.",
            *[blocks] * (len(self._surveyed) > len(log.survey)),
            *self._robot.describe(),
            *[f"Cameras: {sizes}{colours}."] * bool(cameras),
        ]
        description = " ".join([*sentences, *dataset.remarks, *remarks, *faults])
        self.spec = attrs.evolve(spec, description=description)
        return faults

    def _no_window(self, condition: str) -> UsageError:
        return UsageError(
            f"{self._path} has no window: none of the {len(self._log.read)} episodes that were "
            f"read {condition}; try another horizon=, every= or state_key="
        )


def _statistics(actions: Array) -> dict[str, list[float]]:
    low, high = np.quantile(actions, [0.01, 0.99], axis=0)
    found = {name: getattr(actions, name)(axis=0) for name in ("mean", "std", "min", "max")}
    return {name: values.tolist() for name, values in (found | {"q01": low, "q99": high}).items()}


def _items(listed: str | Sequence[str] | None) -> list[str]:
    items = listed.split(",") if isinstance(listed, str) else listed or []
    return [item.strip() for item in items]
