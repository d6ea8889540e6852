"""A set of predictions, checked against the truth before any work is done."""

import functools
from collections.abc import Mapping

import attrs
import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import lengths_of
from ._frames import ArrayFrames, ClipFrames, Footage, Frames, Framing
from ._hints import SAMPLED_CONTEXTS, Advisor, refusal
from ._ids import match_ids
from ._keys import LABEL_KEYS
from ._length_hints import Sample, length_hints
from ._options import ReadOptions
from ._pairing import branch_order, check_positions
from ._pixels import starts_with_the_present
from ._sets import FileSet
from ._settle import settle
from ._shapes import check_shape
from ._size_hints import check_framing
from ._stored_task import StoredTask
from ._timeline import Lengths, first_misfit, timelines_of
from ._unfinished import check_futures, check_scores

_THUMBNAIL_SIDE = 64
_BORROWED = (
    ". On a log, the logged actions are followed by borrowed ones, which show whether a model "
    "follows the action; predict every branch in inputs/actions.npy"
)


class Predictions:
    """Predictions for the first `contexts` of a task, of which context c is in `rows[c]`.

    `arrays` and `footage` hold what the truth can judge, and `cameras` the key of each camera.
    """

    def __init__(
        self,
        files: FileSet,
        options: ReadOptions,
        task: StoredTask,
        contexts: int,
        advisor: Advisor,
    ) -> None:
        self.files, self.options = files, options
        self._task, self._contexts, self._advisor = task, contexts, advisor
        self._truth = truth = task.truth
        if not set(files.sources) - set(LABEL_KEYS):
            raise UsageError(
                f"{files.path} holds no predictions: no states, frames, latents or scores. "
                + files.advice()
            )
        if truth.horizon % options.stride:
            raise UsageError(
                f"the stride {options.stride} of {files.path} does not divide the "
                f"{truth.horizon} steps of the truth; score fewer with --steps"
            )
        self.rows, row_ids = self._match_rows()
        leading = {"contexts": len(row_ids), "branches": truth.asked}
        judged = [*(key for key in ("states", "latents") if key in truth.arrays), "scores"]
        self.arrays = {key: files.arrays[key] for key in judged if key in files.arrays}
        self._check_shapes(leading)
        self.cameras = files.by_camera("frames", list(truth.footage))
        frames = {camera: self._open_frames(key, leading) for camera, key in self.cameras.items()}
        lengths = {f"frames.{camera}": each.lengths for camera, each in frames.items()}
        lengths |= {k: lengths_of(a, a.shape[2]) for k, a in self.arrays.items() if k != "scores"}
        self.timelines = timelines_of(lengths, options, truth.steps, truth.stored_horizon)
        misfit = self._misfit(lengths)
        self.order = branch_order(files.arrays, self.rows, len(row_ids), truth)
        self.digests = files.digests()
        pairs = {camera: self._paired(camera, each, not misfit) for camera, each in frames.items()}
        notes = [check_framing(*pair, contexts, advisor) for pair in pairs.values()]
        self.notes = [*files.notes, *filter(None, notes)]
        self.footage, self.pixel_range = settle(
            {camera: ours for camera, (ours, _) in pairs.items()},
            lambda camera: pairs[camera][1].read([0]),
            options.pixel_range,
            row_ids,
            is_truth=False,
        )
        if misfit:
            key, problem = misfit
            sample = functools.partial(self._sample, key, lengths[key][0].steps)
            raise refusal(problem, length_hints(lengths, key, options, truth, sample, advisor))
        self._check_latent_stride()
        self._check_finished()
        self.by_position = files.ids is None and bool(set(files.arrays) - set(LABEL_KEYS))
        if self.by_position:
            self._check_positions()
        if options.drop_first is None and "states" not in self.arrays:  # Those get a finding.
            self._check_start()
        self.is_lossy = bool(frames) and (files.is_lossy() or truth.files.is_lossy())

    def in_order(self, key: str, values: Array, contexts: Array, branches: range) -> Array:
        """These `branches`, in the truth's order, of all the stored `values[C,K,...]` of a key."""
        if self.order is None or key in self.files.by_name:
            return values[:, branches.start : branches.stop]
        order = self.order[contexts][:, branches]
        return np.asarray(values[np.arange(len(values))[:, None], order])

    def frames(self, camera: str, contexts: Array, branches: range) -> Array:
        """Frames [C,K,S,H,W,3] of these `branches`. Others are decoded only to be reordered."""
        footage, key = self.footage[camera], self.cameras[camera]
        if self.order is None or key in self.files.by_name:
            return attrs.evolve(footage, branches=len(branches), first=branches.start).read(
                contexts
            )
        stored = attrs.evolve(footage, branches=self._truth.asked).read(contexts)
        return self.in_order(key, stored, contexts, branches)

    def _match_rows(self) -> tuple[Array, list[str]]:
        """The row of each context in the arrays, and the context of each row."""
        known, count = self._truth.ids, self._contexts
        if ids := self.files.ids:
            return match_ids(ids, known, count, str(self.files.path)), ids
        first = next(iter(self.files.arrays.values()), None)
        only_scored = first is not None and first.shape[:1] == (count,)
        return np.arange(count), known[:count] if only_scored else known

    def _open_frames(self, key: str, leading: Mapping[str, int]) -> Frames:
        truth = self._truth
        if key in self.files.clips:
            hint = _BORROWED if truth.borrows else ""
            return ClipFrames(self.files.clips[key], truth.ids, self._contexts, truth.asked, hint)
        frames = ArrayFrames.open(self.files.arrays[key], self.rows, self.options.layout)
        check_shape(frames.array, leading, more=True)
        return frames

    def _check_shapes(self, leading: Mapping[str, int]) -> None:
        for key, array in self.files.arrays.items() if self._truth.borrows else ():
            is_judged = key in self.arrays or key.startswith("frames")
            if is_judged and array.shape[1:2] != (leading["branches"],):
                check_shape(array, leading, more=True, hint=_BORROWED)
        if scores := self.arrays.get("scores"):
            check_shape(scores, {**leading, **({"score": 1} if len(scores.shape) == 3 else {})})
        if states := self.arrays.get("states"):
            check_shape(states, {**leading, "steps": None, "state size": None})
            self._check_state_size(states.label, states.shape[3])
        if ours := self.arrays.get("latents"):
            check_shape(ours, {**leading, "steps": None, "latent size": None}, more=True)
            if ours.shape[3:] != (theirs := self._truth.arrays["latents"]).shape[3:]:
                raise UsageError(
                    f"{ours.label} has latents of the shape {list(ours.shape[3:])}, and those in "
                    f"{theirs.label} have {list(theirs.shape[3:])}; both must come from one encoder"
                )

    def _check_state_size(self, label: str, size: int) -> None:
        spec = self._task.spec
        if self._in_observations and not spec.observed_groups:
            raise UsageError(
                f"{label} holds observations, and only the suite's own task can read "
                "states from those; it is not installed, or cannot"
            )
        wanted = spec.observation_size if self._in_observations else len(self._columns)
        if size == wanted:
            return
        hints = []
        if size == spec.observation_size and spec.observed_groups:
            typed = self._advisor.typed({"state_groups": "observation"})
            hints.append(f"it holds the simulator's own observations, pass {typed}")
        if size < spec.state_size and len(spec.state_groups) > 1:
            groups = ", ".join(f"{g.name} ({len(g.indices)})" for g in spec.state_groups)
            hints.append(
                f"it holds only some groups, name them in order with --state-groups; there are: "
                f"{groups}"
            )
        raise refusal(f"{label} has states of size {size}; expected {wanted}", hints)

    @property
    def _in_observations(self) -> bool:
        return self.options.state_groups == ("observation",)

    @property
    def _columns(self) -> list[int]:
        """The columns of the true state that the predicted states give."""
        spec = self._task.spec
        names = spec.observed_groups if self._in_observations else self.options.state_groups
        return spec.columns(map(spec.group, names)) or list(range(spec.state_size))

    def _misfit(self, lengths: Lengths) -> tuple[str, str] | None:
        """The key whose length needs an option, and the problem in words."""
        truth = self._truth
        if truth.uneven and truth.steps is None:
            (least, shortest), (most, longest) = truth.uneven
            problem = (
                f"the true clips differ in length, from {least} steps in {shortest} to {most} in "
                f"{longest}, and all must be scored over the same steps"
            )
            if not lengths:
                raise UsageError(f"{problem}; pass --steps {truth.horizon}")
            return next(iter(lengths)), f"{self.files.path} cannot be scored whole: {problem}"
        misfit = first_misfit(lengths, self.timelines)
        if misfit and lengths[misfit[0]][0].label.lower().endswith(".gif"):
            return misfit[0], f"{misfit[1]}. A GIF without durations loses its repeated frames"
        return misfit

    def _paired(self, camera: str, frames: Frames, in_time: bool) -> tuple[Footage, Footage]:
        """Our footage and the truth's at the same steps, or at their first if those are unknown."""
        true, stride = self._truth.footage[camera], self.options.stride
        steps = self.timelines[f"frames.{camera}"].picked if in_time else range(1)
        framing = Framing(true.size, self.options.fit, self.options.tile)
        true_steps = true.steps[stride - 1 :: stride] if in_time else true.steps[:1]
        return Footage(frames, true.branches, steps, framing), attrs.evolve(true, steps=true_steps)

    def _sample(self, key: str, length: int) -> Sample | None:
        """All stored steps of a key in the first few contexts, to try hints on."""
        truth, rows = self._truth, np.arange(min(self._contexts, SAMPLED_CONTEXTS))
        start: Array | None = None
        if (camera := key.removeprefix("frames.")) != key:
            key = self.cameras[camera]
            ours = _thumbnails(
                attrs.evolve(self.footage[camera], branches=truth.asked, steps=range(length)), rows
            )
            true = _thumbnails(truth.footage[camera], rows)
            if camera in truth.initial_frames:
                start = _thumbnails(truth.initial_frames[camera], rows)
        else:
            ours, true = (
                self.arrays[key].take(self.rows[rows]),
                np.asarray(truth.numbers(key, rows)),
            )
            if key == "states":
                if self._in_observations:
                    ours = self._task.state_from_observation(ours)[..., self._columns]
                true = true[..., self._columns]
                if (initial := truth.numbers("initial_state", rows)) is not None:
                    start = initial[:, None, None, self._columns]
        start = np.broadcast_to(true[:, :, :1] if start is None else start, true[:, :, :1].shape)
        ours, true, start = (
            each.reshape(-1, each.shape[2], each[0, 0, 0].size).astype(np.float32)
            for each in (self.in_order(key, ours, rows, range(truth.branches)), true, start)
        )
        return (ours, true, start) if np.isfinite(ours).all() else None

    def _check_latent_stride(self) -> None:
        ours, stride = self.arrays.get("latents"), self._truth.latent_stride
        if ours and self.options.stride % stride:
            raise UsageError(
                f"{self._truth.arrays['latents'].label} has one latent per {stride} actions, and "
                f"{ours.label} one per {self.options.stride}; encode every true step"
            )

    def _check_finished(self) -> None:
        ids = self._truth.ids
        for camera, footage in self.footage.items():
            if isinstance(footage.frames, ArrayFrames):
                # One black branch is the model's own failure, which a finding names.
                is_black = functools.partial(self._is_ever_black, camera)
                check_futures(footage.frames.array, self.rows, ids, is_black, by_branch=False)
        for key, array in self.arrays.items():
            is_zero = functools.partial(self._is_ever_zero, key)
            if key == "scores":
                check_scores(array, self.rows, ids, is_zero)
            else:
                check_futures(array, self.rows, ids, is_zero, by_branch=True)

    def _is_ever_black(self, camera: str, context: int) -> bool:
        return not self._truth.frames(camera, [context], 1).any(axis=(3, 4, 5)).all()

    def _is_ever_zero(self, key: str, context: int) -> bool:
        """Whether zeros would be right at some step of this context, or at its start."""
        truth, rows = self._truth, np.array([context])
        if key == "scores":
            returns = truth.numbers("returns", rows)
            return returns is None or not np.ptp(returns)
        futures = truth.numbers(key, rows)
        assert futures is not None
        steps = futures.reshape(-1, futures[0, 0, 0].size)
        if key == "states":
            start = truth.numbers("initial_state", rows)
            steps = (steps if start is None else np.vstack([start, steps]))[:, self._columns]
        return not steps.any(axis=1).all()

    def _check_positions(self) -> None:
        if "states" in self.arrays and not self.options.state_groups:
            check_positions(self.arrays["states"], "", self._contexts, self._truth)
        for camera, footage in list(self.footage.items())[:1]:
            if isinstance(footage.frames, ArrayFrames):
                check_positions(footage, camera, self._contexts, self._truth)

    def _check_start(self) -> None:
        """Refuse clips of the right length that start with the frame that the model was given."""
        truth, stride = self._truth, self.options.stride
        for camera, initial in truth.initial_frames.items():
            if camera not in self.footage or truth.horizon < 2 * stride or truth.branches < 2:
                continue
            ours, true = self.footage[camera], truth.footage[camera]
            samples = (
                (
                    ours.read([context], slice(2))[0],
                    true.read([context], slice(stride - 1, 2 * stride, stride))[0],
                    initial.read([context])[0, 0, 0],
                )
                for context in range(min(self._contexts, SAMPLED_CONTEXTS // 2))
            )
            if starts_with_the_present(samples):
                stored = (ours.frames.lengths[0].steps - 1) // self.options.every * stride
                drop = {"drop_first": True, "steps": min(stored, truth.horizon)}
                raise UsageError(
                    f"{ours.frames.label} seems to start with the conditioning frame, and step 0 "
                    f"must be after the first action. Pass {self._advisor.typed(drop)}, or "
                    f"{self._advisor.typed({'drop_first': False})} if that frame is a prediction"
                )


def _thumbnails(footage: Footage, contexts: Array) -> Array:
    """Some of the pixels [C,K,S,h,w,3] of these contexts."""
    step = -(-max(footage.size) // _THUMBNAIL_SIDE)
    return np.array([footage.read([c])[0, :, :, ::step, ::step].copy() for c in contexts.tolist()])
