"""The one place where predictions are checked and copied. Metrics trust what leaves it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import attrs
import numpy as np

from wamprobe_core import Array, Prediction, PredictionError, Setup, UsageError
from wamprobe_core._api.adapter import OUTPUTS
from wamprobe_core.plugin import Query, is_out_of_gpu_memory

from .._base.arrays import to_numpy
from .._base.pixels import PIXEL_OVERSHOOT, frames_to_bytes

MAX_MAGNITUDE = 1e30
"""Past this, squared distances and their moments would overflow."""


@attrs.frozen
class Validator:
    """Checks the answer to some `rows` of a query."""

    setup: Setup
    query: Query
    rows: range

    @property
    def steps(self) -> int:
        return int(self.query.actions.shape[2]) // self.setup.capabilities.stride

    def check(self, prediction: Any, shown: Mapping[str, Array]) -> dict[str, Array]:
        """Private copies by output name, with one `frames.<camera>` per camera.

        `shown` has the frames [N,history,H,W,3] that the model was given, if any.
        """
        prediction = as_arrays(prediction, self._fail)
        model, task, steps = self.setup.capabilities, self.setup.task, self.steps
        for name in OUTPUTS:
            given = getattr(prediction, name) is not None
            if given and name not in model.outputs:
                self._fail(f"returned {name}, which it does not declare; set {name}=True")
            if not given and name in model.outputs:
                self._fail(f"declares {name} but returned none")
        axes: dict[str, dict[str, int | None]] = {
            "states": {"steps": steps, "state size": predicted_state_size(self.setup)},
            "scores": {},
            "terminated": {"steps": steps},
            "rewards": {"steps": steps},
            "actions": {"chunk length": None, "action size": task.action_size},
        }
        arrays = {
            name: self.floats(name, getattr(prediction, name), axes[name])
            for name in model.outputs
            if name in axes
        }
        if model.frames:
            arrays.update(self._all_frames(prediction.frames, shown))
        if model.latents:
            arrays["latents"] = self.latents("latents", prediction.latents)
        if model.actions and (unusable := unusable_steps(arrays["actions"])).any():
            row, step = np.argwhere(unusable)[0]
            place = f"{self._place(self.rows[row])}, step {step}"
            self._fail("returned actions that are not finite", place)
        return self._without_divergence(arrays)

    def check_members(self, prediction: Any, shown: Mapping[str, Array]) -> dict[str, Array]:
        """As `check`, for an ensemble, whose outputs are [N,members,...]."""
        members = self.setup.capabilities.members

        def member(index: int, _: str, array: Array) -> Array:
            if array.shape[1:2] != (members,):
                self._fail(f"returned the shape {list(array.shape)}; expected [N,{members},...]")
            return array[:, index]

        given = as_arrays(prediction, self._fail)
        each = [self.check(map_outputs(partial(member, i), given), shown) for i in range(members)]
        return {name: np.stack([arrays[name] for arrays in each], axis=1) for name in each[0]}

    def _without_divergence(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """Adds `diverged[N,T]`, and sets every output to 0 there."""
        diverged = arrays.pop("diverged", np.zeros((len(self.rows), self.steps), bool))
        stepped = [name for name in arrays if name not in ("actions", "scores")]
        for name in stepped:
            diverged |= unusable_steps(arrays[name])
        if "scores" in arrays:
            diverged[:, -1:] |= unusable_steps(arrays["scores"][:, None])
        if diverged.any():
            diverged = np.logical_or.accumulate(diverged, axis=1)
            for name in stepped:
                arrays[name] = zeroed(arrays[name], diverged)
        return arrays | {"diverged": diverged}

    def latents(self, what: str, value: Any) -> Array:
        """[N,T,...] in at least float32."""
        array = as_numbers(self._fail, what, value)
        trailing = {f"latent axis {axis}": None for axis in range(max(1, array.ndim - 2))}
        self._check_shape(what, array, {"steps": self.steps, **trailing})
        return array.astype(np.promote_types(array.dtype, np.float32))

    def floats(self, what: str, value: Any, axes: Mapping[str, int | None]) -> Array:
        """[N,...] in float64, with these further `axes`. None stands for any size."""
        array = as_numbers(self._fail, what, value)
        self._check_shape(what, array, axes)
        return array.astype(np.float64)

    def _all_frames(self, frames: Any, shown: Mapping[str, Array]) -> dict[str, Array]:
        cameras = [view.camera for view in self.setup.views]
        if not isinstance(frames, Mapping) and len(cameras) == 1:
            frames = {cameras[0]: frames}
        if not isinstance(frames, Mapping) or set(frames) != set(cameras):
            self._fail(f"must return frames as a mapping with exactly the cameras {cameras}")
        checked = {"diverged": np.zeros((len(self.rows), self.steps), bool)}
        for view in self.setup.views:
            array = frames[view.camera]
            clips, unusable = self._frames(array, *view.size)
            checked[f"frames.{view.camera}"] = clips
            checked["diverged"] |= unusable
            if array.shape[1:3] == (3, 3) and view.camera in shown:
                self._check_steps_come_first(clips, shown[view.camera])
        return checked

    def _check_steps_come_first(self, clips: Array, shown: Array) -> None:
        """Three steps look like three channels, but a scene keeps its mean colour over time."""
        means, colour = clips.mean(axis=(2, 3)), shown[:, -1:].mean(axis=(2, 3))
        as_read, swapped = (np.abs(each - colour).mean() for each in (means, means.swapaxes(1, 2)))
        if as_read > 2 * swapped + 0.5:
            self._fail(
                "returned frames that seem to have their channels before their three steps; "
                "return [N,T,H,W,3]"
            )

    def _frames(self, array: Array, height: int, width: int) -> tuple[Array, Array]:
        """Frames of uint8, and the steps [N,T] that were not finite."""
        if array.shape[2:] == (3, height, width) != (height, width, 3):
            array = np.moveaxis(array, 2, -1)
        axes = {"steps": self.steps, "height": height, "width": width, "RGB": 3}
        self._check_shape("frames", array, axes)
        unusable = unusable_steps(array)
        if array.dtype == np.uint8:
            # A user's model may write over its answer. Stored and true frames stay as they are.
            needs_no_copy = self.setup.placement is None and array[0, 0].flags.c_contiguous
            return array if needs_no_copy else np.array(array, order="C"), unusable
        declared = self.setup.capabilities.pixel_range
        if declared is None and array.dtype.kind not in "iu":
            self._fail(
                f"returned {array.dtype} frames; return uint8, or declare their range, "
                "as in pixel_range=(0, 1)"
            )
        low, high = declared or (0, 255)
        if unusable.any():
            array = np.where(unusable[:, :, None, None, None], low, array)
        slack = PIXEL_OVERSHOOT * (high - low)
        if array.min() < low - slack or array.max() > high + slack:
            self._fail(
                f"returned frames from {array.min():.3g} to {array.max():.3g}; expected its "
                f"pixel_range, {low:g} to {high:g}. Declare the right range, or clamp the frames"
            )
        return frames_to_bytes(array, (low, high)), unusable

    def _check_shape(self, what: str, array: Array, axes: Mapping[str, int | None]) -> None:
        expected = {"rows": len(self.rows), **axes}
        fits = array.ndim == len(expected) and all(
            size > 0 and wanted in (None, size)
            for size, wanted in zip(array.shape, expected.values(), strict=True)
        )
        if fits:
            return
        wanted = ", ".join(f"{name}: {size or 'any'}" for name, size in expected.items())
        hint = ""
        if (steps := axes.get("steps")) and array.shape[1:2] == (steps + 1,):
            hint = ". Step 0 is after the first action, so leave the present out"
        self._fail(f"returned {what} of shape {list(array.shape)}; expected [{wanted}]{hint}")

    def _place(self, row: int) -> str:
        context, branch = divmod(row, self.query.names.shape[1])
        name = str(self.query.names[context, branch])
        return f"context {self.query.chunk.ids[context]}, branch {branch} ({name})"

    def _fail(self, problem: str, place: str | None = None) -> NoReturn:
        place = place or f"the batch that starts at {self._place(self.rows[0])}"
        raise PredictionError(f"model {self.setup.capabilities.model_id!r}, {place}: it {problem}")


def map_outputs(change: Callable[[str, Any], Any], prediction: Prediction) -> Prediction:
    """The prediction with `change(name, value)` in place of each output, camera by camera."""
    outputs = {}
    for name in OUTPUTS:
        if isinstance(value := getattr(prediction, name), Mapping) and name == "frames":
            outputs[name] = {str(camera): change(name, clip) for camera, clip in value.items()}
        elif value is not None:
            outputs[name] = change(name, value)
    return attrs.evolve(prediction, **outputs)  # type: ignore[arg-type]


def as_arrays(prediction: Any, fail: Callable[[str], NoReturn]) -> Prediction:
    """A model's answer with an array of real numbers for each output. `fail` gets what is wrong."""
    if not isinstance(prediction, Prediction):
        fail(f"returned {type(prediction).__name__}; expected a wamprobe.Prediction")
    return map_outputs(partial(as_numbers, fail), prediction)


def as_numbers(fail: Callable[[str], NoReturn], what: str, value: Any) -> Array:
    """An array of real numbers from what a model returned."""
    try:
        array = to_numpy(value)
    except (TypeError, ValueError) as error:
        # A device reports its errors only now, as the values are fetched.
        if is_out_of_gpu_memory(error):
            raise
        fail(f"returned {what} that do not form an array; are the rows equally long? ({error})")
    if array.dtype.kind not in "fiub":
        fail(f"returned {what} of type {array.dtype}; expected real numbers")
    return array


def unusable_steps(array: Array) -> Array:
    """The steps [N,T] of `array[N,T,...]` with a value that is not finite, or is too large."""
    if array.dtype.kind != "f" or max(-float(array.min()), float(array.max())) <= MAX_MAGNITUDE:
        return np.zeros(array.shape[:2], bool)
    usable = np.abs(array.astype(np.float64)) <= MAX_MAGNITUDE
    return np.asarray(~usable.reshape(*array.shape[:2], -1).all(axis=2))


def zeroed(array: Array, steps: Array) -> Array:
    """A copy of `array[N,T,...]` with 0 at `steps[N,T]`."""
    array = array.copy()
    array[steps] = 0
    return array


def predicted_state_size(setup: Setup) -> int:
    """The number of state columns that a model declares."""
    declared = setup.capabilities.state_groups
    if declared == "observation":
        return setup.task.observation_size
    return sum(len(group.indices) for group in setup.groups) if declared else setup.task.state_size


def check_fit(setup: Setup) -> None:
    """Refuse a model that asks for what the task cannot give."""
    model, task = setup.capabilities, setup.task
    problem = None
    if unknown := [camera for camera in model.cameras if camera not in task.cameras]:
        problem = f"has no camera {unknown[0]!r}; it has: {', '.join(task.cameras) or 'none'}"
    elif model.frames and not task.cameras:
        problem = "has no cameras, and the model predicts frames"
    elif setup.encodes_frames and model.outputs == ("latents",) and not task.cameras:
        problem = "has no cameras, and the model encodes frames"
    elif model.states and not task.state_groups:
        problem = "has no states, and the model predicts them"
    elif model.states and model.state_groups == "observation" and not task.observed_groups:
        problem = "cannot read states from observations"
    elif model.wants_goal_frames and "goal_frames" not in task.provides:
        problem = "cannot draw the goal frames that the model wants"
    elif task.horizon % model.stride:
        problem = f"has a horizon of {task.horizon}, no multiple of the stride {model.stride}"
    elif (steps := model.history_steps) > task.max_history:
        problem = f"keeps a history of {task.max_history}, and the model's spans {steps} steps"
    if problem:
        raise UsageError(f"model {model.model_id!r} does not fit: task {task.name!r} {problem}")
    setup.groups  # noqa: B018 (raises for an unknown group)
