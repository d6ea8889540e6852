"""The faults. Each function takes the candidates' true futures [C,K,T,...] and alters a copy."""

from functools import partial

import numpy as np
from numpy.random import Generator

from wamprobe import Array, Chunk, TaskSpec
from wamprobe.plugin import Query

from .planted import Fault, position_columns, separation


def _start(query: Query) -> Array:
    return query.chunk.contexts.state[:, None, None]


def _ramp(states: Array) -> Array:
    return np.arange(1, states.shape[2] + 1)[:, None] / states.shape[2]


def scaled(gain: float, states: Array, query: Query, rng: Generator) -> Array:
    return _start(query) + gain * (states - _start(query))


def late(states: Array, query: Query, rng: Generator) -> Array:
    start = np.broadcast_to(_start(query), states[:, :, :1].shape)
    return np.concatenate([start, states[:, :, :-1]], axis=2)


def early(states: Array, query: Query, rng: Generator) -> Array:
    return np.concatenate([states[:, :, 1:], states[:, :, -1:]], axis=2)


def actions_late(states: Array, query: Query, rng: Generator) -> Array:
    """The simulator's answer when a no-op step comes before each candidate."""
    chunk = query.chunk
    actions = chunk.candidates.actions
    wait = actions[np.arange(len(chunk)), chunk.candidates.noop][:, None, :1]
    delayed = np.concatenate([wait.repeat(actions.shape[1], axis=1), actions[:, :, :-1]], axis=2)
    return chunk.shared(Chunk.futures, delayed).states


def rewired(matrix: list[list[int]], states: Array, query: Query, rng: Generator) -> Array:
    """Applies `matrix` to the x and y of every point's displacement."""
    moves = states - _start(query)
    for group in query.chunk.task.spec.position_groups:
        points = np.reshape(group.indices, (-1, len(group.axes)))[:, :2]
        moves[..., points] = moves[..., points] @ np.transpose(matrix)
    return _start(query) + moves


def actions_rewired(matrix: list[list[int]], states: Array, query: Query, rng: Generator) -> Array:
    """The simulator's answer when `matrix` is applied to the first two action columns."""
    actions = query.chunk.candidates.actions.copy()
    actions[..., :2] = actions[..., :2] @ np.transpose(matrix)
    return query.chunk.shared(Chunk.futures, actions).states


def changes(states: Array, query: Query, rng: Generator) -> Array:
    return states - _start(query)


def single_changes(states: Array, query: Query, rng: Generator) -> Array:
    """What a one-step network gives when its residual is forgotten."""
    return np.diff(changes(states, query, rng), axis=2, prepend=0)


def frozen(states: Array, query: Query, rng: Generator) -> Array:
    task = query.chunk.task.spec
    others = sorted(set(position_columns(task)) - set(task.group("effector").indices))
    states = states.copy()
    states[..., others] = _start(query)[..., others]
    return states


def drifting(states: Array, query: Query, rng: Generator) -> Array:
    """Every branch drifts in one random direction, by 20% of the separation in the end."""
    columns = position_columns(query.chunk.task.spec)
    direction = rng.standard_normal((len(states), 1, 1, len(columns)))
    direction /= np.linalg.norm(direction, axis=-1, keepdims=True)
    states = states.copy()
    states[..., columns] += 0.2 * separation(query.chunk) * direction * _ramp(states)
    return states


def drawn_to_goal(states: Array, query: Query, rng: Generator) -> Array:
    """The last position group ends half way between its true place and the goal."""
    task = query.chunk.task.spec
    group = "object" if len(task.position_groups) > 1 else "effector"
    columns = list(task.group(group).indices)[: query.goal.shape[1]]
    goal = query.goal[:, None, None, : len(columns)]
    states = states.copy()
    states[..., columns] += 0.5 * _ramp(states) * (goal - states[..., columns])
    return states


def averaged(futures: Array, query: Query, rng: Generator) -> Array:
    """What a blind model learns under a squared error."""
    mean = futures.mean(axis=1, keepdims=True).astype(futures.dtype)
    return np.broadcast_to(mean, futures.shape)


def averaged_in_the_end(futures: Array, query: Query, rng: Generator) -> Array:
    return np.concatenate([futures[:, :, :-1], averaged(futures[:, :, -1:], query, rng)], axis=2)


def misassigned(futures: Array, query: Query, rng: Generator) -> Array:
    return np.roll(futures, 1, axis=1)


def at_random(query: Query, rng: Generator) -> Array:
    return rng.integers(query.names.shape[1], size=query.names.shape)


def by_name(query: Query, rng: Generator) -> Array:
    return (query.names[:, :, None] == query.chunk.query().names[:, None]).argmax(axis=2)


def by_position(query: Query, rng: Generator) -> Array:
    return np.broadcast_to(np.arange(query.names.shape[1]), query.names.shape)


def _has_signed_actions(task: TaskSpec) -> bool:
    return task.action_low[1] == -task.action_high[1]


def _has_object(task: TaskSpec) -> bool:
    return len(task.position_groups) > 1


def _has_goal(task: TaskSpec) -> bool:
    return "goal" in task.provides


_video = partial(Fault, output="frames")
_latent = partial(Fault, output="latents")
FAULTS = [
    Fault("one future for all", "ignores-actions", averaged),
    Fault("a random branch's future", "ignores-actions", pick=at_random),
    _video("a random branch's frames", "ignores-actions", pick=at_random),
    _video("another action's frames", "wrong-futures", misassigned),
    _latent("another action's latents", "wrong-futures", misassigned),
    _latent("a constant encoder", "collapsed-latents", collapse=True),
    Fault("gain −1", "reversed-effect", partial(scaled, -1)),
    Fault("gain 0.7", "weak-effect", partial(scaled, 0.7)),
    Fault("gain 1.4", "strong-effect", partial(scaled, 1.4)),
    Fault("states one step late", "time-offset", late),
    Fault("states one step early", "time-offset", early),
    Fault("actions one step late", "time-offset", actions_late),
    Fault("x and y swapped", "mixed-axes", partial(rewired, [[0, 1], [1, 0]])),
    Fault("y negated", "mixed-axes", partial(rewired, [[1, 0], [0, -1]])),
    Fault("action columns swapped", "mixed-axes", partial(actions_rewired, [[0, 1], [1, 0]])),
    Fault(
        "an action column negated",
        "mixed-axes",
        partial(actions_rewired, [[1, 0], [0, -1]]),
        applies=_has_signed_actions,
    ),
    Fault("changes since the start", "ignores-start", changes),
    Fault("each step's change", "ignores-start", single_changes),
    Fault("the object stays put", "frozen-group", frozen, applies=_has_object),
    Fault("drift of 20%", "noop-drift", drifting),
    Fault("looks the name up", "reads-action-name", pick=by_name),
    Fault("answers by its row", "reads-batch-position", pick=by_position),
    Fault("half way to the goal", "reads-goal", drawn_to_goal, applies=_has_goal),
    _video("BGR", "channels-swapped", lambda frames, *_: frames[..., ::-1]),
    _video("upside down", "frames-flipped", lambda frames, *_: frames[..., ::-1, :, :]),
    _video("one last frame for all", "looks-right-moves-wrong", averaged_in_the_end),
]
HEALTHY = [
    Fault("states, independent noise", None),
    Fault("states, noise shared by branches", None, noise="shared"),
    Fault("states, random-walk noise", None, noise="walk"),
    _video("frames", None),
    _latent("latents", None),
]
