"""The clips and plots of the kept contexts, and the one that stands beside a model's verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from wamprobe import RunRecord
from wamprobe_core import Array

from . import _plots
from ._examples import StoredExample
from ._sprites import Sprites
from ._svg import Line, Plot, overlay

_Frames = dict[str, Array]
_MAX_BRANCHES = 32
_MAX_SAMPLES = 32
_VARIANTS = ("corrected", "borrowed")
_FIRST_SCREEN_SHARE = 8
_HARD_TO_SEE = 0.1
"""A typical context with less of the worst one's squared error would not show the fault."""


class Clip(NamedTuple):
    """Panes that play side by side. `sprite` names the image of their frames."""

    camera: str
    sprite: str
    panes: dict[str, Markup]
    """The SVG that lies over each, by its label."""
    aspect: str


class Picture(NamedTuple):
    """What is shown of one branch of an example."""

    branch: str
    clips: Sequence[Clip]
    plots: Sequence[Plot]
    example: StoredExample | None


class Gallery:
    """The pictures of one model."""

    def __init__(self, record: RunRecord, model_id: str, sprites: Sprites) -> None:
        self._cards, self._model = record.typed.cards, record.typed.models[model_id]
        kinds, self._sprites = self._model.examples, sprites
        self._examples = {kind: StoredExample(record, model_id, kind) for kind in kinds}
        metrics = (found.metric or "" for found in self._model.verdict.values())
        causes = " ".join(found.text for found in self._model.findings if found.kind == "cause")
        self._named = {key.partition("/")[2] for key in metrics}
        """The groups that a cause names, or without one, that the verdict rests on."""
        if causes:
            groups = record.typed.task.state_groups
            self._named = {group.name for group in groups if repr(group.name) in causes}

    def lead(self) -> Picture | None:
        """The picture for the verdict. It is of a typical context, as the worst overstates."""
        for name, card in self._cards.items():
            if card.against and (plot := _plots.scatter(self._model.metrics, name, card.against)):
                return Picture("", [], [plot], None)
        if not self._examples:
            return None
        answers = {question: found.answer for question, found in self._model.verdict.items()}
        has_fault = {"partly", "no"} & set(answers.values())
        example, worst = self._examples["typical"], self._examples["worst"]
        is_faint = example.errors.max() < _HARD_TO_SEE * worst.errors.max()
        if has_fault and is_faint and "corrected.actions" not in example.arrays:
            example = worst
        if not example.error_in(self._named):
            others = self._examples.values()
            example = max(example, *others, key=lambda each: each.error_in(self._named))
        kinds = _VARIANTS[:1] if answers.get("follows_action") in ("yes", "unsure") else _VARIANTS
        picture = self._picture(example, example.worst_branch, kinds, is_lead=True)
        return picture if picture.clips or picture.plots else None

    def worst(self) -> list[Picture]:
        """The branch that is farthest off, in each of the worst contexts."""
        examples = (each for kind, each in self._examples.items() if kind.startswith("worst"))
        return [self._picture(each, each.worst_branch, _VARIANTS) for each in examples]

    def branches(self, kind: str) -> list[Picture]:
        example = self._examples[kind]
        count = min(_MAX_BRANCHES, len(example.branch_names))
        return [self._picture(example, branch, _VARIANTS) for branch in range(count)]

    def _picture(
        self, example: StoredExample, branch: int, kinds: Sequence[str], is_lead: bool = False
    ) -> Picture:
        arrays, (label, variant) = example.arrays, example.variant(branch, kinds)
        cameras = [camera for camera in example.cameras if example.frames(camera, branch)]
        clips, plots = [], []
        for camera in cameras[: 1 if variant else 2] if is_lead else cameras:
            frames = example.frames(camera, branch)
            if f"frames.{camera}" in variant:
                frames[f"predicted with {label}"] = variant[f"frames.{camera}"]
            clips.append(self._clip(example, camera, branch, frames, is_lead))
        if example.states and not (is_lead and clips and "predicted_states" not in arrays):
            lines, steps = _state_lines(example, branch, label, variant.get("states"))
            named = [name for name in self._named if is_lead and example.error_in([name])]
            groups = _plots.worst_groups(example.task.state_groups, lines, named)
            goal = arrays.get("goal") if example.is_episode else None
            shown = groups[: 1 if is_lead or len(example.branch_names) > 1 else 3]
            plots = [_plots.paths(group, lines, steps, example.task, goal) for group in shown]
            # A path in the plane does not show time, so a delay could not be seen in it alone.
            if is_lead and not clips:
                plots += [_plots.by_step(g, lines, steps) for g in shown if _plots.is_planar(g)]
        if variant:
            plots.append(_plots.actions(arrays["actions"][branch], variant["actions"], label))
        return Picture(example.branch_names[branch], clips, plots, example)

    def _clip(
        self, example: StoredExample, camera: str, branch: int, frames: _Frames, is_lead: bool
    ) -> Clip:
        arrays, share = example.arrays, _FIRST_SCREEN_SHARE if is_lead else 1
        if (goal := arrays.get(f"goal_frame.{camera}")) is not None:
            frames["goal"] = np.broadcast_to(goal, (len(example.frame_steps), *goal.shape))
        panes, clips = dict.fromkeys(frames, Markup()), list(frames.values())
        if f"true_paths.{camera}" in arrays:
            true, own = (arrays[f"{side}_paths.{camera}"][branch] for side in ("true", "predicted"))
            panes["true"] = overlay("true", true)
            panes["predicted"] = overlay("true faint", true) + overlay("predicted", own)
        sprite = self._sprites.add((example.entry.file, camera, branch, *panes), clips, share)
        return Clip(camera, sprite, panes, f"{clips[0].shape[2]} / {clips[0].shape[1]}")


def _state_lines(
    example: StoredExample, branch: int, variant_label: str, variant: Array | None
) -> tuple[list[Line], Array]:
    """Lines through a branch's states [S,D], with the truth and the model last, and steps [S]."""
    assert example.states
    arrays, (true_label, label) = example.arrays, example.labels
    true, predicted = (states[branch] for states in example.states)
    samples = arrays.get("sampled_states", ())[1:_MAX_SAMPLES]
    lines = [Line(states[branch], "sample", "its other samples") for states in samples]
    if variant is not None:
        lines.append(Line(variant, "variant ended", f"with {variant_label}"))
    label = label if "predicted_states" in arrays else "read from its prediction"
    if "diverged" in arrays and arrays["diverged"][branch].any():
        label += ", until it diverges"
    lines.append(Line(true, "true ended", true_label if np.isfinite(true).any() else ""))
    lines.append(Line(predicted, "predicted ended", label))
    steps = example.stride * np.arange(len(true) + 1)
    if (start := arrays.get("initial_state")) is None:
        return lines, steps[1:]
    return [line._replace(points=np.vstack([start, line.points])) for line in lines], steps
