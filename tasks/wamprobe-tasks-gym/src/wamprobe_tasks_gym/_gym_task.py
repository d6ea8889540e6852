"""Any Gymnasium environment as a task."""

import functools
import inspect
from collections.abc import Iterator, Sequence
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
    SimulatorTask,
    StateGroup,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import CheckError, checked_success, digest, suggest

from . import _environment as environments
from . import _pieces as pieces
from ._episode import ReplayEpisode, SnapshotEpisode
from ._groups import completed, scored_groups, ties, with_object
from ._imports import versions
from ._joints import joint_columns, joint_groups, joint_values
from ._spaces import ActionSpace, Observations, flatten
from ._starts import StartSampler

_RENDERED = "render"
_WARMUP, _MAX_WARMUP = 16, 10_000
_EPISODE_STEPS = 1000
"""The length of an episode that has no time limit, and the closed loop's highest cap."""
_REPLAYED_STEPS = 300
"""The closed loop's cap when restoring means replaying, whose cost is quadratic in the steps."""
_SAMPLED_CONTEXTS, _MOST_SAMPLED = 4, 64
_MAX_HISTORY = 256
"""The number of past steps that a context keeps, which bounds the memory of long episodes."""
_JOINT_STEPS = 16
_AT_RESET = -1
"""The index that stands for a context at the reset."""
_CONTEXTS_VERSION = 2
"""ObservationPart of the fingerprint. Raise it when the same options give other contexts."""


class GymTask(SimulatorTask):
    """A task from an environment's `id`, or from `make`, a function that builds it.

    All else is optional, and a metric that lacks its piece is skipped. Each piece may also be
    given as "file.py:attr". `observation` is the environment's own, and `rng` a NumPy generator.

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
        self._options = {name: given[name] for name in _OPTIONS if given[name] is not None}
        self._options.update(dotted)
        _check_options(self._options)
        if frames is not False:
            environments.prepare_drawing()  # Before the user's files are imported.
        self._goal_frames = pieces.function(goal_frames, "goal_frames", "env", "camera")
        self._state = pieces.function(state, "state", "env")
        self._scorer = pieces.function(scorer, "scorer", "states", "goal")
        self._succeeds = pieces.function(succeeds, "succeeds", "states", "goal")
        policy = pieces.function(policy, "policy", "observation", "rng")
        starts = pieces.function(starts, "starts", "env", "rng")
        self._candidates = pieces.function(
            candidates, "candidates", "observation", "rng", "count", "horizon"
        )
        arguments = {**(env or {}), **{key[len("env.") :]: value for key, value in dotted.items()}}
        make, groups = pieces.resolve(make), pieces.resolve(groups)
        if positions is not None:
            groups = [pieces.position_group(pieces.resolve(positions), unit)]
        self.env = (
            environments.from_id(id, arguments)
            if id
            else environments.from_factory(make, arguments)
        )
        limit = environments.lift_time_limit(self.env) or _EPISODE_STEPS
        self._actions = ActionSpace(self.env.action_space)
        self._observations = Observations(self.env.observation_space)
        self._noop = self._read_noop(pieces.resolve(noop))
        self._episode = _episode(self.env, restore, starts)
        self._joint_columns: dict[int, int] = {}
        self._starts = StartSampler(
            self._episode,
            self._actions,
            policy,
            self._is_solved,
            self._is_clipped,
            *_lead_in_range(self._options, limit),
        )
        supplied: tuple[Any, ...]
        supplied = (make, self._noop, groups, self._state, self._scorer, self._candidates)
        supplied += (policy, starts, self._goal_frames, self._succeeds)
        self._digest = pieces.digest(type(self.env.unwrapped), *supplied)
        self.spec = self._declare(limit)
        contexts, actions, truth = self._sample(range(_SAMPLED_CONTEXTS))
        self.spec = self._with_groups(groups, contexts, truth.states)
        if not _same(truth, self.redrawn(contexts, actions, contexts.seeds)):
            self.spec = attrs.evolve(self.spec, provides=[*self.spec.provides, "noise"])
        # The fingerprint includes these, as a policy's source does not identify its weights.
        self._first_starts = (contexts.state.round(3) + 0.0).tolist() if policy or starts else None

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._options), ()

    def _read_noop(self, noop: Any) -> Any:
        if noop is None or callable(noop):
            return pieces.function(noop, "noop", "observation")
        if isinstance(noop, str):
            noop = 0 * self._actions.low if noop == "zeros" else pieces.numbers(noop, "noop")
        return self._actions.checked(noop, (), "the no-op")

    def _declare(self, time_limit: int) -> TaskSpec:
        options, observations, episode = self._options, self._observations, self._episode
        self.step(self._actions.from_controls(np.zeros(len(self._actions.low))))
        cameras = [*observations.images, *[_RENDERED] * (self.env.render_mode == "rgb_array")]
        cameras *= options.get("frames", True)
        if self._goal_frames and not cameras:
            raise UsageError("goal_frames needs a camera, and the environment gives no frames")
        optional = {
            "goal_frames": self._goal_frames is not None,
            "initial_state": len(self.read().state) > 0,
            "noop": self._noop is not None,
            "scorer": self._scorer is not None,
            "success": self._succeeds is not None or episode.now.success is not None,
        }
        side, horizon = options["size"], options["horizon"]
        cap = _EPISODE_STEPS if isinstance(episode, SnapshotEpisode) else _REPLAYED_STEPS
        always = ("simulator", "returns", "rewards", "terminated")
        libraries = ["mujoco"] * environments.runs_mujoco(self.env)
        return TaskSpec(
            name="gym",
            title=self.env.spec.id if self.env.spec else type(self.env.unwrapped).__name__,
            horizon=horizon,
            branches=options["branches"],
            action_low=self._actions.low,
            action_high=self._actions.high,
            discrete_actions=range(len(self._actions.low) * self._actions.discrete),
            cameras=dict.fromkeys(cameras, (side, side)),
            frames_on_request="frames" not in options,
            provides=[*always, *filter(optional.get, optional)],
            options=pieces.describe(options),
            versions={**versions("gymnasium", *libraries), "user code": self._digest},
            observation_size=observations.size,
            noop="" if self._noop is None else f"the user's: {pieces.describe(self._noop)}",
            control=Control(min(time_limit, cap), max(1, horizon // 2), tolerance=None),
            max_history=_MAX_HISTORY,
            chunk_size=32,
        )

    def _with_groups(self, declared: Any, contexts: Contexts, states: Array) -> TaskSpec:
        """The spec with what the sampled `states[C,K,T,D]` show: groups, and typical motion."""
        starts = np.broadcast_to(contexts.state[:, None, None], states[:, :, :1].shape)
        paths = np.concatenate([starts, states], axis=2)
        groups = () if declared is None else pieces.checked_groups(declared, paths.shape[-1])
        if "positions" in self._options:
            groups = with_object(groups, self._ends(states, groups[0]))
        parts = [] if self._state else self._observations.vector
        groups = completed([*groups, *self._joint_groups(groups, contexts)], parts, paths)
        observed = [group.name for group in groups if not self._state]
        spec = attrs.evolve(self.spec, state_groups=groups, observed_groups=observed)
        if self._scorer:
            score = functools.partial(self.score, goal=contexts.goal)
            spec = attrs.evolve(spec, scorer_groups=scored_groups(groups, states, score))
        elif self._succeeds and declared:
            spec = attrs.evolve(spec, scorer_groups=[group.name for group in spec.position_groups])
        moves = (paths[:, :, -1] - paths[:, :, 0])[..., spec.columns()]
        motion = np.linalg.norm(moves, axis=-1).mean()
        typical = float(f"{motion:.2g}") if 0 < motion < np.inf else 1.0
        return attrs.evolve(spec, typical_motion=typical)

    def _joint_groups(self, declared: Sequence[StateGroup], contexts: Contexts) -> list[StateGroup]:
        """MuJoCo's joints that the user left out."""
        if not (mujoco := environments.mujoco_of(self.env)):
            return []
        joints, states = [], []
        for row, actions in enumerate(self.candidates(contexts).actions):
            self.restore_context(contexts, row)
            for action in np.vstack(actions)[:_JOINT_STEPS]:
                self.step(action)
                joints.append(joint_values(self.env))
                states.append(self.read().state)
        taken, names = set(self.spec.columns(declared)), {group.name for group in declared}
        self._joint_columns = joint_columns(np.array(joints), np.array(states))
        found = joint_groups(mujoco[0], self._joint_columns, bool(declared))
        return [g for g in found if taken.isdisjoint(g.indices) and g.name not in names]

    def _sample(self, numbers: range) -> tuple[Contexts, Array, Futures]:
        """Some contexts, with the actions [C,K,T,A] and the futures of their branches."""
        contexts = self.make_contexts(np.array(numbers), np.array(numbers))
        actions = self.candidates(contexts).actions
        return contexts, actions, self.rollout(contexts, actions)

    def _ends(self, states: Array, positions: StateGroup) -> Array:
        """Last states [C,K,D]. More contexts are sampled while some positions have never moved."""
        ends = states[:, :, -1]
        while len(ends) < _MOST_SAMPLED and (ties(ends, positions) == 1).sum() >= 2:
            more = self._sample(range(len(ends), 2 * len(ends)))[2].states
            ends = np.concatenate([ends, more[:, :, -1]])
        return ends

    def fingerprint(self, seed: int) -> str:
        suite = self.spec.fingerprint(seed)
        return digest([suite, _CONTEXTS_VERSION, self._digest, self._first_starts])

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        if index == _AT_RESET:
            self._episode.reset(int(rng.integers(2**31)))
            return
        seed, lead_in = self._starts.draw(rng)
        self._episode.reset(seed, placed=True)
        yield from lead_in

    def reset_contexts(self, seeds: Array) -> Contexts:
        """Contexts straight after a reset, from which whole episodes are played."""
        return self.make_contexts(np.full(len(seeds), _AT_RESET), seeds)

    def reseed(self, seed: int) -> None:
        self._episode.reseed(seed)

    def resting_action(self, observation: Array) -> Array:
        if isinstance(self._noop, np.ndarray):
            return self._noop
        return np.zeros_like(self._actions.low).clip(self._actions.low, self._actions.high)

    def _is_clipped(self) -> bool:
        joints = joint_values(self.env)[list(self._joint_columns)]
        return not np.allclose(self.read().state[list(self._joint_columns.values())], joints)

    def _is_solved(self) -> bool:
        return self.read().success if self._succeeds else bool(self._episode.now.success)

    def step(self, action: Array) -> None:
        self._episode.step(self._actions.native(action))

    def read(self) -> Reading:
        now = self._episode.now
        observation = flatten(self._observations.vector, now.observation)
        state = np.array(self._state(self.env), dtype=float).ravel() if self._state else observation
        goal = flatten(self._observations.goal, now.observation)
        success = now.success
        if self._succeeds:
            success = self.succeeds(state[None, None, None], goal[None]).item()
        return Reading(
            state,
            observation,
            goal=goal,
            reward=now.reward,
            success=bool(success),
            terminated=now.over,
        )

    def save(self) -> Any:
        return self._episode.save()

    def restore(self, saved: Any) -> None:
        self._episode.restore(saved)

    def render(self, camera: str, size: tuple[int, int]) -> Array:
        image = self._observations.images.get(camera)
        frame = image.pick(self._episode.now.observation) if image else self._episode.draw()
        return _resized(frame, size)

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        frames = []
        for row in range(len(contexts)):
            if self.env.render_mode == "rgb_array":
                self._episode.get_ready_to_draw()
            self.restore_context(contexts, row)
            frame = np.asarray(self._goal_frames(self.env, view.camera))
            if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
                raise UsageError(
                    f"goal_frames must give uint8 [H,W,3], not {frame.dtype} {list(frame.shape)}"
                )
            frames.append(_resized(frame, view.size))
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
        horizon, has_noop = self.spec.horizon, self._noop is not None
        actions = np.empty((len(seeds), count, horizon, self.spec.action_size))
        wanted = count - has_noop
        for row, seed in enumerate(seeds.tolist()):
            rng, noop = np.random.default_rng(seed), self._noop
            if self._candidates or callable(noop):
                self.restore_context(contexts, row)
            observation = self._episode.now.observation
            if has_noop:
                noop = noop(observation) if callable(noop) else noop
                actions[row, 0] = self._actions.checked(noop, (), "the no-op")
            if self._candidates:
                proposed = self._candidates(observation, rng, wanted, horizon)
                proposed = self._actions.checked(proposed, (wanted, horizon), "the candidates")
            else:
                proposed = self._actions.sequences(rng, wanted, horizon, actions[row, :has_noop])
            actions[row, has_noop:] = proposed
        names = ["noop"] * has_noop + [f"candidate-{number + 1}" for number in range(wanted)]
        noops = np.zeros(len(seeds), dtype=int) if has_noop else None
        return Candidates(actions, np.broadcast_to(names, actions.shape[:2]), noops)

    def actions_from_controls(self, contexts: Contexts, controls: Array) -> Array:
        return self._actions.from_controls(controls)

    def score(self, states: Array, goal: Array) -> Array:
        scores = np.asarray(self._scorer(states, goal), dtype=float)
        if scores.shape != states.shape[:2]:
            raise UsageError(
                f"the scorer must give a return per context and branch, {states.shape[:2]}, for "
                f"states [C,K,T,D] of shape {states.shape}, not {scores.shape}"
            )
        return scores

    def succeeds(self, states: Array, goal: Array) -> Array:
        return checked_success(self._succeeds(states, goal), states)

    def observe(self, states: Array) -> tuple[Array, Array]:
        return states, states[..., :0]

    def defines(self, method: str) -> bool:
        is_usable = {"succeeds": self._succeeds is not None, "observe": self._state is None}
        if method in is_usable and getattr(type(self), method) is getattr(GymTask, method):
            return is_usable[method]
        return super().defines(method)

    def close(self) -> None:
        self._episode.close()


_OPTIONS = [name for name in inspect.signature(GymTask).parameters if name != "dotted"]


def _check_options(options: dict[str, Any]) -> None:
    for key in options:
        if key not in _OPTIONS and not key.startswith("env."):
            raise UsageError(
                f"task 'gym' has no option {key!r} (the environment's own is env.{key}=...); "
                f"{suggest(key, _OPTIONS)}"
            )
    if not isinstance(options.get("id", ""), str):
        raise UsageError("id is the name of a registered environment; pass any other as make=")
    if bool(options.get("id")) == ("make" in options):
        raise UsageError("task 'gym' needs either id=<EnvId> or make=file.py:function")
    if "positions" in options and "groups" in options:
        raise UsageError("give either positions or groups, not both")
    if options["unit"] and "positions" not in options:
        raise UsageError("unit is that of the columns in positions=..., which is not given")
    if not isinstance(options.get("env", {}), dict):
        raise UsageError("write the environment's arguments as env.NAME=VALUE")
    if not 0 <= options.get("warmup", 0) <= _MAX_WARMUP:
        raise UsageError(f"warmup must be between 0 and {_MAX_WARMUP:,}, not {options['warmup']}")
    if options["restore"] not in ("auto", "mujoco", "replay"):
        raise UsageError(f"restore must be auto, mujoco or replay, not {options['restore']!r}")


def _same(first: Futures, second: Futures) -> bool:
    return all(
        np.array_equal(getattr(first, name), getattr(second, name), equal_nan=True)
        for name in ("states", "rewards", "terminated")
    )


def _resized(frame: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(frame).resize(size[::-1], Image.Resampling.BILINEAR))


def _lead_in_range(options: dict[str, Any], time_limit: int) -> tuple[int, int]:
    """The fewest and the most steps between a reset and a context."""
    if "policy" in options and not {"warmup", "starts"} & options.keys():
        return 0, min(time_limit, _MAX_WARMUP) - 1
    warmup = options.get("warmup", 0 if "starts" in options else _WARMUP)
    return warmup // 2, warmup


def _episode(env: environments.Env, restore: str, starts: Any) -> ReplayEpisode:
    if restore == "mujoco" and not environments.runs_mujoco(env):
        raise UsageError("restore=mujoco needs an environment with MuJoCo's `model` and `data`")
    # The user's `starts` may set what a snapshot does not hold, such as a mass.
    is_known = restore == "auto" and not starts and environments.has_exact_snapshots(env)
    return (SnapshotEpisode if restore == "mujoco" or is_known else ReplayEpisode)(env, starts)
