"""A truth set, checked and ready to be read by context."""

from collections.abc import Iterator, Mapping

import attrs
import numpy as np

from wamprobe_core import Array, StateGroup, UsageError
from wamprobe_core.plugin import LIMITS, Borrowed, before_end, digest, hold_last

from ._arrays import BLOCK_BYTES, Indexed, lengths_of
from ._frames import ArrayFrames, Frames, Framing, StoredCamera, open_frames, size_words
from ._ids import read_labels, read_names
from ._keys import BORROWED_KEYS, FUTURE_KEYS, base_key, split_key
from ._options import ReadOptions
from ._pixels import with_pixel_range
from ._sets import Expected, FileSet
from ._shapes import check_shape, finite
from ._suite import StoredSuite
from ._truth_checks import check_shapes, check_unchanged, context_ids, read_noop, true_steps
from ._unfinished import blank_rows, check_finished

_MAIN_CAMERA = "main"
_SAMPLED_CONTEXTS = 16


class Truth:
    """C contexts of K branches, of which the first `horizon` steps are scored.

    `lengths` are the steps of its shortest and its longest clip, without those that are dropped.
    """

    def __init__(
        self, suite: StoredSuite, files: FileSet, options: ReadOptions, steps: int | None
    ) -> None:
        self.suite, self.files, self.options, self.steps = suite, files, options, steps
        self.arrays, self.branches = files.arrays, files.branches
        self.ids = context_ids(files)
        count, rows = len(self.ids), np.arange(len(self.ids))
        check_shapes(self.arrays, count, self.branches)
        keys = files.by_camera("frames", self._camera_names())
        frames = {
            key: open_frames(files.sources[key], self.ids, rows, count, self.branches, options)
            for key in keys.values()
        }
        self.notes = [*files.notes, *filter(None, (each.note for each in frames.values()))]
        stepped = {
            key: self.arrays.get(key) for key in ("actions", "states", "latents", "terminated")
        }
        lengths = {key: lengths_of(each, each.shape[2]) for key, each in stepped.items() if each}
        lengths |= {key: each.lengths for key, each in frames.items()}
        self.lengths, self.latent_stride, self._first = true_steps(lengths, options.drop_first or 0)
        self.horizon = self.lengths[0] if steps is None else steps
        if not 1 <= self.horizon <= (most := min(self.lengths[0], LIMITS["horizon"])):
            raise UsageError(f"--steps must be 1 to {most} for {suite.truth}")
        if steps is None and self.is_cut:
            self.notes.append(
                f"the true clips have {self.lengths[0]} to {self.lengths[1]} steps, and the first "
                f"{self.horizon} of each are scored"
            )
        noop = self.arrays.get("noop")
        self.noop = read_noop(noop, count, self.branches) if noop else None
        self.episodes = read_labels(self.arrays["episodes"]) if "episodes" in self.arrays else None
        if suite.is_exported:
            check_unchanged(suite, files.digests)
        else:
            self._check_finished()
        cameras = {name: self._camera(key, frames[key]) for name, key in keys.items()}
        self.cameras, inferred = with_pixel_range(cameras, options.pixel_range, None)
        if inferred and not options.pixel_range:
            self.notes.append(
                f"the truth's pixel range is taken to be {inferred[0]:g}..{inferred[1]:g}"
            )
        self.initial_frames = self._initial_frames()
        if self.may_hold_its_start:
            self._check_start()
        self.state_groups = self._state_groups()
        self.fingerprint = self._fingerprint()

    @property
    def borrows(self) -> bool:
        return set(BORROWED_KEYS[:2]) <= self.arrays.keys()

    @property
    def asked(self) -> int:
        """The branches that a model predicts: the true ones, and then any borrowed ones."""
        return self.branches + (self.arrays["lenders"].shape[1] if self.borrows else 0)

    @property
    def is_cut(self) -> bool:
        """Whether some stored steps are not scored."""
        return self.horizon < self.lengths[1]

    @property
    def may_hold_its_start(self) -> bool:
        """Whether step 0 could be the start, as neither an export nor the user rules that out."""
        is_open = self.options.drop_first is None and not self.suite.is_exported
        return is_open and self.lengths[0] > 1

    @property
    def expected(self) -> Expected:
        """What the predictions for this truth must look like."""
        shapes = {k: a.shape[3:] for k, a in self.arrays.items() if k in ("states", "latents")}
        shapes |= {"frames": ()} if self.cameras else {}
        shapes |= {"returns": ()} if "returns" in self.arrays else {}
        return Expected(
            branches=self.asked,
            ids=self.ids,
            steps=self.lengths[0],
            names=self._names_at,
            step_shapes=shapes,
        )

    def numbers(self, key: str, contexts: Array) -> Array | None:
        """The array `key` at these contexts, with one entry per scored step."""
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
        return finite(values, self.arrays[key].label, [self.ids[c] for c in contexts.tolist()])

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

    def _names_at(self, context: int) -> list[str]:
        return list(self.labels("action_names", np.array([context]))[0])

    def _camera_names(self) -> list[str]:
        written = [camera for key, camera in map(split_key, self.files.sources) if key == "frames"]
        cameras = list(self.suite.data.get("cameras", ())) or [_MAIN_CAMERA] * ("" in written)
        known = {"", *map(str.casefold, cameras)}
        return cameras + sorted(camera for camera in written if camera.casefold() not in known)

    def _camera(self, key: str, frames: Frames) -> StoredCamera:
        framing = Framing(frames.size, None, self.options.tile, self.options.border)
        framing = attrs.evolve(framing, size=framing.inner_size(frames.size))
        if min(framing.size) < 1:
            raise UsageError(f"nothing is left of the {size_words(frames.size)} of {frames.label}")
        first = self._first[key]
        return StoredCamera(frames, self.branches, range(first, first + self.horizon), framing)

    def _initial_frames(self) -> dict[str, StoredCamera]:
        """Each camera's `initial_frame`, or else the last frame that was dropped."""
        stills = {}
        for name, key in self.files.by_camera("initial_frame", list(self.cameras)).items():
            array, framing = self.arrays[key], self.cameras[name].framing
            check_shape(array, {"contexts": len(self.ids)}, more=True)
            frames = ArrayFrames.open(Indexed(array, None, None), np.arange(len(self.ids)), None)
            if not framing.takes(frames.size):  # It may be saved without the other tiles.
                whole = frames.size == framing.size
                framing = Framing(framing.size) if whole else attrs.evolve(framing, tile=None)
            if not framing.takes(frames.size):
                raise UsageError(
                    f"{array.label} has frames of {size_words(frames.size)} (height × width), "
                    f"and the truth's are {size_words(framing.size)}"
                )
            stills[name] = StoredCamera(frames, 1, range(1), framing)
        dropped = {
            name: attrs.evolve(camera, branches=1, steps=range(first - 1, first))
            for name, camera in self.cameras.items()
            if (first := camera.steps.start)
        }
        return dropped | with_pixel_range(stills, self.options.pixel_range, None)[0]

    def _check_finished(self) -> None:
        rows = np.arange(len(self.ids))
        for key, array in self.arrays.items():
            if base_key(key) in FUTURE_KEYS and blank_rows(array.take(rows[-1:]))[0]:
                check_finished(array, rows, self.ids, lambda _: False)

    def _check_start(self) -> None:
        """Refuse truth that starts with the present, as every model would seem a step early."""
        moves_later = False
        for futures, present in self._first_steps():
            if (futures[:, :, 0] != present[:, None].astype(futures.dtype)).any():
                return
            moves_later |= bool((futures[:, :, 1] != futures[:, :, 0]).any())
        if moves_later:
            raise UsageError(
                f"in {self.suite.truth}, step 0 of every branch is the initial state or frame, and "
                "it must be after the first action. Follow the truth's path with ,drop_first=true, "
                "or with ,drop_first=false if no action shows before the second step"
            )

    def _first_steps(self) -> Iterator[tuple[Array, Array]]:
        """Futures [C,K,T,...] of two or more steps, and their starts [C,...]."""
        rows = np.arange(min(len(self.ids), _SAMPLED_CONTEXTS))
        if {"states", "initial_state"} <= self.arrays.keys():
            yield self.arrays["states"].take(rows), self.arrays["initial_state"].take(rows)
            return
        for name, still in self.initial_frames.items():
            first_two = attrs.evolve(self.cameras[name], steps=range(2))
            yield from ((first_two.read([c]), still.read([c])[:, 0, 0]) for c in rows.tolist())

    def _state_groups(self) -> tuple[StateGroup, ...]:
        if (states := self.arrays.get("states")) is None:
            return ()
        if self.suite.is_exported:
            return self.suite.declared_groups
        count = min(len(self.ids), max(1, 4 * BLOCK_BYTES // states.row_bytes))
        rows = np.linspace(0, len(self.ids) - 1, count).astype(int)
        paths, start = self.numbers("states", rows), self.start_state(rows)
        assert paths is not None
        if start is not None:
            paths = np.concatenate([start[:, None, None].repeat(self.branches, 1), paths], axis=2)
        groups, notes = self.suite.state_groups(paths)
        self.notes += notes
        return groups

    def _fingerprint(self) -> str:
        """The export's fingerprint, or a digest of the content. Latents vary with the encoder."""
        given, groups = self.options, self.state_groups
        framing = [each for each in (given.tile, given.border) if each]
        if self.suite.is_exported and not (self.is_cut or given.drop_first or framing):
            return str(self.suite.data["fingerprint"])
        content: Mapping[str, str] = self.files.digests
        if "states" in content or self.cameras:
            content = {key: sha256 for key, sha256 in content.items() if key != "latents"}
        layout: list[object] = [[g.name, g.indices, g.kind, g.resolution] for g in groups]
        layout += [[g.unit, g.axes] for g in groups if g.is_rotation]
        read = [self.horizon, given.drop_first or False, given.pixel_range, given.layout, *framing]
        return digest([self.suite.data.get("fingerprint") or content, layout, read])
