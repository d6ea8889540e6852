"""The reader `motion`: paths of points by optical flow.

Axes: C contexts, K branches, S steps, G groups, N points per group.
"""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Reader, Setup, StateGroup, Trial, View
from wamprobe_core.plugin import PREDICTION, Outputs, Segmenting, blame

if TYPE_CHECKING:
    from ._tracking import Tracker

_MOST_LOST = 0.5
"""A group that loses a larger share of its points by the last step is not read."""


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

    def lost_share(self, start: Array) -> Array:
        """[C,G] at the last step. A branch counts as far as its points go from `start[C,D]`."""
        ends = self.places[:, :, -1]
        ways = 1 + np.linalg.norm(ends - start.reshape(ends[:, :1].shape), axis=-1).mean(axis=-1)
        return np.asarray(np.average(self.lost[:, :, -1].mean(axis=-1), axis=1, weights=ways))


class Motion(Reader):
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
    metrics = ("action_dependence", "effect_direction", "effect_gain", "branch_identification")

    def skip(self, setup: Setup) -> str | None:
        return super().skip(setup) or lacks_opencv()

    def groups(self, setup: Setup) -> tuple[StateGroup, ...]:
        from ._frames import working_size
        from ._tracking import POINTS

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
        return np.array(
            [np.concatenate([s.in_frame(s.points).ravel() for s in row]) for row in scenes(trial)]
        )

    def doubts(self, trial: Trial) -> Mapping[str, Array]:
        unseen, start = ~found(trial), self.read_start(trial)
        unfollowed = trial.shared(true_paths).lost_share(start) > _MOST_LOST
        lost = (trial.shared(predicted_paths).lost_share(start) > _MOST_LOST) & ~unfollowed
        doubts = {}
        for number, group in enumerate(self.groups(trial.setup)):
            is_named = bool(segments(trial.setup))
            what = f"the {group.name}" if is_named else "what moves"
            doubts[group.name] = np.select(
                [unseen[:, number], unfollowed[:, number], lost[:, number]],
                [
                    f"the first frame hardly shows {what}" if is_named else "nothing truly moves",
                    f"optical flow cannot follow {what} in the true frames",
                    f"optical flow loses {what} in the predicted frames",
                ],
                "",
            )
        # What the truth hides is left out for all models alike. What a model loses is not.
        blamed = np.where(
            lost.any(axis=1), lost.argmax(axis=1), (unseen | unfollowed).argmin(axis=1)
        )
        return {**doubts, "": np.array(list(doubts.values()))[blamed, np.arange(len(blamed))]}


MOTION = Motion()


def segments(setup: Setup) -> tuple[str, ...]:
    """The things that are followed apart. With several cameras, each camera is a group instead."""
    return setup.task.segments if len(setup.views) == 1 else ()


def scenes(trial: Trial) -> list[tuple["Tracker", ...]]:
    """For each context, the scene of each camera. All models of a run share them."""
    setup = trial.setup
    by_view = (
        trial.chunk.shared(_scenes, view, len(segments(setup)), MOTION.sees_start(setup))
        for view in setup.views
    )
    return list(zip(*by_view, strict=True))


def found(trial: Trial) -> Array:
    """[C,G]: whether a group has points to follow."""
    return np.array([np.concatenate([scene.found for scene in row]) for row in scenes(trial)])


def true_paths(trial: Trial) -> Paths:
    """The paths in the true frames. Ask for them with `trial.shared`."""
    return follow(trial, trial.true_frames)


def predicted_paths(trial: Trial) -> Paths:
    """The paths in the predicted frames. Ask for them with `trial.shared`."""
    return follow(trial, trial.predicted.frames)


def follow(trial: Trial, frames: Mapping[str, Array]) -> Paths:
    """The scenes' points in any `frames[C,K,S,H,W,3]` per camera."""
    places, lost, grids = [], [], []
    for context, row in enumerate(scenes(trial)):
        own_places, own_lost, own_grids = [], [], []
        for scene, view in zip(row, trial.setup.views, strict=True):
            paths, missing, grid = scene.tracks(frames[view.camera][context])
            shape = *missing.shape[:2], len(scene.found), -1
            own_places.append(scene.in_frame(paths).reshape(*shape, 2))
            own_lost.append(missing.reshape(shape))
            own_grids.append(grid)
        places.append(np.concatenate(own_places, axis=2))
        lost.append(np.concatenate(own_lost, axis=2))
        grids.append(own_grids)
    return Paths(np.array(places), np.array(lost), tuple(map(np.array, zip(*grids, strict=True))))


def _scenes(chunk: Chunk, view: View, groups: int, has_start: bool) -> list["Tracker"]:
    from ._tracking import Tracker

    true = chunk.truth.frames[view]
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
