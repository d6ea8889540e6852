"""A truth set, checked and ready to be read by context."""

from collections.abc import Iterable, Mapping

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup, UsageError
from wamprobe_core.plugin import Borrowed

from ._arrays import BLOCK_BYTES, StoredArray, lengths_of
from ._frames import ArrayFrames, ClipFrames, Footage, Frames, Framing, check_true_size, tile_size
from ._ids import read_labels
from ._keys import (
    BORROWED_KEYS,
    PER_STEP_KEYS,
    TASK_KEYS,
    TRUTH_KEYS,
    base_key,
    split_key,
)
from ._options import ReadOptions
from ._rotations import without_rotations
from ._sets import Expected, FileSet, combined
from ._settle import settle
from ._shapes import check_shape, finite, read_names
from ._suite import Suite
from ._truth_checks import (
    check_shapes,
    check_unchanged,
    contexts_and_branches,
    read_noop,
    settle_time,
)
from ._unfinished import check_truth

_MAIN_CAMERA = "main"
_SAMPLED_CONTEXTS = 16


class Truth:
    """C contexts of K branches, of whose `stored_horizon` steps the first `horizon` are scored.

    Where the clips differ in length, `stored_horizon` is that of the shortest.
    """

    def __init__(self, suite: Suite, options: ReadOptions, steps: int | None) -> None:
        self.suite = suite
        self.steps = steps
        self._options = options
        self._keys: tuple[str, ...] = (
            (*TRUTH_KEYS, *TASK_KEYS) if "scorer" in suite.data else TRUTH_KEYS
        )
        borrows = "borrowed" in suite.data.get("spec", {}).get("provides", ())
        self._keys = (*self._keys, *BORROWED_KEYS) if borrows else self._keys
        self.files = FileSet(suite.truth, self._keys, Expected(branches=options.branches))
        self.arrays = self.files.arrays
        self.ids, self.branches = contexts_and_branches(self.files, options.branches)
        check_shapes(self.arrays, len(self.ids), self.branches)
        cameras = self.files.by_camera("frames", self._cameras())
        frames = {camera: self._open_frames(key) for camera, key in cameras.items()}
        stepped: dict[str, StoredArray] = {
            key: self.arrays[key] for key in ("actions", "states", "latents") if key in self.arrays
        }
        lengths = {key: lengths_of(array, array.shape[2]) for key, array in stepped.items()}
        lengths |= {f"frames.{camera}": each.lengths for camera, each in frames.items()}
        self.uneven = next(
            (ends for ends in lengths.values() if ends[0].steps < ends[1].steps), None
        )
        self.stored_horizon, self.latent_stride, self._timelines = settle_time(
            lengths, bool(options.drop_first), steps, suite.truth
        )
        self.horizon = self.stored_horizon if steps is None else steps
        if not 1 <= self.horizon <= self.stored_horizon:
            shortest = f", as {self.uneven[0].label} is the shortest" if self.uneven else ""
            raise UsageError(
                f"--steps must be 1 to {self.stored_horizon} for {suite.truth}{shortest}"
            )
        noop = self.arrays.get("noop")
        self.noop = read_noop(noop, len(self.ids), self.branches) if noop else None
        self.episodes = read_labels(self.arrays["episodes"]) if "episodes" in self.arrays else None
        self.digests = self.files.digests()
        if suite.is_exported:
            check_unchanged(suite, self._keys, self.digests)
        else:
            self._check_finished()
        footage = {camera: self._footage(camera, each) for camera, each in frames.items()}
        given = options.pixel_range
        stills = self._stills(footage)
        self.initial_frames, _ = settle(stills, lambda _: None, given, self.ids, is_truth=True)
        self.footage, self.pixel_range = settle(
            footage, self._start, given, self.ids, is_truth=True
        )
        if self.may_start_with_the_present:
            self._check_start()
        self.state_groups, rotation_note = self._state_groups()
        self.notes = [*self.files.notes, *filter(None, [rotation_note])]
        self.fingerprint = self._fingerprint()

    @property
    def borrows(self) -> bool:
        return set(BORROWED_KEYS) <= self.arrays.keys()

    @property
    def asked(self) -> int:
        """The branches that a model predicts: the true ones, and then any borrowed ones."""
        return self.branches + (self.arrays["lenders"].shape[1] if self.borrows else 0)

    @property
    def is_uneven(self) -> bool:
        return self.uneven is not None

    @property
    def is_cut(self) -> bool:
        """Whether some stored steps are not scored."""
        return self.horizon < self.stored_horizon or self.is_uneven

    @property
    def may_start_with_the_present(self) -> bool:
        is_open = self._options.drop_first is None and not self.suite.is_exported
        return is_open and self.stored_horizon > 1

    @property
    def expected(self) -> Expected:
        """What it says about the predictions."""
        shapes: dict[str, tuple[int, ...]] = {
            key: self.arrays[key].shape[3:] for key in ("states", "latents") if key in self.arrays
        }
        shapes |= {"frames": ()} if self.footage else {}
        shapes |= {"returns": ()} if "returns" in self.arrays else {}
        return Expected(
            branches=self.asked,
            ids=self.ids,
            steps=self.horizon,
            names=self._names_at,
            step_shapes=shapes,
        )

    def numbers(self, key: str, contexts: Array) -> Array | None:
        """The array `key` at these contexts, with one entry per scored step."""
        if key not in self.arrays:
            return None
        array = self.arrays[key]
        values = array.take(contexts)
        if key in PER_STEP_KEYS:
            values = values[:, :, self._timelines[key].picked.start :]
            if key == "latents" and self.latent_stride > 1:
                values = values.repeat(self.latent_stride, axis=2)
            values = values[:, :, : self.horizon]
        return finite(values, array.label, [self.ids[context] for context in contexts.tolist()])

    def names(self, contexts: Array) -> Array:
        """The name [C,K] of each branch, which is its index unless the truth gives one."""
        if array := self.arrays.get("action_names"):
            return read_names(array, contexts)
        return np.broadcast_to(np.arange(self.branches).astype(str), (len(contexts), self.branches))

    def borrowed(self, contexts: Array) -> Borrowed:
        """The borrowed actions of these contexts, at every stored step."""
        return Borrowed(*(self.arrays[key].take(contexts) for key in BORROWED_KEYS))

    def labels(self, key: str, contexts: Array) -> Array:
        """The `action_names` or the `actions` of every branch that a model predicts."""
        own = self.arrays[key].take(contexts) if key == "actions" else self.names(contexts)
        if not self.borrows:
            return own
        borrowed = self.borrowed(contexts)
        return np.hstack([own, borrowed.actions if key == "actions" else borrowed.names])

    def frames(self, camera: str, contexts: Iterable[int], stride: int) -> Array:
        """The frames [C,K,S,H,W,3] after every `stride` actions."""
        return self.footage[camera].read(contexts, slice(stride - 1, None, stride))

    def width(self, key: str) -> int:
        return self.arrays[key].shape[-1] if key in self.arrays else 0

    def _cameras(self) -> list[str]:
        written = [camera for key, camera in map(split_key, self.files.sources) if key == "frames"]
        cameras = list(self.suite.data.get("cameras", ())) or [_MAIN_CAMERA] * ("" in written)
        known = {"", *map(str.casefold, cameras)}
        return cameras + sorted(camera for camera in written if camera.casefold() not in known)

    def _names_at(self, context: int) -> list[str]:
        return list(self.labels("action_names", np.array([context]))[0])

    def _open_frames(self, key: str) -> Frames:
        count = len(self.ids)
        if key in self.files.clips:
            return ClipFrames(self.files.clips[key], self.ids, count, self.branches)
        frames = ArrayFrames.open(self.arrays[key], np.arange(count), self._options.layout)
        check_shape(frames.array, {"contexts": count, "branches": self.branches}, more=True)
        return frames

    def _footage(self, camera: str, frames: Frames) -> Footage:
        tile = self._options.tile
        framing = Framing(tile_size(frames.size, tile), tile=tile)
        check_true_size(frames, framing)
        steps = self._timelines[f"frames.{camera}"].picked[: self.horizon]
        return Footage(frames, self.branches, steps, framing)

    def _stills(self, footage: Mapping[str, Footage]) -> dict[str, Footage]:
        stills = {}
        for camera, key in self.files.by_camera("initial_frame", list(footage)).items():
            check_shape(self.arrays[key], {"contexts": len(self.ids)}, more=True)
            rows, framing = np.arange(len(self.ids)), footage[camera].framing
            frames = ArrayFrames.open(self.arrays[key], rows, self._options.layout, still=True)
            framing = attrs.evolve(framing, tile=None) if frames.size == framing.size else framing
            check_true_size(frames, framing)
            stills[camera] = Footage(frames, 1, range(1), framing)
        return stills

    def _start(self, camera: str) -> Array | None:
        return self.initial_frames[camera].read([0]) if camera in self.initial_frames else None

    def _check_finished(self) -> None:
        for key, array in self.arrays.items():
            if base_key(key) in (*PER_STEP_KEYS, "returns", "initial_state", "initial_frame"):
                check_truth(key, array, self.ids)

    def _check_start(self) -> None:
        """Refuse truth that starts with the present, as every model would seem a step early."""
        rows = np.arange(min(len(self.ids), _SAMPLED_CONTEXTS))
        pairs: Iterable[tuple[Array, Array]]
        if {"states", "initial_state"} <= self.arrays.keys():
            pairs = [(self.arrays["states"].take(rows), self.arrays["initial_state"].take(rows))]
        else:
            pairs = (
                (self._first_two(camera, row), still.read([row])[:, 0, 0])
                for camera, still in self.initial_frames.items()
                for row in rows.tolist()
            )
        moves_later = False
        for futures, present in pairs:
            if (futures[:, :, 0] != present[:, None].astype(futures.dtype)).any():
                return
            moves_later |= bool((futures[:, :, 1] != futures[:, :, 0]).any())
        if moves_later:
            raise UsageError(
                f"in {self.suite.truth}, step 0 of every branch is the initial state or frame, and "
                "it must be after the first action. Follow the truth's path with ,drop_first=true, "
                "or with ,drop_first=false if no action shows before the second step"
            )

    def _first_two(self, camera: str, context: int) -> Array:
        start = self.footage[camera].steps.start
        return attrs.evolve(self.footage[camera], steps=range(start, start + 2)).read([context])

    def _state_groups(self) -> tuple[tuple[StateGroup, ...], str | None]:
        """The groups, and a note on rotations that nobody declared."""
        if "states" not in self.arrays:
            return (), None
        groups = self.suite.state_groups(self.width("states"))
        if self.suite.is_exported:
            return groups, None
        count = min(len(self.ids), max(1, 4 * BLOCK_BYTES // self.arrays["states"].row_bytes))
        rows = np.linspace(0, len(self.ids) - 1, count).astype(int)
        paths, start = self.numbers("states", rows), self.numbers("initial_state", rows)
        assert paths is not None
        if start is not None:
            paths = np.concatenate([start[:, None, None].repeat(self.branches, 1), paths], axis=2)
        return without_rotations(groups, paths, self.suite)

    def _fingerprint(self) -> str:
        """Your own truth is named by its content. True latents vary with the model's encoder."""
        given = self._options
        if self.suite.is_exported and not (self.is_cut or given.drop_first or given.tile):
            return str(self.suite.data["fingerprint"])
        content = {key: digest for key, digest in self.digests.items() if key != "latents"}
        if "states" not in content and not self.footage:
            content = self.digests
        groups = self.state_groups
        layout: list[object] = [[g.name, g.indices, g.kind, g.resolution] for g in groups]
        layout += [[g.unit, g.axes] for g in groups if g.is_rotation]
        options: list[object] = [
            self.horizon,
            bool(given.drop_first),
            given.pixel_range,
            given.layout,
        ]
        options += [given.tile] if given.tile else []
        return combined(self.suite.data.get("fingerprint") or content, layout, options)
