"""A set of predictions, checked against the truth before any work is done."""

import functools
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from wamprobe_core import Array, UsageError

from ._arrays import Length, lengths_of
from ._frames import ArrayFrames, Framing, StoredCamera, open_frames, size_words
from ._ids import match_ids
from ._keys import LABEL_KEYS, PREDICTION_KEYS
from ._mismatch import Suggestion, length_hints, refusal, size_hints, tiling
from ._options import ReadOptions
from ._pairing import branch_order
from ._pixels import with_pixel_range
from ._sets import FileSet
from ._shapes import check_shape
from ._stored_task import StoredTask
from ._unfinished import check_finished


class Predictions:
    """Predictions for the first `contexts` of a task, of which context c is in `rows[c]`.

    `arrays` and `cameras` hold what the truth can judge, and `steps` the stored steps that are
    scored of each key. An error writes the options that it suggests after `hint_path`, if given.
    """

    def __init__(
        self,
        files: FileSet,
        options: ReadOptions,
        task: StoredTask,
        contexts: int,
        hint_path: Path | None,
    ) -> None:
        self.files, self.options = files, options
        self._task, self._hint_path = task, hint_path
        self._truth = truth = task.truth
        if not set(files.sources) - set(LABEL_KEYS):
            raise files.lacks("predictions: no states, frames, latents or scores")
        if truth.horizon % options.stride:
            raise UsageError(
                f"the stride {options.stride} of {files.path} does not divide the "
                f"{truth.horizon} steps of the truth; score fewer with --steps"
            )
        self.rows, count = self._match_rows(contexts)
        self.branches, self.answers_borrowed = files.branches, files.branches == truth.asked
        judged = {"states", "latents"} & truth.arrays.keys() | {"terminated", "scores"}
        held = [key for key in PREDICTION_KEYS if key in judged and key in files.arrays]
        self.arrays = {key: files.arrays[key] for key in held}
        self._check_shapes({"contexts": count, "branches": self.branches})
        self._keys = files.by_camera("frames", list(truth.cameras))
        frames = {
            key: open_frames(
                files.sources[key], truth.ids, self.rows, count, self.branches, options
            )
            for key in self._keys.values()
        }
        self.notes = [*files.notes, *filter(None, (each.note for each in frames.values()))]
        lengths = {key: each.lengths for key, each in frames.items()}
        lengths |= {k: lengths_of(a, a.shape[2]) for k, a in self.arrays.items() if k != "scores"}
        main_steps = next((shortest.steps for shortest, _ in lengths.values()), 0)
        self.steps = {key: self._scored_steps(ends, main_steps) for key, ends in lengths.items()}
        self.order = branch_order(files, self.rows, count, truth)
        cameras, true = {}, {}
        for name, key in self._keys.items():
            true[name] = truth.cameras[name].every(options.stride)
            framing = Framing(true[name].size, options.fit, options.tile, options.border)
            cameras[name] = StoredCamera(frames[key], truth.branches, self.steps[key], framing)
            self._check_size(cameras[name])
        self.cameras, self.pixel_range = with_pixel_range(cameras, options.pixel_range, true)
        self._check_finished()
        self.by_position = files.ids is None and bool(set(files.arrays) - set(LABEL_KEYS))
        self.is_lossy = bool(frames) and (files.is_lossy() or truth.files.is_lossy())

    def notes_on(self, name: str) -> Iterator[str]:
        """What the user should know about how the model `name` was read."""
        yield from self.notes
        if self.is_lossy:
            yield f"the frames of {name} or of the truth went through lossy compression"
        if self.by_position:
            yield (
                f"{name} has no context_ids, so its rows are taken in the truth's order; "
                "another order or suite would go unnoticed"
            )
        if not self.answers_borrowed:
            yield (
                f"{name} is scored on the logged branch alone; to test whether it follows the "
                f"action, predict all {self._truth.asked} branches of inputs/actions.npy"
            )
        if self.order is not None:
            yield f"the branches of {name} are put in the truth's order, by their names or actions"
        if (inferred := self.pixel_range) and not self.options.pixel_range:
            yield f"the pixel range of {name} is taken to be {inferred[0]:g}..{inferred[1]:g}"

    def numbers(self, key: str, contexts: Array, branches: range) -> Array:
        """The scores [C,K], or another array [C,K,S,...], of these contexts and `branches`."""
        values = self.arrays[key].take(self.rows[contexts])
        if key == "scores":
            return self._in_order(key, values.reshape(values.shape[:2]), contexts, branches)
        return self._in_order(key, values[:, :, self.steps[key]], contexts, branches)

    def frames(self, name: str, contexts: Array, branches: range) -> Array:
        """Frames [C,K,S,H,W,3] of these `branches`. Others are decoded only to be reordered."""
        camera, key = self.cameras[name], self._keys[name]
        if self.order is None or key in self.files.by_name:
            return attrs.evolve(camera, branches=len(branches), first=branches.start).read(contexts)
        stored = attrs.evolve(camera, branches=self.branches).read(contexts)
        return self._in_order(key, stored, contexts, branches)

    def _in_order(self, key: str, values: Array, contexts: Array, branches: range) -> Array:
        if self.order is None or key in self.files.by_name:
            return values[:, branches.start : branches.stop]
        order = self.order[contexts][:, branches]
        return np.asarray(values[np.arange(len(values))[:, None], order])

    def _match_rows(self, contexts: int) -> tuple[Array, int]:
        """The row of each context in the arrays, and how many rows they must have."""
        known = self._truth.ids
        if ids := self.files.ids:
            return match_ids(ids, known, contexts, str(self.files.path)), len(ids)
        only_scored = any(array.shape[:1] == (contexts,) for array in self.files.arrays.values())
        return np.arange(contexts), contexts if only_scored else len(known)

    def _check_shapes(self, leading: dict[str, int]) -> None:
        if scores := self.arrays.get("scores"):
            check_shape(scores, {**leading, **({"score": 1} if len(scores.shape) == 3 else {})})
        if terminated := self.arrays.get("terminated"):
            check_shape(terminated, {**leading, "steps": None})
        if states := self.arrays.get("states"):
            check_shape(states, {**leading, "steps": None, "state size": None})
            self._check_state_size(states.label, states.shape[3])
        if ours := self.arrays.get("latents"):
            check_shape(ours, {**leading, "steps": None, "latent size": None}, more=True)
            theirs, stride = self._truth.arrays["latents"], self._truth.latent_stride
            if ours.shape[3:] != theirs.shape[3:]:
                raise UsageError(
                    f"{ours.label} has latents of the shape {list(ours.shape[3:])}, and those in "
                    f"{theirs.label} have {list(theirs.shape[3:])}; both must come from one encoder"
                )
            if self.options.stride % stride:
                raise UsageError(
                    f"{theirs.label} has one latent per {stride} actions, and {ours.label} one "
                    f"per {self.options.stride}; pass --stride {stride}, or encode every true step"
                )

    def _check_state_size(self, label: str, size: int) -> None:
        spec, names = self._task.spec, self.options.state_groups
        if names == ("observation",) and not spec.observed_groups:
            raise UsageError(
                f"{label} holds observations, and only the suite's own task can read "
                "states from those; it is not installed, or cannot"
            )
        wanted = spec.observation_size if names == ("observation",) else len(self._columns())
        hints: list[Suggestion] = []
        if size == spec.observation_size and spec.observed_groups:
            hints.append(("it holds the simulator's observations", {"state_groups": "observation"}))
        if size < spec.state_size:
            groups = ", ".join(f"{g.name} ({len(g.indices)})" for g in spec.state_groups)
            hints.append((f"it holds only some of the groups {groups}", {"state_groups": "A,B"}))
        if size != wanted:
            problem = f"{label} has states of size {size}; expected {wanted}"
            raise refusal(problem, hints, self._hint_path)

    def _columns(self) -> list[int]:
        """The columns of the true state that the predicted states give."""
        spec, names = self._task.spec, self.options.state_groups
        names = spec.observed_groups if names == ("observation",) else names
        return spec.columns(map(spec.group, names)) or list(range(spec.state_size))

    def _scored_steps(self, lengths: tuple[Length, Length], main_steps: int) -> range:
        """The stored steps that are scored, of a key with this shortest and longest clip.

        The options refer to the frames, or else the states, which have `main_steps` steps.
        """
        truth, (shortest, longest) = self._truth, lengths
        stride, every = self.options.stride, self.options.every
        dropped = self.options.drop_first or 0
        if shortest.steps != main_steps and shortest.steps * stride == truth.lengths[0]:
            dropped, every = 0, 1
        least, most = (dropped + n // stride * every for n in (truth.horizon, truth.lengths[1]))
        is_trimmed = truth.steps is not None and shortest.steps >= least
        if is_trimmed or (shortest.steps == least and longest.steps in (least, most)):
            return range(dropped + every - 1, least, every)
        steps, label = shortest if shortest.steps != least else longest
        true = " to ".join(map(str, sorted(set(truth.lengths))))
        problem = f"{label} has {steps} steps, and the truth has {true}"
        if least != truth.lengths[0]:
            problem += f"; with these options, {least} are expected"
        if label.lower().endswith(".gif"):
            problem += ". A GIF without durations loses its repeated frames"
        if shortest.steps == truth.horizon - 1 and truth.may_hold_its_start:
            problem += ". If the truth starts with the present, add ,drop_first=true to its path"
        hints = list(length_hints(shortest.steps, truth.horizon))
        if shortest.steps == truth.horizon and longest.steps > shortest.steps:
            hints.append(("only some clips go on for longer", {"steps": truth.horizon}))
        raise refusal(problem, hints, self._hint_path)

    def _check_size(self, camera: StoredCamera) -> None:
        label, size = camera.frames.label, camera.framing.inner_size(camera.frames.size)
        if not camera.framing.takes(camera.frames.size):
            problem = (
                f"{label} has frames of {size_words(size)} (height × width), "
                f"and the truth's are {size_words(camera.size)}"
            )
            raise refusal(problem, list(size_hints(size, camera.size)), self._hint_path)
        if camera.framing.fit == "crop" and (tile := tiling(size, camera.size)):
            self.notes.append(
                f"the crop keeps the first tile of {label}; if it shows the truth and a "
                f"prediction side by side, pass --tile {tile} instead"
            )

    def _check_finished(self) -> None:
        frames = {self._keys[name]: camera.frames for name, camera in self.cameras.items()}
        arrays = {key: each.array for key, each in frames.items() if isinstance(each, ArrayFrames)}
        arrays |= {key: array for key, array in self.arrays.items() if key != "terminated"}
        for key, array in arrays.items():
            may_be_blank = functools.partial(self._may_be_blank, key)
            if note := check_finished(array, self.rows, self._truth.ids, may_be_blank):
                self.notes.append(note)

    def _may_be_blank(self, key: str, context: int) -> bool:
        """Whether zeros would be right for this context, at its start or at some step."""
        truth, rows = self._truth, np.array([context])
        if key == "scores":
            returns = truth.numbers("returns", rows)
            if returns is None:
                return True
            return bool(np.allclose(returns, returns.mean() if returns.size > 1 else 0))
        if (futures := truth.numbers(key, rows) if key in self.arrays else None) is None:
            name = next(name for name, each in self._keys.items() if each == key)
            futures = truth.cameras[name].read(rows)
        steps = futures.reshape(-1, futures[0, 0, 0].size)
        if key == "states":
            start = truth.start_state(rows)
            steps = (steps if start is None else np.vstack([start, steps]))[:, self._columns()]
        return bool((np.abs(steps).max(axis=1) < 1e-8).any())
