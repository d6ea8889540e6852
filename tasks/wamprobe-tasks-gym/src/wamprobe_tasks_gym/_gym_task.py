"""Any Gymnasium environment as a task."""

import functools
import hashlib
import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from PIL import Image

from wamprobe_core import (
    Array,
    Candidates,
    Contexts,
    Futures,
    Reading,
    SimulatorTask,
    StateGroup,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import CheckError, checked_success, suggest

from . import _environment as environments
from . import _pieces as pieces
from ._episode import Episode, MujocoEpisode
from ._groups import scored_groups, ties, with_object, with_rotations
from ._imports import versions
from ._spaces import Actions, Observations, flatten

_RENDERED = "render"
_MAX_WARMUP = 10_000
_HELD_STEPS = 4
_SAMPLED_CONTEXTS, _MOST_SAMPLED = 4, 64
_NO_POSITIONS = (
    "Every column of the state counts as a position, speeds too. Name the true ones with "
    "positions= and unit=."
)


class GymTask(SimulatorTask):
    """A task from an environment's `id`, or from `make`, a function that builds it.

    All else is optional, and a metric that lacks its piece is skipped. Each piece may also be
    given as "file.py:attr". `observation` is the environment's own, and `rng` a NumPy generator.

    Args:
        noop: The action that does nothing, "zeros", or a function of `observation`.
        positions: The state's columns that are positions, all in `unit`.
        groups: A list of `StateGroup`, in place of `positions`. Without either, distances are
            taken over the whole observation, and its unit is given as "mixed units".
        state: A function of `env` that gives the state vector; by default the observation.
        scorer: `(states[C,K,T,D], goal[C,G])` to returns [C,K]; else rewards are summed.
        succeeds: `(states[C,K,T,D], goal[C,G])` to bool [C,K,T], in place of the environment's
            own test of success. It lets policies be judged inside a model.
        goal_frames: `(env, camera)` to a uint8 frame [H,W,3] of the goal reached. It gets the
            environment in a context, and may pose it.
        candidates: `(observation, rng, count, horizon)` to actions [count,horizon,A].
        policy: `(observation, rng)` to the next action on the way to a context.
        warmup: Contexts lie between half this many steps and this many after a reset.
        restore: "replay", "mujoco", or "auto" for snapshots where they are known to be exact.
        frames: False to leave the cameras out.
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
        warmup: int = 16,
        horizon: int = 8,
        branches: int = 6,
        size: int = 96,
        frames: bool = True,
        restore: str = "auto",
        env: Any = None,
        **dotted: Any,
    ) -> None:
        given = locals()
        self._options = {name: given[name] for name in _OPTIONS if given[name] is not None}
        self._options.update(dotted)
        _check_options(self._options)
        if frames:
            environments.prepare_drawing()  # Before the user's files are imported.
        self._goal_frames = pieces.function(goal_frames, "goal_frames", "env", "camera")
        self._state = pieces.function(state, "state", "env")
        self._scorer = pieces.function(scorer, "scorer", "states", "goal")
        self._succeeds = pieces.function(succeeds, "succeeds", "states", "goal")
        self._policy = pieces.function(policy, "policy", "observation", "rng")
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
        environments.lift_time_limit(self.env)
        self._actions = Actions(self.env.action_space)
        self._observations = Observations(self.env.observation_space)
        self._noop = self._read_noop(pieces.resolve(noop))
        self._episode = _episode(self.env, restore)
        supplied: tuple[Any, ...]
        supplied = (make, self._noop, groups, self._state, self._scorer, self._candidates)
        supplied += (self._policy, *filter(None, [self._goal_frames, self._succeeds]))
        self._digest = pieces.digest(type(self.env.unwrapped), *supplied)
        self.spec = self._declare(groups)
        self.spec = self._measured(named=[group.name for group in groups or ()])

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._options), ()

    def _read_noop(self, noop: Any) -> Any:
        if noop is None or callable(noop):
            return pieces.function(noop, "noop", "observation")
        if isinstance(noop, str):
            noop = 0 * self._actions.low if noop == "zeros" else pieces.numbers(noop, "noop")
        return self._actions.checked(noop, (), "the no-op")

    def _declare(self, groups: Any) -> TaskSpec:
        options, observations, episode = self._options, self._observations, self._episode
        self.step(self._actions.from_controls(np.zeros(len(self._actions.low))))
        state_size = len(self.read().state)
        if groups is not None:
            groups = pieces.complete_groups(groups, state_size)
        elif self._state:
            groups = (StateGroup("state", range(state_size), pieces.MIXED),)
        else:
            groups = pieces.default_groups(observations.vector)
        cameras = [*observations.images, *[_RENDERED] * (self.env.render_mode == "rgb_array")]
        if self._goal_frames and not (cameras and options["frames"]):
            raise UsageError("goal_frames needs a camera, and the environment gives no frames")
        optional = {
            "goal_frames": self._goal_frames is not None,
            "initial_state": bool(groups),
            "noop": self._noop is not None,
            "scorer": self._scorer is not None,
            "success": self._succeeds is not None or episode.now.success is not None,
        }
        side = options["size"]
        libraries = ["mujoco"] * environments.runs_mujoco(self.env)
        return TaskSpec(
            name="gym",
            title=self.env.spec.id if self.env.spec else type(self.env.unwrapped).__name__,
            horizon=options["horizon"],
            branches=options["branches"],
            action_low=self._actions.low,
            action_high=self._actions.high,
            state_groups=groups,
            cameras=dict.fromkeys(cameras if options["frames"] else (), (side, side)),
            provides=["simulator", "returns", "rewards", *filter(optional.get, optional)],
            options=pieces.describe(options),
            versions={**versions("gymnasium", *libraries), "user code": self._digest},
            observed_groups=[] if self._state else [group.name for group in groups],
            observation_size=observations.size,
            noop="" if self._noop is None else f"the user's: {pieces.describe(self._noop)}",
            chunk_size=32,
        )

    def _measured(self, named: Sequence[str]) -> TaskSpec:
        """The spec with what a few rollouts show: rotations, scored groups and typical motion."""
        contexts, states = self._sample(range(_SAMPLED_CONTEXTS))
        starts = np.broadcast_to(contexts.state[:, None, None], states[:, :, :1].shape)
        paths = np.concatenate([starts, states], axis=2)
        groups = with_rotations(self.spec.state_groups, paths, named)
        if "positions" in self._options:
            groups = with_object(groups, self._ends(states, groups[0]))
        observed = [group.name for group in groups if not self._state]
        spec = attrs.evolve(self.spec, state_groups=groups, observed_groups=observed)
        if spec.position_groups and not named:
            spec = attrs.evolve(spec, description=_NO_POSITIONS)
        if self._scorer:
            score = functools.partial(self.score, goal=contexts.goal)
            spec = attrs.evolve(spec, scorer_groups=scored_groups(groups, states, score))
        elif self._succeeds:
            spec = attrs.evolve(spec, scorer_groups=[group.name for group in spec.position_groups])
        moves = (paths[:, :, -1] - paths[:, :, 0])[..., spec.columns()]
        motion = np.linalg.norm(moves, axis=-1).mean()
        typical = float(f"{motion:.2g}") if 0 < motion < np.inf else 1.0
        return attrs.evolve(spec, typical_motion=typical)

    def _sample(self, numbers: range) -> tuple[Contexts, Array]:
        """Some contexts, and the states [C,K,T,D] of their branches."""
        contexts = self.make_contexts(np.array(numbers), np.array(numbers))
        return contexts, self.rollout(contexts, self.candidates(contexts).actions).states

    def _ends(self, states: Array, positions: StateGroup) -> Array:
        """Last states [C,K,D], of further contexts too while an object may yet be touched."""
        ends = states[:, :, -1]
        while len(ends) < _MOST_SAMPLED and (ties(ends, positions) == 1).sum() >= 2:
            more = self._sample(range(len(ends), 2 * len(ends)))[1]
            ends = np.concatenate([ends, more[:, :, -1]])
        return ends

    def fingerprint(self, seed: int) -> str:
        return hashlib.sha256(f"{self.spec.fingerprint(seed)}{self._digest}".encode()).hexdigest()

    def begin(self, index: int, rng: np.random.Generator) -> Iterator[Array]:
        seed, warmup = int(rng.integers(2**31)), self._options["warmup"]
        self._episode.reset(seed)
        lead_in: list[Array] = []
        for action in itertools.islice(self._explore(rng), rng.integers(warmup // 2, warmup + 1)):
            lead_in.append(action)
            self.step(action)
            if self._episode.now.over or self.read().success:
                del lead_in[len(lead_in) // 2 :]  # Stop well before the end, with much still open.
                break
        self._episode.reset(seed)
        yield from lead_in

    def _explore(self, rng: np.random.Generator) -> Iterator[Array]:
        actions = self._actions
        while self._policy:
            action = self._policy(self._episode.now.observation, rng)
            yield actions.checked(action, (), "the policy's action")
        while True:
            action = actions.from_controls(rng.uniform(-1, 1, len(actions.low)))
            yield from [action] * rng.integers(1, _HELD_STEPS + 1)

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
        return Reading(state, observation, goal=goal, reward=now.reward, success=bool(success))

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
        # A camera in the observation calls no `render()`, and its steps are the costly ones.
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
    if not 0 <= options["warmup"] <= _MAX_WARMUP:
        raise UsageError(f"warmup must be between 0 and {_MAX_WARMUP:,}, not {options['warmup']}")
    if options["restore"] not in ("auto", "mujoco", "replay"):
        raise UsageError(f"restore must be auto, mujoco or replay, not {options['restore']!r}")


def _resized(frame: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(frame).resize(size[::-1], Image.Resampling.BILINEAR))


def _episode(env: environments.Env, restore: str) -> Episode:
    if restore == "mujoco" and not environments.runs_mujoco(env):
        raise UsageError("restore=mujoco needs an environment with MuJoCo's `model` and `data`")
    snapshots = restore == "mujoco" or (restore == "auto" and environments.is_pure_mujoco(env))
    return MujocoEpisode(env) if snapshots else Episode(env)
