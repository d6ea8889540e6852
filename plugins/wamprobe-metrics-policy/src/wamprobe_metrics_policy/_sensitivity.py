"""How much a policy's chunk changes with the seed, and with the sampler's step count (NFE)."""

import functools
import itertools
from collections.abc import Callable, Sequence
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
from ._chunks import Sampling

DEFAULT_SEEDS = 3
MAX_SEEDS = 100

Gap = Callable[[Array, Array], Array]
"""From two arrays [C,...] to how much they differ, [C] or per step [C,T]."""


@attrs.frozen
class _Seeds:
    """Chunks that differ in their seed alone."""

    count: int = attrs.field()
    name = "seed"
    pairs = "pairs of seeds (three by default), with the inputs and the NFE matched"
    misleads = "A collapsed model scores well, and several different chunks may all be right."

    @count.validator
    def _in_range(self, _: object, count: int) -> None:
        if not 2 <= count <= MAX_SEEDS:
            raise UsageError(f"seeds must be between 2 and {MAX_SEEDS}, not {count}")

    def samplings(self, trial: Trial) -> list[Sampling]:
        return [Sampling(seed, _chunks.usual_sampling(trial).nfe) for seed in range(self.count)]

    def basis(self, trial: Trial) -> dict[str, Any]:
        return {"seeds": self.count}

    def curve(self, trial: Trial, draws: Sequence[Array], gap: Gap) -> Curve | None:
        return None

    def skip(self, setup: Setup) -> str | None:
        return _lacks_seed(setup)


@attrs.frozen
class _StepCounts:
    """Chunks that differ in their NFE alone."""

    name = "nfe"
    pairs = "pairs of NFE (at most six of those declared), with the inputs and the seed matched"
    misleads = "Steady is not correct, and the value depends on which step counts are declared."

    def samplings(self, trial: Trial) -> list[Sampling]:
        return [Sampling(0, nfe) for nfe in _chunks.nfe_levels(trial.model.capabilities)]

    def basis(self, trial: Trial) -> dict[str, Any]:
        return {"nfe": _chunks.nfe_levels(trial.model.capabilities)}

    def curve(self, trial: Trial, draws: Sequence[Array], gap: Gap) -> Curve | None:
        """Convergence: each step count against the largest."""
        *fewer, most = _chunks.nfe_levels(trial.model.capabilities)
        gaps = np.stack([gap(draw, draws[-1]) for draw in draws[:-1]], axis=1)
        return Curve(f"NFE (gap to NFE {most})", tuple(fewer), gaps)

    def skip(self, setup: Setup) -> str | None:
        if len(set(setup.capabilities.nfe)) < 2:
            return "the model declares no choice of sampler steps (nfe)"
        return _lacks_seed(setup)


Varied = _Seeds | _StepCounts


def _lacks_seed(setup: Setup) -> str | None:
    return None if setup.capabilities.deterministic_seed else "the model's seed cannot be set"


def _lacks_amounts(setup: Setup) -> str | None:
    return "discrete actions have no distance" if setup.task.discrete_actions else None


def _lacks_gripper(setup: Setup) -> str | None:
    return None if setup.task.gripper_actions else "the task has no gripper action"


def _action_chunks(trial: Trial, varied: Varied) -> list[Array]:
    """[C,T,A] for each sampling."""
    draws = [_chunks.actions(trial, sampling) for sampling in varied.samplings(trial)]
    if len(lengths := {draw.shape[1] for draw in draws}) > 1:
        raise PredictionError(
            f"model {trial.model.id!r} returned action chunks of changing lengths: "
            f"{sorted(lengths)}"
        )
    return draws


def _mean_over_pairs(draws: Sequence[Array], gap: Gap) -> Array:
    return np.asarray(np.mean([gap(*pair) for pair in itertools.combinations(draws, 2)], axis=0))


def _rms(first: Array, second: Array) -> Array:
    return np.asarray(np.sqrt(np.square(first - second).mean(axis=(1, 2))))


def _action_rms(varied: Varied, trial: Trial) -> Result:
    def over(draws: Sequence[Array]) -> Values:
        curve = varied.curve(trial, draws, _rms)
        return Values(_mean_over_pairs(draws, _rms), curve=curve, basis=basis)

    draws = _action_chunks(trial, varied)
    basis = _chunks.basis(draws[0].shape[1], **varied.basis(trial))
    gripper = trial.task.gripper_actions
    if not 0 < len(gripper) < trial.task.action_size:
        return over(draws)
    continuous = [np.delete(draw, gripper, axis=2) for draw in draws]
    return {"": over(draws), "continuous": over(continuous)}


def _gripper_flips(varied: Varied, trial: Trial) -> Result:
    task, gripper = trial.task, list(trial.task.gripper_actions)
    middle = np.add(task.action_low, task.action_high)[gripper] / 2
    sides = [draw[..., gripper] > middle for draw in _action_chunks(trial, varied)]
    flips = _mean_over_pairs(sides, lambda first, second: (first != second).mean(axis=(1, 2)))
    return Values(flips, basis=_chunks.basis(sides[0].shape[1], **varied.basis(trial)))


def _endpoint_distance(varied: Varied, trial: Trial) -> Result:
    _action_chunks(trial, varied)  # Refuses chunks of different lengths.
    paths = [_chunks.effector_path(trial, sampling) for sampling in varied.samplings(trial)]
    result = _chunks.by_prefix(_mean_over_pairs(paths, _chunks.distance), **varied.basis(trial))
    curve = varied.curve(trial, [path[:, -1] for path in paths], _chunks.distance)
    return {**result, "": attrs.evolve(result[""], curve=curve)}


def _metric(
    varied: Varied,
    compute: Callable[[Varied, Trial], Result],
    card: MetricCard,
    lacks: Callable[[Setup], str | None] | None = None,
) -> Metric:
    skip = functools.partial(_skip, varied, lacks)
    needs = (Need(_action_chunks, (varied,), probe=True),)
    return Metric(card, functools.partial(compute, varied), skip, needs)


def _skip(varied: Varied, lacks: Callable[[Setup], str | None] | None, setup: Setup) -> str | None:
    return varied.skip(setup) or (lacks(setup) if lacks else None)


def _action_rms_metric(varied: Varied) -> Metric:
    card = MetricCard(
        name=f"{varied.name}_action_rms",
        family="Actions",
        definition="Root mean square difference between two action chunks, averaged over "
        f"{varied.pairs}. `/continuous` leaves the gripper out.",
        requires=("actions", "callable"),
        unit="action units",
        range=(0, None),
        direction="lower",
        interval="unbounded",
        misleads=f"{varied.misleads} One flipped gripper step can outweigh all else.",
        reference_order=(),
    )
    return _metric(varied, _action_rms, card, _lacks_amounts)


def _gripper_flips_metric(varied: Varied) -> Metric:
    card = MetricCard(
        name=f"{varied.name}_gripper_flips",
        family="Actions",
        definition="Share of a chunk's gripper commands that lie on different sides of the middle "
        f"of their range, averaged over {varied.pairs}.",
        requires=("actions", "callable"),
        unit="",
        range=(0, 1),
        direction="lower",
        misleads=f"{varied.misleads} Closing one step later counts as a flip.",
        reference_order=(),
    )
    return _metric(varied, _gripper_flips, card, _lacks_gripper)


def _endpoint_distance_metric(varied: Varied) -> Metric:
    card = MetricCard(
        name=f"{varied.name}_endpoint_distance",
        version=2,
        family="Actions",
        definition="Distance between the effector's positions after two action chunks are "
        f"executed from the same saved state, averaged over {varied.pairs}. Also after 8, 16 and "
        "32 steps, as far as the chunk reaches.",
        requires=("actions", "callable", "simulator"),
        unit="position",
        range=(0, None),
        direction="lower",
        interval="unbounded",
        misleads=f"{varied.misleads} Different paths can end in one place.",
        reference_order=(),
    )
    return _metric(varied, _endpoint_distance, card, _chunks.lacks_effector)


def seed_action_rms(seeds: int = DEFAULT_SEEDS) -> Metric:
    return _action_rms_metric(_Seeds(seeds))


def seed_gripper_flips(seeds: int = DEFAULT_SEEDS) -> Metric:
    return _gripper_flips_metric(_Seeds(seeds))


def seed_endpoint_distance(seeds: int = DEFAULT_SEEDS) -> Metric:
    return _endpoint_distance_metric(_Seeds(seeds))


nfe_action_rms = _action_rms_metric(_StepCounts())
nfe_gripper_flips = _gripper_flips_metric(_StepCounts())
nfe_endpoint_distance = _endpoint_distance_metric(_StepCounts())
