"""How much a policy's chunk changes with the seed, and with the sampler's step count (NFE)."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from wamprobe_core import (
    Array,
    Metric,
    MetricCard,
    PredictionError,
    Setup,
    Trial,
    UsageError,
    Values,
)
from wamprobe_core.plugin import Curve, Need, Result

from . import _chunks

MAX_SEEDS = 100
Gap = Callable[[Array, Array], Array]
"""From two arrays [C,...] to how much they differ, [C] or per step [C,T]."""
Seeds = int | None
"""The number of seeds that are compared, or None if step counts are."""


def _draws(trial: Trial, seeds: Seeds) -> list[Array]:
    """Chunks [C,T,A] that differ in their seed alone, or in their NFE alone."""
    if seeds:
        draws = [trial.shared(_chunks.ask, seed, _chunks.usual_nfe(trial)) for seed in range(seeds)]
    else:
        draws = [trial.shared(_chunks.ask, 0, nfe) for nfe in _chunks.nfe_levels(trial)]
    if len(lengths := sorted({draw.shape[1] for draw in draws})) > 1:
        model = f"model {trial.model.id!r}"
        raise PredictionError(f"{model} returned action chunks of changing lengths: {lengths}")
    return draws


def _basis(trial: Trial, seeds: Seeds) -> dict[str, Any]:
    """The settings behind a value. `compare` pairs values only if these are equal."""
    varied = {"seeds": seeds} if seeds else {"nfe": _chunks.nfe_levels(trial)}
    return {"steps": _draws(trial, seeds)[0].shape[1], **varied}


def _convergence(trial: Trial, seeds: Seeds, draws: Sequence[Array], gap: Gap) -> Curve | None:
    """Each step count against the largest."""
    if seeds:
        return None
    *fewer, most = _chunks.nfe_levels(trial)
    gaps = np.stack([gap(draw, draws[-1]) for draw in draws[:-1]], axis=1)
    return Curve(f"NFE (gap to NFE {most})", tuple(fewer), gaps)


def _mean_over_pairs(draws: Sequence[Array], gap: Gap) -> Array:
    return np.asarray(np.mean([gap(*pair) for pair in itertools.combinations(draws, 2)], axis=0))


def _rms(first: Array, second: Array) -> Array:
    return np.asarray(np.sqrt(np.square(first - second).mean(axis=(1, 2))))


def _distance(first: Array, second: Array) -> Array:
    return np.asarray(np.linalg.norm(first - second, axis=-1))


def _action_rms(seeds: Seeds, trial: Trial) -> Result:
    parts, gripper, result = {"": _draws(trial, seeds)}, trial.task.gripper_actions, {}
    if 0 < len(gripper) < trial.task.action_size:
        parts["continuous"] = [np.delete(draw, gripper, axis=2) for draw in parts[""]]
    for suffix, draws in parts.items():
        curve, basis = _convergence(trial, seeds, draws, _rms), _basis(trial, seeds)
        result[suffix] = Values(_mean_over_pairs(draws, _rms), curve=curve, basis=basis)
    return result


def _gripper_flips(seeds: Seeds, trial: Trial) -> Result:
    task, gripper = trial.task, list(trial.task.gripper_actions)
    middle = np.add(task.action_low, task.action_high)[gripper] / 2
    sides = [draw[..., gripper] > middle for draw in _draws(trial, seeds)]
    flips = _mean_over_pairs(sides, lambda first, second: (first != second).mean(axis=(1, 2)))
    return Values(flips, basis=_basis(trial, seeds))


def _endpoint_distance(seeds: Seeds, trial: Trial) -> Result:
    paths = [_chunks.effector_path(trial, draw) for draw in _draws(trial, seeds)]
    result = _chunks.by_prefix(_mean_over_pairs(paths, _distance), **_basis(trial, seeds))
    curve = _convergence(trial, seeds, [path[:, -1] for path in paths], _distance)
    return {**result, "": attrs.evolve(result[""], curve=curve)}


def _skip(name: str, seeds: Seeds, setup: Setup) -> str | None:
    if not seeds and len(set(setup.capabilities.nfe)) < 2:
        return "the model declares no choice of sampler steps (nfe)"
    if not setup.capabilities.deterministic_seed:
        return "the model's seed cannot be set"
    if name == "action_rms":
        return "discrete actions have no distance" if setup.task.discrete_actions else None
    if name == "gripper_flips":
        return None if setup.task.gripper_actions else "the task has no gripper action"
    return _chunks.lacks_effector(setup)


_RMS = _chunks.distance_card(
    name="action_rms",
    definition="Root mean square difference between two action chunks, averaged over {pairs}. "
    "`/continuous` leaves the gripper out.",
    requires=("actions", "callable"),
    unit="action units",
    misleads="One flipped gripper step can outweigh all else.",
)
_FLIPS = _chunks.action_card(
    name="gripper_flips",
    definition="Share of a chunk's gripper commands that lie on different sides of the middle of "
    "their range, averaged over {pairs}.",
    requires=("actions", "callable"),
    range=(0, 1),
    misleads="Closing one step later counts as a flip.",
)
_ENDPOINT = _chunks.distance_card(
    name="endpoint_distance",
    version=2,
    definition="Distance between the effector's positions after two action chunks are executed "
    "from the same saved state, averaged over {pairs}. Also after 8, 16 and 32 steps, as far as "
    "the chunk reaches.",
    requires=("actions", "callable", "simulator"),
    unit="position",
    misleads="Different paths can end in one place.",
)
_COMPUTE = {_RMS: _action_rms, _FLIPS: _gripper_flips, _ENDPOINT: _endpoint_distance}


def _metric(card: MetricCard, seeds: Seeds) -> Metric:
    if seeds:
        pairs = "pairs of seeds (three by default), with the inputs and the NFE matched"
        misleads = "A collapsed model scores well, and several different chunks may all be right."
    else:
        pairs = "pairs of NFE (at most six of those declared), with the inputs and the seed matched"
        misleads = "Steady is not correct, and the value depends on which step counts are declared."
    own = attrs.evolve(
        card,
        name=f"{'seed' if seeds else 'nfe'}_{card.name}",
        definition=card.definition.format(pairs=pairs),
        misleads=f"{misleads} {card.misleads}",
    )
    needs = (Need(_draws, (seeds,), probe=True),)
    return Metric(own, partial(_COMPUTE[card], seeds), partial(_skip, card.name, seeds), needs)


def _over_seeds(card: MetricCard, seeds: int = 3) -> Metric:
    if not 2 <= seeds <= MAX_SEEDS:
        raise UsageError(f"seeds must be between 2 and {MAX_SEEDS}, not {seeds}")
    return _metric(card, seeds)


seed_action_rms = partial(_over_seeds, _RMS)
seed_gripper_flips = partial(_over_seeds, _FLIPS)
seed_endpoint_distance = partial(_over_seeds, _ENDPOINT)
nfe_action_rms = _metric(_RMS, None)
nfe_gripper_flips = _metric(_FLIPS, None)
nfe_endpoint_distance = _metric(_ENDPOINT, None)
