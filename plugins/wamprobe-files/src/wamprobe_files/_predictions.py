"""A set of predictions, checked against the truth before any work is done."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from wamprobe_core import Array, Prediction, UsageError

from ._arrays import StoredArray
from ._frames import Camera, channels_last
from ._images import size_words
from ._keys import LABEL_KEYS
from ._mismatch import Suggestion, length_hints, refusal, size_hints, tiling
from ._options import ReadOptions
from ._pairing import branch_order
from ._pixels import with_pixel_range
from ._sets import FileSet
from ._stored_task import StoredTask
from ._unfinished import check_finished


class Predictions:
    """Predictions for the first `contexts` of a task.

    `arrays` and `cameras` hold what the truth can judge. If the model is one `of_several`, an
    error writes the options that it suggests after the model's path.
    """

    def __init__(
        self,
        files: FileSet,
        options: ReadOptions,
        task: StoredTask,
        contexts: int,
        of_several: bool,
    ) -> None:
        self.files, self.options, self._notes = files, options, [*files.notes]
        self._spec, self._hint_path = task.spec, options.path if of_several else None
        self._truth = truth = task.truth
        if not (results := [array for key, array in files.arrays.items() if key not in LABEL_KEYS]):
            raise files.lacks("predictions: no states, frames, latents or scores")
        if truth.horizon % options.stride:
            raise UsageError(
                f"the stride {options.stride} of {files.path} does not divide the "
                f"{truth.horizon} steps of the truth; score fewer with --steps"
            )
        self.by_position = files.ids is None and not all(array.ids for array in results)
        judged = [*filter(truth.arrays.get, ("states", "latents")), "terminated", "scores"]
        self.arrays = {key: files.arrays[key] for key in judged if key in files.arrays}
        self._keys = files.by_camera("frames", list(truth.cameras))
        keys = [*self._keys.values(), *self.arrays]
        self._rows = {key: files.checked_rows(key, truth.ids, contexts) for key in keys}
        self._check_states()
        self._check_latents()
        frames = {
            key: channels_last(files.arrays[key], options.layout, self._notes)
            for key in self._keys.values()
        }
        stepped = frames | {key: array for key, array in self.arrays.items() if key != "scores"}
        main_steps = next((array.shape[2] for array in stepped.values()), 0)
        self._steps = {key: self._scored_steps(each, main_steps) for key, each in stepped.items()}
        self.order = branch_order(files, contexts, truth)
        cameras, true = {}, {}
        for name, key in self._keys.items():
            true[name] = truth.cameras[name].every(options.stride)
            rows, steps = self._rows[key], self._steps[key]
            cameras[name] = Camera(frames[key], rows, steps, options, true[name].size)
            self._check_size(cameras[name])
        self.cameras, self.pixel_range = with_pixel_range(cameras, options.id, self._notes, true)
        for key in keys:
            if key != "terminated" and not files.arrays[key].is_decoded:
                excused = functools.partial(self._may_be_blank, key)
                self._notes += check_finished(
                    files.arrays[key], self._rows[key], truth.ids, excused
                )
        self.is_lossy = bool(frames) and (files.is_lossy or truth.files.is_lossy)
        self.answers_borrowed = files.branches == truth.asked

    def notes(self) -> Iterator[str]:
        """What the user should know about how the model's files were read."""
        name = self.options.id
        yield from self._notes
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

    def read(self, contexts: Array, branches: Array, with_frames: bool) -> Prediction:
        """The outputs [C,K,...] for these contexts and true `branches[K]`."""
        moved = branches if self.order is None else self.order[contexts][:, branches]
        stored = {key: branches if key in self.files.by_name else moved for key in self._rows}
        outputs: dict[str, Any] = {}
        for key, array in self.arrays.items():
            values = array.take(self._rows[key][contexts])
            values = values[np.arange(len(values))[:, None], stored[key]]
            outputs[key] = values if key == "scores" else values[:, :, self._steps[key]]
        frames = ((n, self.cameras[n].read(contexts, stored[key])) for n, key in self._keys.items())
        return Prediction(**outputs, frames=dict(frames) if with_frames else None)

    def _check_latents(self) -> None:
        if not (ours := self.arrays.get("latents")):
            return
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

    def _check_states(self) -> None:
        if not (states := self.arrays.get("states")):
            return
        spec, size = self._spec, states.shape[3]
        are_observations = self.options.state_groups == ("observation",)
        if are_observations and not spec.observed_groups:
            raise UsageError(
                f"{states.label} holds observations, and only the suite's own task can read "
                "states from those; it is not installed, or cannot"
            )
        wanted = spec.observation_size if are_observations else len(self._columns())
        hints: list[Suggestion] = []
        if size == spec.observation_size and spec.observed_groups:
            hints.append(("it holds the simulator's observations", {"state_groups": "observation"}))
        if size < spec.state_size:
            groups = ", ".join(f"{g.name} ({len(g.indices)})" for g in spec.state_groups)
            hints.append((f"it holds only some of the groups {groups}", {"state_groups": "A,B"}))
        if size != wanted:
            problem = f"{states.label} has states of size {size}; expected {wanted}"
            raise refusal(problem, hints, self._hint_path)

    def _columns(self) -> list[int]:
        """The columns of the true state that the predicted states give."""
        spec, names = self._spec, self.options.state_groups
        names = spec.observed_groups if names == ("observation",) else names
        return spec.columns(map(spec.group, names)) or list(range(spec.state_size))

    def _scored_steps(self, array: StoredArray, main_steps: int) -> range:
        """The stored steps of the array that are scored.

        The options refer to the frames, or else the states, which have `main_steps` steps.
        """
        truth, (shortest, longest) = self._truth, array.lengths()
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

    def _check_size(self, camera: Camera) -> None:
        label, size = camera.frames.label, camera.inner_size
        if not camera.fits:
            problem = (
                f"{label} has frames of {size_words(size)} (height × width), "
                f"and the truth's are {size_words(camera.size)}"
            )
            raise refusal(problem, list(size_hints(size, camera.size)), self._hint_path)
        if self.options.fit == "crop" and (tile := tiling(size, camera.size)):
            self._notes.append(
                f"the crop keeps the first tile of {label}; if it shows the truth and a "
                f"prediction side by side, pass --tile {tile} instead"
            )

    def _may_be_blank(self, key: str, context: int) -> bool:
        """Whether zeros would be right for this context, at its start or at some step."""
        truth, rows = self._truth, np.array([context])
        if key == "scores":
            returns = truth.numbers("returns", rows)
            return returns is None or np.allclose(returns, returns.mean() * (returns.size > 1))
        if (futures := truth.numbers(key, rows) if key in self.arrays else None) is None:
            name = next(name for name, each in self._keys.items() if each == key)
            futures = truth.cameras[name].read(rows)
        steps = futures.reshape(-1, futures[0, 0, 0].size)
        if key == "states":
            start = truth.start_state(rows)
            steps = (steps if start is None else np.vstack([start, steps]))[:, self._columns()]
        return bool((np.abs(steps).max(axis=1) < 1e-8).any())
