"""Any Gymnasium environment as a task."""

import functools
import inspect
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import attrs
import numpy as np
from PIL import Image

from wamprobe_core import (
    Array,
    Candidates,
    Contexts,
    Control,
    Futures,
    Reading,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import CheckError, checked_success, digest

from . import _environment, _groups, _options
from ._episode import EpisodeTask
from ._imports import versions
from ._joints import find_joints
from ._spaces import Observations, flatten
from ._starts import StartSampler

_WARMUP = 16
_EPISODE_STEPS = 1000
"""The length of an episode that has no time limit, and the closed loop's highest cap."""
_REPLAYED_STEPS = 300
"""The closed loop's cap when restoring means replaying, whose cost is quadratic in the steps."""
_SAMPLED_CONTEXTS = 4
_MAX_HISTORY = 256
"""The number of past steps that a context keeps, which bounds the memory of long episodes."""
_AT_RESET = -1
"""The index that stands for a context at the reset."""
_CONTEXTS_VERSION = 2
"""Part of the fingerprint. Raise it when the same options give other contexts."""
_USER_CODE = ("make", "noop", "groups", *_options.FUNCTIONS)
"""The options whose source or values are part of the fingerprint, in that order."""


class GymTask(EpisodeTask):
    """A task from an environment's `id`, or from `make`, a function that builds it.

    All else is optional, and a metric that needs a missing option is skipped. Functions and lists
    may be given as "file.py:attr". `observation` is the environment's own, and `rng` is NumPy's.

    Args:
        noop: The action that does nothing, "zeros", or a function of `observation`.
        positions: The state's columns that are positions, all in `unit`.
        groups: A list of `StateGroup`, in place of `positions`. MuJoCo's joints are found
            without either, and every other column is a group of its own.
        state: A function of `env` that gives the state vector; by default the observation.
        scorer: `(states[C,K,T,D], goal[C,G])` to returns [C,K]; else rewards are summed.
        succeeds: `(states[C,K,T,D], goal[C,G])` to bool [C,K,T], in place of the environment's
            own test of success. It lets policies be judged inside a model.
        goal_frames: `(env, camera)` to a uint8 frame [H,W,3] of the goal reached. It gets the
            environment in a context, and may pose it.
        candidates: `(observation, rng, count, horizon)` to actions [count,horizon,A].
        policy: `(observation, rng)` to an action. Contexts are spread over its whole episode.
        starts: `(env, rng)`, which puts the reset environment into a start, and returns that
            start's observation.
        warmup: Contexts lie between half this many steps and this many after a reset. By default
            it is 0 with `starts`, and 16 without that or a `policy`.
        restore: "replay", "mujoco", or "auto" for snapshots where they are known to be exact.
        frames: False to leave the cameras out, or True to have reference models render too.
        env: Arguments for the environment; on the command line, `env.NAME=VALUE`.
    """

    def __init__(
        self,
        id: str | None = None,
        *,
        make: Any = None,
        noop: Any = None,
        positions: Any = None,
        unit: str = "",
        groups: Any = None,
        state: Any = None,
        scorer: Any = None,
        succeeds: Any = None,
        goal_frames: Any = None,
        candidates: Any = None,
        policy: Any = None,
        starts: Any = None,
        warmup: int | None = None,
        horizon: int = 8,
        branches: int = 6,
        size: int = 96,
        frames: bool | None = None,
        restore: str = "auto",
        env: Any = None,
        **dotted: Any,
    ) -> None:
        given = locals()
        options = {name: given[name] for name in _OPTIONS if given[name] is not None}
        self._options = options | dotted
        _options.check(self._options, _OPTIONS)
        arguments = {**(env or {}), **{key.removeprefix("env."): dotted[key] for key in dotted}}
        if frames is not False:
            _environment.prepare_drawing()  # Before the user's files are imported.
        loaded = {name: _options.load(name, given[name]) for name in [*_USER_CODE, "positions"]}
        self._user = user = SimpleNamespace(**loaded)
        environment = _environment.build(id, user.make, arguments)
        time_limit = _environment.lift_time_limit(environment) or _EPISODE_STEPS
        self._observations = Observations(environment.observation_space)
        super().__init__(environment, restore, user.starts)
        if isinstance(user.noop, str):
            user.noop = 0 * self.actions.low
        if not (user.noop is None or callable(user.noop)):
            user.noop = self.actions.checked(user.noop, (), "the no-op")
        self.step(self.actions.middle)  # An environment may report success only after a step.
        width = len(self.read().state)
        user.groups = _options.declared_groups(user.positions, unit, user.groups, width)
        code = [getattr(user, name) for name in _USER_CODE]
        self._digest = _options.source_digest(type(environment.unwrapped), *code)
        self._sampler = StartSampler(self, user.policy, *_warmup_range(options, time_limit))
        self.spec = self._declare(time_limit)
        self._learn_from_sample()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._options), ()

    def _declare(self, time_limit: int) -> TaskSpec:
        options, user = self._options, self._user
        cameras = [*self._observations.images, *["render"] * (self.env.render_mode == "rgb_array")]
        cameras *= options.get("frames", True)
        if user.goal_frames and not cameras:
            raise UsageError("goal_frames needs a camera, and the environment gives no frames")
        always = ("simulator", "returns", "rewards", "terminated")
        optional = {
            "goal_frames": user.goal_frames is not None,
            "initial_state": len(self.read().state) > 0,
            "noop": user.noop is not None,
            "scorer": user.scorer is not None,
            "success": user.succeeds is not None or self.now.success is not None,
        }
        side, horizon = options["size"], options["horizon"]
        cap = _EPISODE_STEPS if self.takes_snapshots else _REPLAYED_STEPS
        libraries = ["gymnasium", *["mujoco"] * _environment.runs_mujoco(self.env)]
        return TaskSpec(
            name="gym",
            title=self.env.spec.id if self.env.spec else type(self.env.unwrapped).__name__,
            horizon=horizon,
            branches=options["branches"],
            action_low=self.actions.low,
            action_high=self.actions.high,
            discrete_actions=range(len(self.actions.low) * self.actions.discrete),
            cameras=dict.fromkeys(cameras, (side, side)),
            frames_on_request="frames" not in options,
            provides=[*always, *filter(optional.get, optional)],
            options=_options.describe(options),
            versions={**versions(*libraries), "user code": self._digest},
            observation_size=self._observations.size,
            noop="" if user.noop is None else f"the user's: {_options.describe(user.noop)}",
            control=Control(min(time_limit, cap), max(1, horizon // 2), tolerance=None),
            max_history=_MAX_HISTORY,
            chunk_size=32,
        )

    def _learn_from_sample(self) -> None:
        """Add to the spec what a few contexts show: the groups, the usual motion and any noise."""
        user, declared = self._user, list(self._user.groups or ())
        contexts, actions, truth = _groups.sample(self, range(_SAMPLED_CONTEXTS))
        starts = np.broadcast_to(contexts.state[:, None, None], truth.states[:, :, :1].shape)
        paths = np.concatenate([starts, truth.states], axis=2)
        if user.positions is not None:
            declared = _groups.split_off_object(self, declared[0], truth.states[:, :, -1])
        self._sampler.joint_columns, joints = find_joints(self, contexts, actions, declared)
        parts = [] if user.state else self._observations.vector
        groups = _groups.completed([*declared, *joints], parts, paths)
        spec, scored = attrs.evolve(self.spec, state_groups=groups), []
        if user.scorer:
            scored = _groups.scored(groups, truth.states, lambda s: self.score(s, contexts.goal))
        elif user.succeeds and declared:
            scored = [group.name for group in spec.position_groups]
        moves = (paths[:, :, -1] - paths[:, :, 0])[..., spec.columns()]
        motion = np.linalg.norm(moves, axis=-1).mean()
        redrawn = self.redrawn(contexts, actions, contexts.seeds)
        repeats = all(
            np.array_equal(getattr(truth, name), getattr(redrawn, name), equal_nan=True)
            for name in ("states", "rewards", "terminated")
        )
        self.spec = attrs.evolve(
            spec,
            observed_groups=[group.name for group in groups if not user.state],
            scorer_groups=scored,
            typical_motion=float(f"{motion:.2g}") if 0 < motion < np.inf else 1.0,
            provides=spec.provides if repeats else [*spec.provides, "noise"],
        )
        # The fingerprint includes these, as a policy's source does not identify its weights.
        first_starts = (contexts.state.round(3) + 0.0).tolist()
        self._first_starts = first_starts if user.policy or user.starts else None

    def fingerprint(self, seed: int) -> str:
        suite = self.spec.fingerprint(seed)
        return digest([suite, _CONTEXTS_VERSION, self._digest, self._first_starts])

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        if index == _AT_RESET:
            self.reset(int(rng.integers(2**31)))
            return
        seed, lead_in = self._sampler.draw(rng)
        self.reset(seed, use_starts=True)
        yield from lead_in

    def reset_contexts(self, seeds: Array) -> Contexts:
        """Contexts straight after a reset, from which whole episodes are played."""
        return self.make_contexts(np.full(len(seeds), _AT_RESET), seeds)

    def resting_action(self, observation: Array) -> Array:
        noop, low, high = self._user.noop, self.actions.low, self.actions.high
        return noop if isinstance(noop, np.ndarray) else np.zeros_like(low).clip(low, high)

    def read(self) -> Reading:
        now, user = self.now, self._user
        observation = flatten(self._observations.vector, now.observation)
        state = np.array(user.state(self.env), dtype=float).ravel() if user.state else observation
        goal = flatten(self._observations.goal, now.observation)
        success = bool(now.success)
        if user.succeeds:
            success = self.succeeds(state[None, None, None], goal[None]).item()
        return Reading(
            state, observation, goal=goal, reward=now.reward, success=success, terminated=now.over
        )

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        image = self._observations.images.get(camera)
        frame = image.pick(self.now.observation) if image else self.render_environment()
        return _resized(frame, size, "unless you set frames=false, render()")

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        frames = []
        for row in range(len(contexts)):
            if self.env.render_mode == "rgb_array":
                self.prepare_to_render()
            self.restore_context(contexts, row)
            frame = self._user.goal_frames(self.env, view.camera)
            frames.append(_resized(frame, view.size, "goal_frames"))
        return np.array(frames)

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        futures = super().rollout(contexts, actions, views)
        # Check that `render()` has no side effects. Cameras in the observation never call it.
        if any(view.camera not in self._observations.images for view in views):
            undrawn = super().rollout(contexts, actions)
            if not np.array_equal(futures.states, undrawn.states, equal_nan=True):
                raise CheckError(
                    "the environment's future changes when render() is called; make render() "
                    "leave its state and np_random alone, or run with frames=false"
                )
        return futures

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        user, horizon, has_noop = self._user, self.spec.horizon, self._user.noop is not None
        actions = np.empty((len(seeds), count, horizon, self.spec.action_size))
        wanted = count - has_noop
        for row, seed in enumerate(seeds.tolist()):
            rng = np.random.default_rng(seed)
            if user.candidates or callable(user.noop):
                self.restore_context(contexts, row)
            if has_noop:
                noop = user.noop(self.now.observation) if callable(user.noop) else user.noop
                actions[row, 0] = self.actions.checked(noop, (), "the no-op")
            if user.candidates:
                proposed = user.candidates(self.now.observation, rng, wanted, horizon)
                proposed = self.actions.checked(proposed, (wanted, horizon), "the candidates")
            else:
                proposed = self.actions.sequences(rng, wanted, horizon, actions[row, :has_noop])
            actions[row, has_noop:] = proposed
        names = ["noop"] * has_noop + [f"candidate-{number + 1}" for number in range(wanted)]
        noops = np.zeros(len(seeds), dtype=int) if has_noop else None
        return Candidates(actions, np.broadcast_to(names, actions.shape[:2]), noops)

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        return self.actions.from_controls(controls)

    def score(self, states: Array, goal: Array) -> Array:
        scores = np.asarray(self._user.scorer(states, goal), dtype=float)
        if scores.shape != states.shape[:2]:
            raise UsageError(
                f"the scorer must give a return per context and branch, {states.shape[:2]}, for "
                f"states [C,K,T,D] of shape {states.shape}, not {scores.shape}"
            )
        return scores

    def succeeds(self, states: Array, goal: Array) -> Array:
        return checked_success(self._user.succeeds(states, goal), states)

    def observe(self, states: Array) -> tuple[Array, Array]:
        return states, states[..., :0]

    def defines(self, method: str) -> bool:
        is_usable = {"succeeds": self._user.succeeds is not None, "observe": not self._user.state}
        if method in is_usable and getattr(type(self), method) is getattr(GymTask, method):
            return is_usable[method]
        return super().defines(method)


_OPTIONS = [name for name in inspect.signature(GymTask).parameters if name != "dotted"]


def _resized(frame: Any, size: tuple[int, int], source: str) -> Array:
    frame = np.asarray(frame)
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
        raise UsageError(f"{source} must give uint8 [H,W,3], not {frame.dtype} {list(frame.shape)}")
    return np.asarray(Image.fromarray(frame).resize(size[::-1], Image.Resampling.BILINEAR))


def _warmup_range(options: dict[str, Any], time_limit: int) -> tuple[int, int]:
    """The fewest and the most steps between a reset and a context."""
    if "policy" in options and not {"warmup", "starts"} & options.keys():
        return 0, min(time_limit, _options.MAX_WARMUP) - 1
    warmup = options.get("warmup", 0 if "starts" in options else _WARMUP)
    return warmup // 2, warmup
