"""Checks that the parts of a truth set agree with each other, and finds their sizes."""

from collections.abc import Mapping

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import LIMITS

from ._arrays import Length, StoredArray
from ._ids import check_names
from ._keys import FUTURE_KEYS, base_key
from ._sets import FileSet
from ._shapes import check_shape
from ._suite import TRUTH, StoredSuite


def context_ids(files: FileSet) -> list[str]:
    """The truth's own ids, or the names of its clips, or else the numbers of its rows."""
    arrays = [a for key, a in files.arrays.items() if base_key(key) in (*FUTURE_KEYS, "returns")]
    named = [list(folder.clips) for folder in files.clips.values()]
    if not arrays and not named:
        raise files.lacks("truth: no states, frames, latents or returns")
    if arrays:
        check_shape(arrays[0], {"contexts": None, "branches": None}, more=True)
    count = arrays[0].shape[0] if arrays else len(named[0])
    if count > LIMITS["contexts"] or files.branches > LIMITS["branches"]:
        raise UsageError(
            f"{files.path} has {count:,} contexts of {files.branches:,} branches; expected at "
            f"most {LIMITS['contexts']:,} of {LIMITS['branches']:,}"
        )
    if files.ids or not files.arrays:
        return files.ids or named[0]
    if named and not all(map(str.isdigit, named[0])):
        raise UsageError(
            f"{files.path} holds arrays and clips; add context_ids.npy, "
            "to say which clips each row belongs to"
        )
    return list(map(str, range(count)))


def check_shapes(arrays: Mapping[str, StoredArray], count: int, branches: int) -> None:
    width = arrays["states"].shape[-1:] if "states" in arrays else ()
    leading = {"contexts": count, "branches": branches}
    expected: dict[str, dict[str, int | None]] = {
        "states": {**leading, "steps": None, "state size": None},
        "actions": {**leading, "steps": None, "action size": None},
        "latents": {**leading, "steps": None, "latent size": None},
        "terminated": {**leading, "steps": None},
        "returns": {**leading},
        "elapsed": {"contexts": count},
        "initial_state": {"contexts": count, "state size": next(iter(width), None)},
        "lenders": {"contexts": count, "borrowed branches": None},
        "goal": {"contexts": count, "goal size": None},
    }
    for key, axes in expected.items():
        if key in arrays:
            check_shape(arrays[key], axes, more=key == "latents")
    if names := arrays.get("action_names"):
        check_names(names, count, branches)
    if (episodes := arrays.get("episodes")) and episodes.shape != (count,):
        raise UsageError(
            f"{episodes.label} has the shape {list(episodes.shape)}; expected the episode of "
            f"each of the {count} contexts"
        )


def true_steps(
    lengths: Mapping[str, tuple[Length, Length]], dropped: int
) -> tuple[tuple[int, int], int, dict[str, int]]:
    """The fewest and most steps of a clip, the stride of the latents, and each key's first step.

    `lengths` has each key's shortest and longest clip. A key may lack the `dropped` steps, and
    the actions may be those that lie between them.
    """
    paced = [ends for key, ends in lengths.items() if key != "latents"] or list(lengths.values())
    shortest, longest = max(paced, default=(Length(1 + dropped, ""),) * 2)
    horizon, stride, first = shortest.steps - dropped, 1, {}
    if horizon < 1:
        raise UsageError(f"{shortest.label} has {shortest.steps} steps, and none is left to score")
    for key, ((steps, label), _) in lengths.items():
        first[key] = max(0, steps - horizon)
        if key == "latents" and steps < horizon and horizon % steps == 0:
            stride = horizon // steps
        elif steps - horizon not in (0, dropped, max(0, dropped - 1) * (key == "actions")):
            hint = ". Step 0 is after the first action; if it is the present, add ,drop_first=true"
            raise UsageError(
                f"{label} has {steps} steps, and {shortest.label} has {shortest.steps}"
                + f"{hint} to the truth's path" * (steps == horizon - 1 and not dropped)
            )
    return (horizon, max(horizon, longest.steps - dropped)), stride, first


def read_noop(array: StoredArray, count: int, branches: int) -> Array:
    """The no-op's branch [C], from one index for each context or one for all."""
    check_shape(array, {"contexts": count} if array.shape else {})
    noop = np.broadcast_to(array.whole(), count)
    if array.dtype.kind == "b" or not np.isin(noop, range(branches)).all():
        raise UsageError(
            f"{array.label} must hold each context's no-op as a branch index, 0 to {branches - 1}"
        )
    return noop.astype(int)


def check_unchanged(suite: StoredSuite, digests: Mapping[str, str]) -> None:
    """Refuse an exported truth whose files have changed. Only its frames may be missing."""
    for name, digest in suite.data["files"].items():
        folder, _, key = name.removesuffix(".npy").partition("/")
        base = base_key(key)
        if folder != TRUTH or base not in suite.keys or digests.get(key) == digest:
            continue
        if key in digests or base not in ("frames", "initial_frame"):
            state = "has changed" if key in digests else "is missing"
            raise UsageError(
                f"{key} in {suite.truth} {state} since {suite.file} was exported. "
                'Export again, or delete "fingerprint" there to score this as your own truth'
            )
