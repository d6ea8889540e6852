"""The worst and a typical context of each model, ready to show."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from wamprobe import Array, TaskSpec

from . import _figures
from ._content import Content
from ._filmstrips import Film, difference, make_film

MAX_MODELS = 12
FRAME_BYTES = 3_000_000
"""For all frames on the page, which also carries 5 MB of plotly.js."""


@attrs.frozen
class Example:
    kind: str
    context_id: str
    metric: str
    value: float | None
    is_replay: bool
    figures: list[_figures.Figure]
    films: list[Film]
    branches: list[tuple[str, float | None, float | None]]
    """Name, true return and the model's score."""


def examples_by_model(content: Content) -> dict[str, list[Example]]:
    task = TaskSpec.from_dict(content.summary["task"])
    stored = content.record.examples
    models = dict(list(content.own_models.items())[:MAX_MODELS])
    files = [entry["file"] for model in models.values() for entry in model["examples"].values()]
    films = sum(
        key.startswith(("predicted_frames.", "replay_frames.")) for f in files for key in stored[f]
    )
    budget = FRAME_BYTES // max(1, films)
    return {
        id_: [
            _example(kind, entry, stored[entry["file"]], model, task, budget)
            for kind, entry in model["examples"].items()
        ]
        for id_, model in models.items()
        if model["examples"]
    }


def _example(
    kind: str,
    entry: Mapping[str, Any],
    arrays: Mapping[str, Array],
    model: Mapping[str, Any],
    task: TaskSpec,
    budget: int,
) -> Example:
    about = (kind, entry["context_id"], entry["metric"], entry["value"])
    if "replay_states" in arrays:
        return Example(*about, True, *_replay(arrays, task, budget), branches=[])
    names = [f"{branch}: {name}" for branch, name in enumerate(arrays["action_names"])]
    plots = []
    if "predicted_states" in arrays and "true_states" in arrays:
        stride = model["layout"]["stride"]
        both = [arrays["true_states"][:, stride - 1 :: stride], arrays["predicted_states"]]
        if "initial_state" in arrays:
            start = np.broadcast_to(arrays["initial_state"], both[0][:, :1].shape)
            both = [np.concatenate([start, path], axis=1) for path in both]
        groups = [g for g in task.position_groups if g.name in model["layout"]["position_groups"]]
        plots = [_figures.paths(group, both[0], both[1], names) for group in groups[:4]]
    films = []
    for camera, predicted in _by_camera(arrays, "predicted_frames").items():
        true = arrays[f"true_frames.{camera}"]
        clips = {"true": true, "predicted": predicted, "difference": difference(true, predicted)}
        films.append(make_film(camera, clips, names, arrays["frame_steps"], budget))
    columns = (
        arrays[k].tolist() if k in arrays else [None] * len(names) for k in ("returns", "scores")
    )
    branches = list(zip(names, *columns, strict=True))[:16] if "returns" in arrays else []
    return Example(*about, False, plots, films, branches)


def _replay(
    arrays: Mapping[str, Array], task: TaskSpec, budget: int
) -> tuple[list[_figures.Figure], list[Film]]:
    reference, replay = arrays["reference_states"][None], arrays["replay_states"][None]
    plots = [_figures.paths(group, reference, replay, [""]) for group in task.position_groups[:4]]
    films = []
    for camera, frames in _by_camera(arrays, "replay_frames").items():
        clips = {
            "simulator plans": arrays[f"reference_frames.{camera}"][None],
            "model plans": frames[None],
        }
        films.append(make_film(camera, clips, [""], arrays["replay_frame_steps"], budget))
    return plots, films


def _by_camera(arrays: Mapping[str, Array], name: str) -> dict[str, Array]:
    prefix = f"{name}."
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
