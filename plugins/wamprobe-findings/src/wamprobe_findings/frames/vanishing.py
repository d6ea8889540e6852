"""`object-vanishes`: something that the truth shows is no longer in the model's frames."""

import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Trial
from wamprobe_readers._motion import MOTION, predicted_paths, scenes, segments, true_paths

from .common import card
from .quantity import Quantity

_MANY = 0.25, 0.15
"""The share of a group's points that are gone, and the least that its interval may reach."""
_WORTH_A_SEARCH = 0.2
"""A clip is searched once it has lost this share of a group's points."""


def _measure(trial: Trial) -> dict[str, Array]:
    """By group, [C,2]: the points that are gone at the last step, and those in the true frames."""
    if MOTION.skip(trial.setup):
        return {}
    true, predicted = trial.shared(true_paths), trial.shared(predicted_paths)
    shown = ~true.lost[:, :, -1]
    lost = predicted.lost[:, :, -1] & shown
    counts = np.zeros((len(shown), shown.shape[2], 2))
    for row, cameras in enumerate(scenes(trial)):
        parts = [
            (scene, group, trial.predicted.frames[view.camera][row])
            for scene, view in zip(cameras, trial.setup.views, strict=True)
            for group in range(len(scene.found))
        ]
        for number, (scene, group, clips) in enumerate(parts):
            counts[row, number, 1] = shown[row, :, number].sum() * scene.found[group]
            for branch in np.flatnonzero(lost[row, :, number].mean(axis=1) >= _WORTH_A_SEARCH):
                missing = predicted.lost[row, branch, :, number] & lost[row, branch, number]
                places = predicted.places[row, branch, :, number]
                if scene.is_gone(clips[branch], group, missing, places):
                    counts[row, number, 0] += missing[-1].sum()
    return {group.name: counts[:, i] for i, group in enumerate(MOTION.groups(trial.setup))}


def _judge(case: Case) -> list[Finding]:
    shares = {
        name: Quantity.ratio(counts[:, 0], counts[:, 1], case.episodes)
        for name, counts in case.measured.items()
    }
    if not (gone := {name: share for name, share in shares.items() if share.above(*_MANY)}):
        return []
    name = max(gone, key=lambda name: gone[name].value)
    what = f"The {name}" if segments(case.setup) else "Something that the truth moves"
    camera = f" from {name!r}" if len(case.setup.views) > 1 else ""
    return [
        Finding(
            card(
                "object-vanishes",
                "Look at the last frames of the worst context in the report. A model that "
                "is unsure where a thing goes fades it out; so does a decoder that drops small "
                "things. Actions that are far too large fling a thing out of the picture, which "
                "`--metrics read` can show.",
                1,
            ),
            f"{what} vanishes from its frames{camera}: by the last step, {gone[name].value:.0%} of "
            "the points that the truth still shows are nowhere to be found, as optical flow shows.",
            {f"share of points gone/{name}": share.estimate() for name, share in gone.items()},
            "frames",
        )
    ]


DIAGNOSIS = Diagnosis(_judge, _measure, requires=("frames",), contexts=256)
