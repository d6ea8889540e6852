"""The reader `motion`: paths of points by optical flow.

Axes: C contexts, K branches, S steps, G groups, N points per group.
"""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Reader, Setup, StateGroup, Trial, View
from wamprobe_core.plugin import PREDICTION, Outputs, Segmenting, blame, hold_last

if TYPE_CHECKING:
    from ._tracking import Tracker

_MOST_LOST = 0.5
"""A group is lost in a clip if it has lost more than this share of its points."""
_MOST_BROKEN = 0.25
"""A context is not read if its group is lost in more than this share of the predicted motion."""


@attrs.frozen(eq=False)
class Paths:
    """Points followed through some clips, in the frames' own pixels."""

    places: Array
    """[C,K,S,G,N,2]"""
    lost: Array
    """[C,K,S,G,N]"""
    grids: tuple[Array, ...]
    """For each camera, the displacements [C,K,M,2] of a grid of points over the whole frame.

    They compare across contexts, so they are followed only where contexts borrow actions.
    """

    @property
    def states(self) -> Array:
        """[C,K,S,D]"""
        return self.places.reshape(*self.places.shape[:3], -1)


class MotionReader(Reader):
    """Follows the effector and the object where the task segments them, else whatever moves."""

    name = "motion"
    unit = "px"
    title = "optical flow"
    family = "Motion in the frames"
    method = "Positions are those of points that optical flow follows from the initial frame."
    caveat = (
        "Flow sees motion in the image alone, so it misses motion towards the camera and things "
        "that enter the picture. Without segments, only points that the truth moves are followed."
    )
    version = 3
    metrics = ("action_dependence", "effect_direction", "effect_gain", "branch_identification")

    def skip(self, setup: Setup) -> str | None:
        return super().skip(setup) or lacks_opencv()

    def groups(self, setup: Setup) -> tuple[StateGroup, ...]:
        from ._frames import working_size
        from ._points import POINTS

        named = [
            (name, view)
            for view in setup.views
            for name in segments(setup) or [view.camera if len(setup.views) > 1 else "scene"]
        ]
        return tuple(
            StateGroup(
                name,
                range(2 * POINTS * number, 2 * POINTS * (number + 1)),
                self.unit,
                resolution=max(1.0, view.size[0] / working_size(view.size)[0]),
                axes=("image-x", "image-y"),
            )
            for number, (name, view) in enumerate(named)
        )

    def read(self, trial: Trial, outputs: Outputs) -> Array:
        if trial.has(PREDICTION) and outputs is trial.predicted:
            return trial.shared(predicted_paths).states
        return follow(trial, outputs.frames).states

    def read_truth(self, trial: Trial) -> Array:
        return trial.shared(true_paths).states

    def read_start(self, trial: Trial) -> Array:
        return starts(trial).reshape(len(trial.chunk), -1)

    def doubts_of_truth(self, trial: Trial) -> Array:
        """Texts [C,G]: why a group cannot be followed in the truth, or empty."""
        lost = trial.shared(true_paths).lost[:, :, -1].mean(axis=-1)
        unseen = ~found(trial)
        unfollowed = unseen | (_share_of_motion(trial, lost) > _MOST_LOST)
        things = self._things(trial.setup)
        reasons = [f"optical flow cannot follow {thing} in the true frames" for thing in things]
        if segments(trial.setup):
            absent = [f"the first frame hardly shows {thing}" for thing in things]
        else:
            unseen &= np.transpose([[not one.changes for one in row] for row in _trackers(trial)])
            absent = ["nothing truly moves"]
        return np.where(unseen, absent, np.where(unfollowed, reasons, ""))

    def doubts(self, trial: Trial) -> Mapping[str, Array]:
        of_truth = self.doubts_of_truth(trial)
        lost = _share_of_motion(trial, lost_in_prediction(trial)[:, :, -1]) > _MOST_BROKEN
        lost &= of_truth == ""
        things = self._things(trial.setup)
        reasons = [f"optical flow loses {thing} in the predicted frames" for thing in things]
        doubts = np.where(lost, reasons, of_truth)
        # The overall value ignores groups hidden in the truth, but not groups that the model loses.
        blamed = np.where(lost.any(axis=1), lost.argmax(axis=1), (of_truth != "").argmin(axis=1))
        names = [group.name for group in self.groups(trial.setup)]
        return dict(zip(names, doubts.T, strict=True)) | {"": doubts[range(len(doubts)), blamed]}

    def _things(self, setup: Setup) -> list[str]:
        return [f"the {name}" for name in segments(setup)] or ["what moves"] * len(setup.views)


MOTION = MotionReader()


def segments(setup: Setup) -> tuple[str, ...]:
    """The things that are followed apart. With several cameras, each camera is a group instead."""
    return setup.task.segments if len(setup.views) == 1 else ()


def found(trial: Trial) -> Array:
    """[C,G]: whether a group has points to follow."""
    return np.hstack([[tracker.found for tracker in row] for row in _trackers(trial)])


def starts(trial: Trial) -> Array:
    """The points [C,G,N,2] in the initial frames."""
    return np.hstack([[tracker.starts for tracker in row] for row in _trackers(trial)])


def true_paths(trial: Trial) -> Paths:
    """The paths in the true frames. Ask for them with `trial.shared`."""
    return follow(trial, trial.true_frames)


def predicted_paths(trial: Trial) -> Paths:
    """The paths in the predicted frames. Ask for them with `trial.shared`."""
    return follow(trial, trial.predicted.frames)


def distances_moved(trial: Trial) -> Array:
    """[C,K,S,G]: how far the points are from their starts in the truth, on average."""
    return distances(trial.shared(true_paths).places, starts(trial)[:, None, None])


def distances(places: Array, others: Array) -> Array:
    """The mean distances [...] between two arrays of points [...,N,2]."""
    return np.asarray(np.abs((places - others).view(complex)).mean(axis=(-2, -1)))


def lost_in_prediction(trial: Trial) -> Array:
    """[C,K,S,G]: where a group that can be followed in the truth is lost in the prediction."""
    kept = ~trial.shared(true_paths).lost
    lost = trial.shared(predicted_paths).lost & kept
    is_followed = kept.mean(axis=-1) >= _MOST_LOST
    return np.asarray(is_followed & (lost.sum(axis=-1) > _MOST_LOST * kept.sum(axis=-1)))


def _share_of_motion(trial: Trial, shares: Array) -> Array:
    """The means [C,G] of `shares[C,K,G]`, weighted by how far each branch truly moves."""
    ways = 1 + trial.shared(distances_moved)[:, :, -1]
    return np.asarray(np.average(shares, axis=1, weights=ways))


def follow(trial: Trial, frames: Mapping[str, Array]) -> Paths:
    """The trackers' points in any `frames[C,K,S,H,W,3]` per camera."""
    by_camera = []
    for view, row in zip(trial.setup.views, _trackers(trial), strict=True):
        tracks = [one.tracks(clips) for one, clips in zip(row, frames[view.camera], strict=True)]
        by_camera.append(map(np.array, zip(*tracks, strict=True)))
    places, lost, grids = zip(*by_camera, strict=True)
    return Paths(np.concatenate(places, axis=3), np.concatenate(lost, axis=3), grids)


def _trackers(trial: Trial) -> list[list["Tracker"]]:
    """For each camera, the tracker of each context. All models of a run share them."""
    settings = len(segments(trial.setup)), MOTION.sees_start(trial.setup), trial.scored
    return [trial.chunk.shared(_new_trackers, view, *settings) for view in trial.setup.views]


def _new_trackers(
    chunk: Chunk, view: View, groups: int, has_start: bool, scored: Array
) -> list["Tracker"]:
    from ._tracking import Tracker

    true = hold_last(chunk.truth.frames[view], scored)
    # Without an initial frame, the first true one gives both sides the same points.
    initial = chunk.history_frames(view)[:, -1] if has_start else true[:, 0, 0]
    masks = np.zeros((len(chunk), 0))
    if groups:
        with blame(f"task {chunk.task.spec.name!r}"):
            labels = chunk.task.using(Segmenting).segment(
                chunk.contexts, attrs.evolve(view, stride=1)
            )
            masks = labels[:, None] == np.arange(1, groups + 1)[:, None, None]
    grid = "borrowed" in chunk.task.spec.provides
    return [Tracker(initial[row], true[row], list(masks[row]), grid) for row in range(len(chunk))]


def lacks_opencv() -> str | None:
    try:
        importlib.import_module("cv2")
    except ImportError as error:
        return (
            f"OpenCV cannot be loaded ({error}); run: "
            "pip install --force-reinstall --no-deps 'opencv-python-headless<5'"
        )
    return None
