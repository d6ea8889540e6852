"""The worst and a typical context of each model, and the one picture for its verdict."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from wamprobe.plugin import ExampleEntry, ModelSummary
from wamprobe_core import Array, StateGroup, TaskSpec

from . import _figures
from ._content import Content
from ._filmstrips import Film, Overlay, difference, make_film

MAX_MODELS = 12
FRAME_BYTES = 3_000_000
"""The budget for all frames on the page, which also carries 5 MB of plotly.js."""
_PICTURED_BRANCHES = 2
_DRAWN_POINTS = 8
_PICTURE_SIDE = 320
_REPLAY_LABELS = ("simulator plans", "model plans")

Arrays = Mapping[str, Array]


@attrs.frozen
class Example:
    kind: str
    entry: ExampleEntry
    legend: str
    """What the solid and the dotted paths are."""
    figures: list[_figures.Figure]
    films: list[Film]
    branches: list[tuple[str, float | None, float | None]]
    """Each branch's name, true return and score from the model."""


@attrs.frozen
class Picture:
    """What stands beside a model's verdict: a film or a figure."""

    caption: str
    film: Film | None = None
    figure: _figures.Figure | None = None


@attrs.frozen
class Gallery:
    """The pictures of a run's first models, within one budget of bytes."""

    content: Content

    @property
    def _models(self) -> dict[str, ModelSummary]:
        return dict(list(self.content.own_models.items())[:MAX_MODELS])

    @property
    def _budget(self) -> int:
        """Bytes per film."""
        files = [entry.file for model in self._models.values() for entry in model.examples.values()]
        keys = (key for file in files for key in self.content.record.examples[file])
        films = sum(key.startswith(("predicted_frames.", "replay_frames.")) for key in keys)
        return FRAME_BYTES // max(1, films + len(self._models))

    def examples(self) -> dict[str, list[Example]]:
        return {
            id_: [self._example(kind, entry, model) for kind, entry in model.examples.items()]
            for id_, model in self._models.items()
            if model.examples
        }

    def pictures(self) -> dict[str, Picture]:
        """Each model's picture. It shows a typical context, as the worst would overstate faults."""
        found = {id_: self._picture(model) for id_, model in self._models.items()}
        return {id_: picture for id_, picture in found.items() if picture}

    def _picture(self, model: ModelSummary) -> Picture | None:
        cards = self.content.summary.cards
        for name, card in cards.items():
            if card.against and (figure := _figures.scatter(model.metrics, name, card.against)):
                return Picture(
                    "Each with its 95% intervals; on the line, both agree.", None, figure
                )
        if not (entry := model.examples.get("typical")):
            return None
        arrays, task = self.content.record.examples[entry.file], self.content.summary.task
        films = _films(arrays, self._budget, brief=True)
        if films and films[0].strips:
            has_paths = any(strip.overlays for strip in films[0].strips)
            lines = " Green lines are the true motion, and pink ones the predicted." * has_paths
            return Picture(f"A typical context.{lines}", films[0])
        figures = _paths(arrays, model, task)
        return (
            Picture(f"A typical context. {_legend(arrays)}", None, figures[0]) if figures else None
        )

    def _example(self, kind: str, entry: ExampleEntry, model: ModelSummary) -> Example:
        arrays = self.content.record.examples[entry.file]
        branches = []
        if "returns" in arrays and not _is_replay(arrays):
            names = _names(arrays)
            scores = arrays["scores"].tolist() if "scores" in arrays else [None] * len(names)
            branches = list(zip(names, arrays["returns"].tolist(), scores, strict=True))[:16]
        figures = _paths(arrays, model, self.content.summary.task)
        return Example(
            kind, entry, _legend(arrays), figures, _films(arrays, self._budget), branches
        )


def _is_replay(arrays: Arrays) -> bool:
    return "replay_states" in arrays


def _states_key(arrays: Arrays) -> str:
    return "predicted_states" if "predicted_states" in arrays else "read_states"


def _replay_labels(arrays: Arrays) -> Sequence[str]:
    return list(map(str, arrays.get("replay_labels", _REPLAY_LABELS)))


def _legend(arrays: Arrays) -> str:
    if _is_replay(arrays) and "reference_states" not in arrays:
        return "The path of its episode."
    own = "predicted" if "predicted_states" in arrays else "read from its prediction"
    solid, dotted = _replay_labels(arrays) if _is_replay(arrays) else ("true", own)
    return f"Solid, with a filled end: {solid}. Dotted, with an open end: {dotted}."


def _names(arrays: Arrays) -> list[str]:
    names = list(map(str, arrays["action_names"]))
    return [f"{branch}: {name}" for branch, name in enumerate(names)] if names[1:] else names


def _paths(arrays: Arrays, model: ModelSummary, task: TaskSpec) -> list[_figures.Figure]:
    """A figure for each of a few position groups, with the one that ends farthest off first."""
    groups: Sequence[StateGroup] = task.position_groups
    if _is_replay(arrays):
        dotted, names = arrays["replay_states"][None], [""]
        solid = arrays.get("reference_states", dotted[0])[None]
    elif (key := _states_key(arrays)) in arrays and "true_states" in arrays:
        stride, names = model.layout.stride, _names(arrays)
        solid, dotted = arrays["true_states"][:, stride - 1 :: stride], arrays[key]
        if "initial_state" in arrays:
            start = np.broadcast_to(arrays["initial_state"], solid[:, :1].shape)
            solid, dotted = (np.concatenate([start, path], axis=1) for path in (solid, dotted))
        if key == "predicted_states":
            groups = [group for group in groups if group.name in model.layout.position_groups]
    else:
        return []
    misses = np.square(solid[:, -1] - dotted[:, -1])
    groups = [group for group in groups if np.isfinite(misses[:, group.indices]).all()]
    ordered = sorted(groups, key=lambda group: -misses[:, group.indices].sum() / group.points)
    return [_figures.paths(group, solid, dotted, names, task.screen) for group in ordered[:4]]


def _films(arrays: Arrays, budget: int, brief: bool = False) -> list[Film]:
    """A film per camera. A `brief` one has the main camera's branches that change most."""
    films = []
    for camera, frames in _by_camera(arrays, "replay_frames").items():
        pair = zip(
            _replay_labels(arrays), (arrays.get(f"reference_frames.{camera}"), frames), strict=True
        )
        clips = {label: clip[None] for label, clip in pair if clip is not None}
        films.append(make_film(camera, clips, [""], arrays["replay_frame_steps"], budget))
    cameras = list(_by_camera(arrays, "predicted_frames").items())
    for camera, predicted in cameras[:1] if brief else cameras:
        true, steps = arrays[f"true_frames.{camera}"], arrays["frame_steps"]
        shown = np.arange(len(true))
        clips = {"true": true, "predicted": predicted}
        if brief:
            change = difference(true[:, 0], true[:, -1]).sum(axis=(1, 2, 3), dtype=np.int64)
            shown = np.sort(np.argsort(-change, kind="stable")[:_PICTURED_BRANCHES])
            clips = {column: clip[shown] for column, clip in clips.items()}
        else:
            clips["difference"] = difference(true, predicted)
        names = [_names(arrays)[branch] for branch in shown]
        overlays = [_overlays(arrays, camera, int(branch)) for branch in shown]
        side = {"max_side": _PICTURE_SIDE} if brief else {}
        films.append(make_film(camera, clips, names, steps, budget, overlays, **side))
    return films


def _overlays(arrays: Arrays, camera: str, branch: int) -> list[Overlay]:
    """The true motion over both clips, and the predicted motion over its own."""
    if f"true_paths.{camera}" not in arrays:
        return []
    true, predicted = (arrays[f"{kind}_paths.{camera}"][branch] for kind in ("true", "predicted"))
    few = slice(None, None, -(-true.shape[1] // _DRAWN_POINTS) or 1)
    true, predicted = true[:, few], predicted[:, few]
    drawn = (0, "true", true), (1, "true faint", true), (1, "predicted", predicted)
    return [Overlay.of(*each) for each in drawn]


def _by_camera(arrays: Arrays, name: str) -> dict[str, Array]:
    prefix = f"{name}."
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
