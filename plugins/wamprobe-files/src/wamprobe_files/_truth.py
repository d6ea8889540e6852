"""A truth set, checked and ready to be read by context."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup, UsageError
from wamprobe_core.plugin import LIMITS, Borrowed, before_end, check_limit, digest, hold_last

from ._arrays import BLOCK_BYTES, ArrayView, Length, StoredArray
from ._frames import Camera, channels_last
from ._ids import read_labels, read_names
from ._images import size_words
from ._keys import AXES, BORROWED_KEYS, FUTURE_KEYS, PER_STEP_KEYS, base_key, split_key
from ._options import ReadOptions
from ._pixels import with_pixel_range
from ._sets import FileSet
from ._suite import StoredSuite
from ._unfinished import blank_rows, check_finished

_MAIN_CAMERA = "main"
_SAMPLED_CONTEXTS = 16
_MAX_MAGNITUDE = 1e30


class Truth:
    """C contexts of K branches, of which the first `horizon` steps are scored.

    `lengths` are the steps of its shortest and its longest clip, without those that are dropped.
    """

    branches: int

    def __init__(
        self, suite: StoredSuite, files: FileSet, options: ReadOptions, steps: int | None
    ) -> None:
        self.suite, self.files, self.options, self.steps = suite, files, options, steps
        self.ids, self.branches, self.notes = _context_ids(files), files.branches, [*files.notes]
        self.arrays, rows = dict(files.arrays), {}
        for key, array in files.arrays.items():
            rows[key] = files.checked_rows(key, self.ids, len(self.ids))
            if array.ids and not array.is_decoded:
                self.arrays[key] = ArrayView(array, np.asarray, rows[key])
                rows[key] = np.arange(len(self.ids))
        self.borrows = set(BORROWED_KEYS[:2]) <= self.arrays.keys()
        self.asked: int = self.branches + (self.arrays["lenders"].shape[1] if self.borrows else 0)
        """The branches that a model predicts: the true ones, and then any borrowed ones."""
        keys = files.by_camera("frames", self._camera_names())
        frames = {
            k: channels_last(self.arrays[k], options.layout, self.notes) for k in keys.values()
        }
        self._find_steps({k: a for k, a in self.arrays.items() if k in PER_STEP_KEYS} | frames)
        self.horizon = self.lengths[0] if steps is None else steps
        if not 1 <= self.horizon <= (most := min(self.lengths[0], LIMITS["horizon"])):
            raise UsageError(f"--steps must be 1 to {most} for {suite.truth}")
        self.is_cut = self.horizon < self.lengths[1]
        """Whether some stored steps are not scored."""
        if steps is None and self.is_cut:
            self.notes.append(
                f"the true clips have {self.lengths[0]} to {self.lengths[1]} steps, and the first "
                f"{self.horizon} of each are scored"
            )
        self.noop = self._read_noop()
        self.episodes = read_labels(self.arrays["episodes"]) if "episodes" in self.arrays else None
        if suite.is_exported:
            suite.check_unchanged(self.digests)
        else:
            self._check_finished()
        cameras = {name: self._camera(key, frames[key], rows[key]) for name, key in keys.items()}
        self.cameras, _ = with_pixel_range(cameras, "the truth", self.notes)
        self.initial_frames = self._initial_frames()
        self.state_groups = self._state_groups()
        is_open = options.drop_first is None and not suite.is_exported
        self.may_hold_its_start = is_open and self.lengths[0] > 1
        """Whether step 0 could be the start, as no export and no option says otherwise."""
        if self.may_hold_its_start:
            self._check_start()

    @functools.cached_property
    def digests(self) -> dict[str, str]:
        return {key: array.sha256() for key, array in self.arrays.items()}

    @property
    def fingerprint(self) -> str:
        """The export's fingerprint, or a digest of the content. Latents vary with the encoder."""
        given, groups, content = self.options, self.state_groups, self.digests
        framing = [each for each in (given.tile, given.border) if each]
        if self.suite.is_exported and not (self.is_cut or given.drop_first or framing):
            return str(self.suite.data["fingerprint"])
        if "states" in content or self.cameras:
            content = {key: sha256 for key, sha256 in content.items() if key != "latents"}
        layout: list[object] = [[g.name, g.indices, g.kind, g.resolution] for g in groups]
        layout += [[g.unit, g.axes] for g in groups if g.is_rotation]
        read = [self.horizon, given.drop_first or False, given.pixel_range, given.layout, *framing]
        return digest([self.suite.data.get("fingerprint") or content, layout, read])

    def numbers(self, key: str, contexts: Array) -> Array | None:
        """The array `key` at these contexts, with one entry per scored step. It must be finite."""
        if key not in self.arrays:
            return None
        values = self.arrays[key].take(contexts)
        if key in self._first:
            values = values[:, :, self._first[key] :]
            if key == "latents" and self.latent_stride > 1:
                values = values.repeat(self.latent_stride, axis=2)
            values = values[:, :, : self.horizon]
        if key == "terminated":
            return np.logical_or.accumulate(values > 0, axis=2)
        if key in FUTURE_KEYS and (ended := self.numbers("terminated", contexts)) is not None:
            values = hold_last(values, before_end(ended))  # What follows the end may be padding.
        return self.finite(key, values, contexts)

    def finite(self, key: str, values: Array, contexts: Array) -> Array:
        """The `values[C,...]` of these contexts, refused if one is NaN, infinite or huge."""
        if -_MAX_MAGNITUDE <= float(values.min()) <= float(values.max()) <= _MAX_MAGNITUDE:
            return values
        row, *at = np.argwhere(~(np.abs(values.astype(np.float64)) <= _MAX_MAGNITUDE))[0].tolist()
        raise UsageError(
            f"{self.arrays[key].label} holds {values[row, *at]} in context "
            f"{self.ids[contexts[row]]}, at {at}; expected finite numbers below {_MAX_MAGNITUDE:g}"
        )

    def start_state(self, contexts: Array) -> Array | None:
        """The `initial_state[C,D]`, or else the last state that was dropped."""
        if "initial_state" in self.arrays or not self._first.get("states"):
            return self.numbers("initial_state", contexts)
        return self.arrays["states"].take(contexts)[:, 0, self._first["states"] - 1]

    def names(self, contexts: Array) -> Array:
        """The name [C,K] of each branch, which is its index unless the truth gives one."""
        if array := self.arrays.get("action_names"):
            return read_names(array, contexts)
        return np.broadcast_to(np.arange(self.branches).astype(str), (len(contexts), self.branches))

    def borrowed(self, contexts: Array) -> Borrowed:
        """The borrowed actions of these contexts, at every stored step."""
        is_whole = not (self.is_cut or self.options.drop_first)  # The effects are at the last step.
        keys = BORROWED_KEYS if is_whole else BORROWED_KEYS[:2]
        held = {key.removeprefix("borrowed_"): self.arrays.get(key) for key in keys}
        return Borrowed(**{name: array.take(contexts) for name, array in held.items() if array})

    def labels(self, key: str, contexts: Array) -> Array:
        """The `action_names` or the `actions` of every branch that a model predicts."""
        own = self.arrays[key].take(contexts) if key == "actions" else self.names(contexts)
        if not self.borrows:
            return own
        borrowed = self.borrowed(contexts)
        return np.hstack([own, borrowed.actions if key == "actions" else borrowed.names])

    def _find_steps(self, arrays: Mapping[str, StoredArray]) -> None:
        """Set the `lengths`, the `latent_stride` and each key's first scored step.

        A key may lack the dropped steps, and the actions may be those that lie between them.
        """
        dropped, lengths = self.options.drop_first or 0, {k: a.lengths() for k, a in arrays.items()}
        unstrided = [ends for key, ends in lengths.items() if key != "latents"]
        shortest, longest = max(
            unstrided or lengths.values(), default=[Length(1 + dropped, "")] * 2
        )
        if (horizon := shortest.steps - dropped) < 1:
            raise UsageError(
                f"{shortest.label} has {shortest.steps} steps, so none is left to score"
            )
        self.lengths, self.latent_stride = (horizon, max(horizon, longest.steps - dropped)), 1
        self._first = {key: max(0, array.shape[2] - horizon) for key, array in arrays.items()}
        for key, ((steps, label), _) in lengths.items():
            if key == "latents" and steps < horizon and horizon % steps == 0:
                self.latent_stride = horizon // steps
            elif steps - horizon not in (0, dropped, max(0, dropped - 1) * (key == "actions")):
                hint = ". If step 0 is the present, add ,drop_first=true to the truth's path"
                raise UsageError(
                    f"{label} has {steps} steps, and {shortest.label} has {shortest.steps}"
                    + hint * (steps == horizon - 1 and not dropped)
                )

    def _read_noop(self) -> Array | None:
        """The no-op's branch [C], from one index for each context or one for all."""
        if not (array := self.arrays.get("noop")):
            return None
        array.check_shape(["contexts"] if array.shape else [], {"contexts": len(self.ids)})
        noop = np.broadcast_to(array.whole(), len(self.ids))
        if array.dtype.kind == "b" or not np.isin(noop, range(self.branches)).all():
            raise UsageError(
                f"{array.label} must hold each context's no-op as a branch index, "
                f"0 to {self.branches - 1}"
            )
        return noop.astype(int)

    def _camera_names(self) -> list[str]:
        written = [camera for key, camera in map(split_key, self.arrays) if key == "frames"]
        cameras = list(self.suite.data.get("cameras", ())) or [_MAIN_CAMERA] * ("" in written)
        known = {"", *map(str.casefold, cameras)}
        return cameras + sorted(camera for camera in written if camera.casefold() not in known)

    def _camera(self, key: str, frames: StoredArray, rows: Array) -> Camera:
        first = self._first[key]
        camera = Camera(frames, rows, range(first, first + self.horizon), self.options)
        if min(camera.size) < 1:
            raise UsageError(
                f"nothing is left of {frames.label}, at {size_words(frames.shape[3:])}"
            )
        return camera

    def _initial_frames(self) -> dict[str, Camera]:
        """Each camera's `initial_frame`, or else the last frame that was dropped."""
        # An initial frame may be saved without the border, or without the other tiles.
        untiled = attrs.evolve(self.options, tile=None)
        framings = self.options, attrs.evolve(untiled, border=None), untiled
        stills, rows = {}, np.arange(len(self.ids))
        for name, key in self.files.by_camera("initial_frame", list(self.cameras)).items():
            frames = channels_last(self.arrays[key].indexed(None, None), None, [])
            size = self.cameras[name].size
            tried = (Camera(frames, rows, range(1), each, size) for each in framings)
            if not (still := next((each for each in tried if each.fits), None)):
                raise UsageError(
                    f"{frames.label} has frames of {size_words(frames.shape[3:])} "
                    f"(height × width), and the truth's are {size_words(size)}"
                )
            stills[name] = still
        dropped = {
            name: attrs.evolve(camera, steps=range(first - 1, first))
            for name, camera in self.cameras.items()
            if (first := camera.steps.start)
        }
        return dropped | with_pixel_range(stills, "the truth", [])[0]

    def _check_finished(self) -> None:
        rows = np.arange(len(self.ids))
        for key, array in self.arrays.items():
            is_future = base_key(key) in FUTURE_KEYS and not array.is_decoded
            if is_future and blank_rows(array.take(rows[-1:]))[0]:
                check_finished(array, rows, self.ids, lambda _: False)

    def _check_start(self) -> None:
        """Refuse truth that starts with the present, as every model would seem a step early."""
        rows = np.arange(min(len(self.ids), _SAMPLED_CONTEXTS))
        pairs: Iterable[tuple[Array, Array]] = (
            (attrs.evolve(self.cameras[name], steps=range(2)).read([c]), still.read([c])[:, 0, 0])
            for name, still in self.initial_frames.items()
            for c in rows.tolist()
        )
        if {"states", "initial_state"} <= self.arrays.keys():
            pairs = [(self.arrays["states"].take(rows), self.arrays["initial_state"].take(rows))]
        moves_later = False
        for futures, present in pairs:  # [C,K,T,...] and [C,...]
            if (futures[:, :, 0] != present[:, None].astype(futures.dtype)).any():
                return
            moves_later |= bool((futures[:, :, 1] != futures[:, :, 0]).any())
        if moves_later:
            raise UsageError(
                f"in {self.suite.truth}, step 0 of every branch is the initial state or frame, and "
                "it must be after the first action. Follow the truth's path with ,drop_first=true, "
                "or with ,drop_first=false if no action shows before the second step"
            )

    def _state_groups(self) -> tuple[StateGroup, ...]:
        if (states := self.arrays.get("states")) is None:
            return ()
        if initial := self.arrays.get("initial_state"):
            initial.check_shape(AXES["initial_state"], {"state size": states.shape[3]})
        if self.suite.is_exported:
            return self.suite.groups
        count = min(len(self.ids), max(1, 4 * BLOCK_BYTES // states.row_bytes))
        rows = np.linspace(0, len(self.ids) - 1, count).astype(int)
        paths, start = self.numbers("states", rows), self.start_state(rows)
        assert paths is not None
        if start is not None:
            paths = np.concatenate([start[:, None, None].repeat(self.branches, 1), paths], axis=2)
        return self.suite.state_groups(paths, self.notes)


def _context_ids(files: FileSet) -> Sequence[str]:
    """The truth's own ids, or the names of its files, or else the numbers of its rows."""
    results = [a for key, a in files.arrays.items() if base_key(key) in (*FUTURE_KEYS, "returns")]
    if not results:
        raise files.lacks("truth: no states, frames, latents or returns")
    results[0].check_shape(("contexts", "branches", "..."), {})
    check_limit("contexts", count := results[0].shape[0])
    named = [array.ids for array in files.arrays.values() if array.ids]
    if files.ids or len(named) == len(files.arrays):
        return files.ids or named[0]
    if named and not all(map(str.isdigit, named[0])):
        raise UsageError(
            f"{files.path} holds whole arrays and files for each context; add context_ids.npy, "
            "to say which files each row belongs to"
        )
    return list(map(str, range(count)))
