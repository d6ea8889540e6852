"""A truth set, checked and ready to be read by context."""

from collections.abc import Iterable, Sequence

import numpy as np

from wamprobe import Array, UsageError
from wamprobe.plugin import LIMITS

from ._frames import ArrayFrames, ClipFrames, Footage, open_frames, settle
from ._ids import match_ids
from ._npy import StoredArray
from ._reading import Reading, Timeline
from ._sets import TASK_KEYS, TRUTH_KEYS, FileSet, combined, split_key
from ._shapes import check_names, check_shape, finite, read_names
from ._suite import TRUTH, Suite

_MAIN_CAMERA = "main"
_SAMPLED_CONTEXTS = 16
_PER_STEP = ("actions", "states", "latents")


class Truth:
    """C contexts of K branches, of whose `stored_horizon` steps the first `horizon` are scored."""

    def __init__(self, suite: Suite, reading: Reading, steps: int | None) -> None:
        self.suite = suite
        self._keys = (*TRUTH_KEYS, *TASK_KEYS) if "scorer" in suite.data else TRUTH_KEYS
        self.files = FileSet(suite.truth, self._keys)
        self.arrays = self.files.arrays
        sources = self.files.by_camera("frames", self._cameras())
        frames = {camera: open_frames(source, reading) for camera, source in sources.items()}
        self.ids, self.branches = self._contexts_and_branches(list(frames.values()))
        self._check_shapes(list(frames.values()))
        lengths = {key: self.arrays[key].shape[2] for key in _PER_STEP if key in self.arrays}
        lengths |= {f"frames.{camera}": each.length for camera, each in frames.items()}
        self.stored_horizon, self.latent_stride, self._timelines = self._time(lengths, reading)
        self.horizon = self.stored_horizon if steps is None else steps
        if not 1 <= self.horizon <= self.stored_horizon:
            raise UsageError(f"--steps must be 1 to {self.stored_horizon} for {suite.truth}")
        self.footage = {
            camera: Footage(each, self.branches, self._timelines[f"frames.{camera}"], each.size)
            for camera, each in frames.items()
        }
        self.initial_frames = self._initial_frames(reading)
        self.noop = self._noop()
        self.digests = self.files.digests()
        if suite.is_exported:
            self._check_unchanged()
        self._settle(reading)
        if reading.drop_first is None and not suite.is_exported and self.stored_horizon > 1:
            self._check_start()
        self.fingerprint = self._fingerprint(reading)

    def numbers(self, key: str, contexts: Array) -> Array | None:
        """The array `key` at these contexts, with one entry per scored step."""
        if key not in self.arrays:
            return None
        array = self.arrays[key]
        values = array.take(contexts)
        if key in _PER_STEP:
            values = values[:, :, self._timelines[key].picked.start :]
            if key == "latents" and self.latent_stride > 1:
                values = values.repeat(self.latent_stride, axis=2)
            values = values[:, :, : self.horizon]
        return finite(values, array.label, [self.ids[context] for context in contexts.tolist()])

    def names(self, contexts: Array) -> Array:
        """[C,K]; by default, each branch's index."""
        if array := self.arrays.get("action_names"):
            return read_names(array, contexts)
        return np.broadcast_to(np.arange(self.branches).astype(str), (len(contexts), self.branches))

    def frames(self, camera: str, contexts: Iterable[int], stride: int) -> Array:
        """[C,K,S,H,W,3]"""
        return self.footage[camera].read(contexts)[:, :, stride - 1 : self.horizon : stride]

    def width(self, key: str) -> int:
        return self.arrays[key].shape[-1] if key in self.arrays else 0

    def _cameras(self) -> list[str]:
        written = [camera for key, camera in map(split_key, self.files.sources) if key == "frames"]
        cameras = list(self.suite.data.get("cameras", ())) or [_MAIN_CAMERA] * ("" in written)
        known = {"", *map(str.casefold, cameras)}
        return cameras + sorted(camera for camera in written if camera.casefold() not in known)

    def _contexts_and_branches(
        self, frames: Sequence[ArrayFrames | ClipFrames]
    ) -> tuple[list[str], int]:
        arrays = [self.arrays[k] for k in ("states", "latents", "returns") if k in self.arrays]
        arrays += [each.array for each in frames if isinstance(each, ArrayFrames)]
        clips = [each for each in frames if isinstance(each, ClipFrames)]
        if arrays:
            check_shape(arrays[0], {"contexts": None, "branches": None}, more=True)
            label, (count, branches) = arrays[0].label, arrays[0].shape[:2]
        elif clips:
            label, count, branches = clips[0].label, 1, len(clips[0].contexts[0])
        else:
            raise UsageError(
                f"{self.suite.truth} holds no truth: no states, frames, latents or returns. "
                + self.files.advice()
            )
        if count > LIMITS["contexts"] or not 2 <= branches <= LIMITS["branches"]:
            raise UsageError(
                f"{label} has {count:,} contexts of {branches:,} branches; expected at most "
                f"{LIMITS['contexts']:,} of 2 to {LIMITS['branches']:,}"
            )
        if self.files.ids:
            return self.files.ids, branches
        if clips and not self.arrays:
            return list(clips[0].folder.clips), branches
        count = count if arrays else len(clips[0].contexts)
        ids = [str(index) for index in range(count)]
        if clips and not all(name.isdigit() for name in clips[0].folder.clips):
            raise UsageError(
                f"{self.suite.truth} holds arrays and clips; add context_ids.npy, "
                "to say which folder each row belongs to"
            )
        return ids, branches

    def _check_shapes(self, frames: Sequence[ArrayFrames | ClipFrames]) -> None:
        count = len(self.ids)
        leading = {"contexts": count, "branches": self.branches}
        expected: dict[str, dict[str, int | None]] = {
            "states": {**leading, "steps": None, "state size": None},
            "actions": {**leading, "steps": None, "action size": None},
            "latents": {**leading, "steps": None, "latent size": None},
            "returns": {**leading},
            "initial_state": {"contexts": count, "state size": self.width("states") or None},
            "goal": {"contexts": count, "goal size": None},
        }
        for key, axes in expected.items():
            if key in self.arrays:
                check_shape(self.arrays[key], axes, more=key == "latents")
        if names := self.arrays.get("action_names"):
            check_names(names, count, self.branches)
        for each in frames:
            if isinstance(each, ArrayFrames):
                check_shape(each.array, leading, more=True)
                each.rows = np.arange(count)
            else:
                each.check_branches(self.branches)
                each.rows = match_ids(list(each.folder.clips), self.ids, count, each.folder.label)

    def _time(
        self, lengths: dict[str, int], reading: Reading
    ) -> tuple[int, int, dict[str, Timeline]]:
        """The horizon, the stride of the latents, and which steps of each key are used."""
        paced = {key: n for key, n in lengths.items() if key != "latents"} or lengths
        longest = max(paced.values(), default=1)
        horizon = longest - 1 if reading.drop_first else min(paced.values(), default=1)
        if not 1 <= horizon <= LIMITS["horizon"]:
            raise UsageError(
                f"{self.suite.truth} has {horizon:,} steps; expected 1 to {LIMITS['horizon']:,}"
            )
        timelines, stride = {}, 1
        for key, length in lengths.items():
            count = horizon
            if key == "latents" and length < horizon and horizon % length == 0:
                count, stride = length, horizon // length
            drop = bool(reading.drop_first) and length > horizon
            timelines[key] = Timeline(count, drop_first=drop, is_truth=True)
            if key in self.arrays:
                timelines[key].check(length, self.arrays[key].label)
        return horizon, stride, timelines

    def _initial_frames(self, reading: Reading) -> dict[str, Footage]:
        stills = {}
        for camera, array in self.files.by_camera("initial_frame", list(self.footage)).items():
            assert isinstance(array, StoredArray)
            check_shape(array, {"contexts": len(self.ids)}, more=True)
            frames = ArrayFrames(array, reading.layout, still=True)
            frames.rows = np.arange(len(self.ids))
            size = self.footage[camera].size
            stills[camera] = Footage(frames, 1, Timeline(1, is_truth=True), size)
        return stills

    def _settle(self, reading: Reading) -> None:
        settle(list(self.initial_frames.values()), {}, reading, self.ids)
        references = {
            index: self.initial_frames[camera].read([0])
            for index, camera in enumerate(self.footage)
            if camera in self.initial_frames
        }
        self.pixel_range = settle(list(self.footage.values()), references, reading, self.ids)

    def _check_start(self) -> None:
        """Truth that starts with the present would make every model seem a step early."""
        rows = np.arange(min(len(self.ids), _SAMPLED_CONTEXTS))
        pairs: Iterable[tuple[Array, Array]]
        if {"states", "initial_state"} <= self.arrays.keys():
            pairs = [(self.arrays["states"].take(rows), self.arrays["initial_state"].take(rows))]
        else:
            pairs = (
                (self.footage[camera].read([row]), still.read([row])[:, 0, 0])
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

    def _noop(self) -> Array | None:
        if (array := self.arrays.get("noop")) is None:
            return None
        check_shape(array, {"contexts": len(self.ids)} if array.shape else {})
        noop = np.broadcast_to(array.whole(), len(self.ids))
        if array.dtype.kind == "b" or not np.isin(noop, range(self.branches)).all():
            raise UsageError(
                f"{array.label} must hold each context's no-op as a branch index, "
                f"0 to {self.branches - 1}"
            )
        return noop.astype(int)

    def _check_unchanged(self) -> None:
        """Other truth must not pass under the task's fingerprint. Frames may be left behind."""
        for name, digest in self.suite.data["files"].items():
            folder, _, key = name.removesuffix(".npy").partition("/")
            base = split_key(key)[0]
            if folder != TRUTH or base not in self._keys or self.digests.get(key) == digest:
                continue
            if key in self.digests or base not in ("frames", "initial_frame"):
                state = "has changed" if key in self.digests else "is missing"
                raise UsageError(
                    f"{key} in {self.suite.truth} {state} since {self.suite.file} was exported. "
                    'Export again, or delete "fingerprint" there to score this as your own truth'
                )

    def _fingerprint(self, reading: Reading) -> str:
        """Your own truth is named by its content. True latents vary with the model's encoder."""
        cut = self.horizon < self.stored_horizon
        if self.suite.is_exported and not cut and not reading.drop_first:
            return str(self.suite.data["fingerprint"])
        content = {key: digest for key, digest in self.digests.items() if key != "latents"}
        if "states" not in content and not self.footage:
            content = self.digests
        groups = self.suite.state_groups(self.width("states")) if self.width("states") else ()
        layout = [[g.name, g.indices, g.kind, g.resolution] for g in groups]
        layout += [[g.unit, g.axes] for g in groups if g.is_rotation]
        options = [self.horizon, bool(reading.drop_first), reading.pixel_range, reading.layout]
        return combined(self.suite.data.get("fingerprint") or content, layout, options)
