"""Stored predictions behind the interface of a model."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe import Array, DirectModel, ModelCapabilities, Prediction, Setup, TaskSpec, UsageError
from wamprobe.plugin import Query

from ._frames import ArrayFrames, ClipFrames, Footage, open_frames, settle
from ._ids import match_ids
from ._pairing import branch_order, check_filled, check_positions
from ._pixels import starts_with_the_present
from ._reading import Reading, Timeline
from ._sets import LABEL_KEYS, PREDICTION_KEYS, FileSet, combined
from ._shapes import check_shape, finite
from ._truth import Truth

_SAMPLED_CONTEXTS = 4


class StoredModel(DirectModel):
    """One prediction set, checked against the first `contexts` of the truth."""

    stored = True

    def __init__(self, path: Path, reading: Reading, contexts: int, trim: bool) -> None:
        self.id = reading.id or (path.resolve().name if path.is_dir() else path.stem)
        self.files = FileSet(path, PREDICTION_KEYS)
        self.reading = reading
        self.provenance: dict[str, Any] = {}
        self._contexts = contexts
        self._trim = trim
        self._footage: dict[str, Footage] = {}
        self._timelines: dict[str, Timeline] = {}
        if not set(self.files.sources) - set(LABEL_KEYS):
            raise UsageError(
                f"{path} holds no predictions: no states, frames, latents or scores. "
                + self.files.advice()
            )

    @property
    def needs_live_task(self) -> bool:
        arrays = self.files.arrays
        in_observations = self.reading.state_groups == ("observation",)
        return "states" in arrays and ("scores" not in arrays or in_observations)

    def check(self, truth: Truth, task: TaskSpec) -> None:
        """Refuse what does not fit, before any work, and settle how the rest is read."""
        reading, arrays = self.reading, self.files.arrays
        if truth.horizon % reading.stride:
            raise UsageError(
                f"the stride {reading.stride} of {self.files.path} does not divide the "
                f"{truth.horizon} steps of the truth; score fewer with --steps"
            )
        self._rows, row_ids = self._match_rows(truth)
        leading = {"contexts": len(row_ids), "branches": truth.branches}
        sources = self.files.by_camera("frames", list(truth.footage))
        frames = {camera: open_frames(source, reading) for camera, source in sources.items()}
        timeline = Timeline(
            truth.horizon // reading.stride,
            reading.stride,
            reading.every,
            bool(reading.drop_first),
            self._trim,
        )
        for camera, each in frames.items():
            self._place(each, truth, leading)
            size = truth.footage[camera].size
            self._footage[camera] = Footage(each, truth.branches, timeline, size, reading.fit)
        for key in ("states", "latents"):
            if key in truth.arrays and (array := arrays.get(key)):
                width = {f"{key.removesuffix('s')} size": None}
                check_shape(array, {**leading, "steps": None, **width}, more=key == "latents")
                # Options that are needed for the clips leave alone what is right as it is.
                as_clips = array.shape[2] in [each.length for each in frames.values()]
                right = frames and not as_clips and array.shape[2] * reading.stride
                plain = attrs.evolve(timeline, every=1, drop_first=False)
                self._timelines[key] = plain if right == truth.stored_horizon else timeline
                self._timelines[key].check(array.shape[2], array.label)
        if scores := arrays.get("scores"):
            check_shape(scores, {**leading, **({"score": 1} if len(scores.shape) == 3 else {})})
        self._check_states(task)
        self._check_latents(truth)
        self._check_filled(truth)
        self._order = branch_order(arrays, self._rows, len(row_ids), truth)
        digest = combined(self.files.digests())
        references = {
            index: truth.frames(camera, [0], reading.stride)
            for index, (camera, each) in enumerate(frames.items())
            if isinstance(each, ArrayFrames)
        }
        pixel_range = settle(list(self._footage.values()), references, reading, row_ids)
        by_position = self.files.ids is None and bool(set(arrays) - set(LABEL_KEYS))
        if by_position:
            self._check_positions(truth)
        if reading.drop_first is None and "states" not in self._timelines:  # Those get a finding.
            self._check_start(truth)
        used = attrs.asdict(attrs.evolve(reading, id=None, pixel_range=pixel_range))
        defaults = attrs.asdict(Reading())
        self.provenance = {
            "source": self.files.path.resolve().name,
            "code_sha256": None,
            "files": {"predictions": {"sha256": digest}},
            "read_with": {key: value for key, value in used.items() if value != defaults[key]},
            "contexts_matched_by": "position" if by_position else "id",
            "branches_reordered": self._order is not None,
            "lossy": bool(frames) and (self.files.is_lossy() or truth.files.is_lossy()),
        }

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        arrays, groups = self.files.arrays, self.reading.state_groups
        return ModelCapabilities(
            self.id,
            states="states" in self._timelines,
            frames=bool(self._footage) and wanted.frames,
            latents="latents" in self._timelines,
            scores="scores" in arrays,
            state_groups="observation" if groups == ("observation",) else groups,
            stride=self.reading.stride,
            cameras=list(self._footage) if wanted.frames else (),
        )

    def answer(self, query: Query, setup: Setup) -> Prediction:
        contexts = query.chunk.indices
        outputs: dict[str, Any] = {}
        for key in setup.capabilities.outputs:
            if key == "frames":
                outputs[key] = {
                    name: self._ordered(each.read(contexts), contexts)
                    for name, each in self._footage.items()
                }
                continue
            array = self.files.arrays[key]
            values = array.take(self._rows[contexts])
            if key == "scores":
                values = values.reshape(values.shape[:2])
            else:
                values = values[:, :, self._timelines[key].picked]
            outputs[key] = self._ordered(finite(values, array.label, query.chunk.ids), contexts)
        return Prediction(**outputs)

    def _ordered(self, values: Array, contexts: Array) -> Array:
        """`values[C,K,...]` with the branches in the truth's order."""
        if self._order is None:
            return values
        return np.asarray(values[np.arange(len(values))[:, None], self._order[contexts]])

    def _check_filled(self, truth: Truth) -> None:
        for camera, footage in self._footage.items():
            if isinstance(footage.frames, ArrayFrames):
                check_filled(camera, footage.frames.array, self._rows, truth)
        for key in self._timelines:
            if key != "states" or not self.reading.state_groups:  # One group may well be at rest.
                check_filled(key, self.files.arrays[key], self._rows, truth)

    def _check_positions(self, truth: Truth) -> None:
        if "states" in self._timelines and not self.reading.state_groups:
            check_positions(self.files.arrays["states"], "", self._contexts, truth)
        for camera, footage in list(self._footage.items())[:1]:
            if isinstance(footage.frames, ArrayFrames):
                check_positions(footage, camera, self._contexts, truth)

    def _match_rows(self, truth: Truth) -> tuple[Array, list[str]]:
        """The row of each context in the arrays, and the context of each row."""
        if ids := self.files.ids:
            return match_ids(ids, truth.ids, self._contexts, str(self.files.path)), ids
        first = next(iter(self.files.arrays.values()), None)
        only_scored = first is not None and first.shape[:1] == (self._contexts,)
        return np.arange(self._contexts), truth.ids[: self._contexts] if only_scored else truth.ids

    def _place(
        self, frames: ArrayFrames | ClipFrames, truth: Truth, leading: dict[str, int]
    ) -> None:
        if isinstance(frames, ArrayFrames):
            check_shape(frames.array, leading, more=True)
            frames.rows = self._rows
        else:
            folder = frames.folder
            frames.rows = match_ids(list(folder.clips), truth.ids, self._contexts, folder.label)
            frames.check_branches(truth.branches)

    def _check_states(self, task: TaskSpec) -> None:
        array, names = self.files.arrays.get("states"), self.reading.state_groups
        if array is None or not task.state_groups:
            return
        if names == ("observation",):
            if not task.observed_groups:
                raise UsageError(
                    f"{array.label} holds observations, and only the suite's own task can read "
                    "states from those; it is not installed, or cannot"
                )
            size = task.observation_size
        else:
            size = sum(len(task.group(name).indices) for name in names) or task.state_size
        if array.shape[3] != size:
            groups = ", ".join(f"{g.name} ({len(g.indices)})" for g in task.state_groups)
            raise UsageError(
                f"{array.label} has states of size {array.shape[3]}; expected {size}. If it holds "
                "the simulator's own observations, pass --state-groups observation. If it holds "
                f"only some groups, name them in order with --state-groups; there are: {groups}"
            )

    def _check_latents(self, truth: Truth) -> None:
        ours, theirs = self.files.arrays.get("latents"), truth.arrays.get("latents")
        if ours is None or theirs is None:
            return
        if ours.shape[3:] != theirs.shape[3:]:
            raise UsageError(
                f"{ours.label} has latents of the shape {list(ours.shape[3:])}, and those in "
                f"{theirs.label} have {list(theirs.shape[3:])}; both must come from one encoder"
            )
        if self.reading.stride % truth.latent_stride:
            raise UsageError(
                f"{theirs.label} has one latent per {truth.latent_stride} actions, and "
                f"{ours.label} one per {self.reading.stride}; encode every true step"
            )

    def _check_start(self, truth: Truth) -> None:
        """A clip of the right length may still start with the frame that the model was given."""
        stride = self.reading.stride
        for camera, initial in truth.initial_frames.items():
            if camera not in self._footage or truth.horizon < 2 * stride:
                continue
            samples = (
                (
                    self._footage[camera].read([context])[0],
                    truth.frames(camera, [context], stride)[0],
                    initial.read([context])[0, 0, 0],
                )
                for context in range(min(self._contexts, _SAMPLED_CONTEXTS))
            )
            if starts_with_the_present(samples):
                raise UsageError(
                    f"{self._footage[camera].frames.label} seems to start with the conditioning "
                    "frame, and step 0 must be after the first action. Pass --drop-first --steps "
                    f"{truth.horizon - stride}, or --keep-first if that frame is a prediction"
                )
