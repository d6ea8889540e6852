"""Opens a truth and its predictions together, since how each is read depends on the other."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from wamprobe_core import UsageError

from ._disk import is_numbered, list_folder
from ._formats import holds_arrays
from ._frames import channels_last
from ._ids import unpadded
from ._keys import base_key
from ._layouts import context_pattern
from ._options import ReadOptions
from ._sets import FileSet
from ._suite import SUITE, find_suite
from ._truth import Truth


def open_sets(
    given: ReadOptions, sources: Sequence[ReadOptions], steps: int | None
) -> tuple[Truth, dict[ReadOptions, list[FileSet]]]:
    """The truth that is `given`, and each model's options with the files of its samples."""
    for source in sources:
        if (source.path / SUITE).exists() and not (given.path / SUITE).exists():
            raise UsageError(f"{source.path} is a suite, so name it first, before the predictions")
        if (first := next(each for each in sources if each.id == source.id)) is not source:
            raise UsageError(
                f"{first.path} and {source.path} both have the id {source.id!r}; "
                f"rename one, as in {source.path},id=NAME"
            )
    if len({source.samples for source in sources} - {1}) > 1:
        raise UsageError("models that are scored together must have one number of samples, or 1")
    suite = find_suite(given.path)
    truth = Truth(suite, FileSet(attrs.evolve(given, path=suite.truth), suite.keys), given, steps)
    sets = {source: _open_samples(source, truth) for source in sources}
    if shared := _shared_options(truth, sets):
        truth = Truth(suite, truth.files, attrs.evolve(given, **shared), steps)
    if dropped := shared.get("drop_first"):
        truth.notes.append(
            f"frame {dropped} of the true and the predicted clips is taken as the start, and the "
            "rest is scored; add ,drop_first=false to the truth's path if it has no given frame"
        )
    return truth, {attrs.evolve(source, **shared): each for source, each in sets.items()}


def _open_samples(source: ReadOptions, truth: Truth) -> list[FileSet]:
    """A set for each seed's file or folder, or else for each entry of an axis of samples."""
    path, count = source.path, source.samples
    inside = list_folder(path) if count > 1 and path.is_dir() else []
    seeds = {
        entry.name if entry.is_dir() else entry.stem: entry
        for entry in inside
        if (entry.is_dir() or holds_arrays(entry)) and is_numbered(entry.stem)
    }
    if len(seeds) == count and set(map(unpadded, seeds)) != set(map(unpadded, truth.ids)):
        first, *others = (FileSet(ReadOptions(s, source.id), truth=truth) for s in seeds.values())
        for other in others:
            if (other.arrays.keys(), other.branches) != (first.arrays.keys(), first.branches):
                raise UsageError(f"{other.path} and {first.path} differ in their keys or branches")
        return [first, *others]
    if not seeds or any(map(re.compile(context_pattern(truth.ids)).match, seeds)):
        sets = [FileSet(source, truth=truth, sample=sample) for sample in range(count)]
        if count == 1 or not sets[0].clips:
            return sets
    raise UsageError(
        f"{path} must hold a numbered file or folder for each of the {count} samples, such "
        f"as seed_0, with all contexts in each; it has {len(seeds)}"
    )


def _shared_options(truth: Truth, sets: Mapping[ReadOptions, list[FileSet]]) -> dict[str, Any]:
    """The `drop_first` and the `border` that the truth and all predictions have in common.

    If a recorded truth has no start and is as long as the predictions, it drops the same steps. A
    video's first frame is the start by default, unless `--steps` asks for every frame. If the
    truth's frames have the predictions' size, they lose the same border.
    """
    shapes = [_clip_shape(samples[0], options.layout) for options, samples in sets.items()]
    drops, borders = {each.drop_first for each in sets}, {each.border for each in sets}
    if drops == {None} and truth.files.clips and truth.steps != truth.lengths[0]:
        drops = {1}
    has_start = truth.initial_frames or "initial_state" in truth.arrays
    is_recording = truth.branches == 1 and truth.may_hold_its_start and not has_start
    true_size = next((camera.frames.shape[3:5] for camera in truth.cameras.values()), None)
    is_framed_alike = {s[1:] for s in shapes} == {true_size} and not any(o.fit for o in sets)
    shared: dict[str, Any] = {}
    if is_recording and {shape[:1] for shape in shapes} == {truth.lengths[:1]} and len(drops) == 1:
        shared["drop_first"] = drops.pop()
    if is_framed_alike and not truth.options.border and len(borders) == 1:
        shared["border"] = borders.pop()
    return {key: value for key, value in shared.items() if value}


def _clip_shape(files: FileSet, layout: str | None) -> tuple[int, ...]:
    """The steps of a set's shortest clip, and then the height and the width of any frames."""
    for key, array in sorted(files.arrays.items()):
        if base_key(key) == "frames":
            return channels_last(array, layout, []).shape[2:5]
        if key in ("latents", "states"):
            return array.shape[2:3]
    return ()
