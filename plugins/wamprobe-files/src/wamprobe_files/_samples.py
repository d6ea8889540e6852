"""The files of each of a model's samples."""

import re
from pathlib import Path

import attrs

from wamprobe_core import UsageError

from ._disk import is_numbered, list_folder
from ._formats import holds_arrays
from ._ids import unpadded
from ._keys import PREDICTION_KEYS
from ._layouts import context_pattern
from ._sets import FileSet
from ._truth import Truth


def open_samples(path: Path, count: int, truth: Truth) -> list[FileSet]:
    """A set for each of `count` files or folders in `path`, or else for each entry of an axis."""
    inside = list_folder(path) if count > 1 and path.is_dir() else []
    seeds = {
        entry.name if entry.is_dir() else entry.stem: entry
        for entry in inside
        if (entry.is_dir() or holds_arrays(entry)) and is_numbered(entry.stem)
    }
    if len(seeds) == count and set(map(unpadded, seeds)) != set(map(unpadded, truth.ids)):
        sets = [FileSet(seed, PREDICTION_KEYS, truth.expected) for seed in seeds.values()]
    else:
        has_contexts = not seeds or any(map(re.compile(context_pattern(truth.ids)).match, seeds))
        on_axis = (attrs.evolve(truth.expected, sample=n, samples=count) for n in range(count))
        sets = [FileSet(path, PREDICTION_KEYS, each) for each in on_axis] if has_contexts else []
    if not sets or (count > 1 and sets[0].path == path and sets[0].clips):
        raise UsageError(
            f"{path} must hold a numbered file or folder for each of the {count} samples, such "
            f"as seed_0, with all contexts in each; it has {len(seeds)}"
        )
    for other in sets[1:]:
        if (other.arrays.keys(), other.branches) != (sets[0].arrays.keys(), sets[0].branches):
            raise UsageError(f"{other.path} and {sets[0].path} differ in their keys or branches")
    return sets
