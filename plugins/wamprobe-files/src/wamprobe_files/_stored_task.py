"""Stored truth behind the interface of a task."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from wamprobe.plugin import from_data
from wamprobe_core import (
    Array,
    Candidates,
    Contexts,
    Futures,
    RecordedTask,
    TaskSpec,
    UsageError,
    View,
)
from wamprobe_core.plugin import Borrowed, derive_seeds

from ._truth import Truth

_CHUNK_BYTES = 32 * 2**20
_REDRAWS = 8


def redraw_seeds(contexts: Contexts) -> list[Array]:
    """The seeds [C] under which metrics ask a noisy task for its futures again."""
    return [derive_seeds(contexts.seeds, "redraw", draw) for draw in range(_REDRAWS)]


class StoredTask(RecordedTask):
    """A truth set as a task."""

    def __init__(self, truth: Truth) -> None:
        self.truth = truth
        try:
            spec = _spec(truth)
        except (UsageError, TypeError, ValueError, KeyError) as error:
            source = str(truth.suite.file or truth.suite.truth)
            raise UsageError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from None
        super().__init__(spec, truth.ids, truth.fingerprint, truth.episodes)

    def read_starts(self, rows: Array) -> Mapping[str, Any]:
        starts = {key: self.truth.numbers(key, rows) for key in ("goal", "elapsed")}
        starts["state"] = self.truth.start_state(rows)
        return {key: values for key, values in starts.items() if values is not None}

    def read_candidates(self, rows: Array) -> Candidates:
        truth = self.truth
        actions = self._numbers("actions", rows, truth.branches, truth.horizon)
        noop = None if truth.noop is None else truth.noop[rows]
        return Candidates(actions, truth.names(rows), noop)

    def read_borrowed(self, rows: Array) -> Borrowed:
        borrowed = self.truth.borrowed(rows)
        return attrs.evolve(borrowed, actions=borrowed.actions[:, :, : self.truth.horizon])

    def read_futures(self, rows: Array, views: Sequence[View]) -> Futures:
        truth = self.truth
        return Futures(
            states=self._numbers("states", rows, truth.branches, truth.horizon),
            frames={v: truth.cameras[v.camera].every(v.stride).read(rows) for v in views},
            returns=truth.numbers("returns", rows) if "returns" in self.spec.provides else None,
            latents=truth.numbers("latents", rows),
            terminated=truth.numbers("terminated", rows),
        )

    def read_history(self, rows: Array, view: View, history: int) -> Array:
        if view.camera not in self.truth.initial_frames:
            return super().read_history(rows, view, history)
        return self.truth.initial_frames[view.camera].read(rows, np.arange(1))[:, 0]

    def redrawn(self, contexts: Contexts, actions: Array, seeds: Array) -> Futures:
        draw = [each.tolist() for each in redraw_seeds(contexts)].index(seeds.tolist())
        states = self.truth.arrays["redrawn_states"].take(self.rows(contexts))
        return Futures(
            states=states[:, draw, :, self.truth.options.drop_first :][:, :, : self.truth.horizon]
        )

    def segment(self, contexts: Contexts, view: View) -> Array:
        return self.truth.arrays["segments"].take(self.rows(contexts))

    def _numbers(self, key: str, rows: Array, *axes: int) -> Array:
        """The true array at these rows. What the truth lacks has width 0."""
        values = self.truth.numbers(key, rows)
        return np.zeros((len(rows), *axes, 0)) if values is None else values


def _spec(truth: Truth) -> TaskSpec:
    data, path = truth.suite.data, truth.suite.truth.resolve()
    features = {
        **{key: key in truth.arrays for key in ("noop", "latents", "terminated")},
        "returns": "returns" in truth.arrays and not truth.is_cut,  # They need the whole horizon.
        "initial_state": truth.start_state(np.arange(1)) is not None,
        "initial_frame": truth.cameras and truth.initial_frames.keys() == truth.cameras.keys(),
        "noise": "redrawn_states" in truth.arrays,
        "borrowed": truth.borrows,
    }
    is_whole = not (truth.options.tile or truth.options.border)
    has_segments = is_whole and {"segments", "initial_frame"} <= truth.arrays.keys()
    fields: dict[str, Any] = {
        **data.get("spec", {}),
        "name": data.get("task") or (path.name if path.is_dir() else path.stem),
        "options": data.get("options", {}),
        "horizon": truth.horizon,
        "branches": truth.branches,
        "state_groups": [attrs.asdict(group) for group in truth.state_groups],
        "cameras": {name: camera.size for name, camera in truth.cameras.items()},
        "provides": {name for name, is_there in features.items() if is_there},
        **({} if has_segments else {"segments": ()}),
        "observed_groups": (),
        "max_history": 1,
    }
    if "action_low" not in fields:
        fields["action_low"], fields["action_high"] = _action_bounds(truth)
    spec = from_data(TaskSpec, fields)
    if latents := truth.arrays.get("latents"):  # A spec does not describe their size.
        fitting = max(1, _CHUNK_BYTES // (latents.row_bytes * truth.latent_stride))
        spec = attrs.evolve(spec, chunk_size=min(spec.chunk_size, fitting))
    return spec


def _action_bounds(truth: Truth) -> tuple[Array, Array]:
    """The lowest and the highest [A] of the actions that were tried."""
    if (actions := truth.arrays.get("actions")) is None:
        return np.zeros(0), np.zeros(0)
    extremes, done = [], 0
    for block in actions.blocks():
        truth.finite("actions", block, done + np.arange(len(block)))
        done += len(block)
        extremes += [block.min(axis=(0, 1, 2)), block.max(axis=(0, 1, 2))]
    return np.min(extremes, axis=0), np.max(extremes, axis=0)
