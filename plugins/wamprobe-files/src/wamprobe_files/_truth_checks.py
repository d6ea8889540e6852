"""Whether the parts of a truth set agree with each other, and on which sizes."""

from collections.abc import Collection, Mapping

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import LIMITS

from ._arrays import StoredArray
from ._keys import FUTURE_KEYS, base_key
from ._sets import FileSet
from ._shapes import check_names, check_shape
from ._suite import TRUTH, Suite
from ._timeline import Lengths, Timeline, first_misfit


def contexts_and_branches(files: FileSet, given: int | None) -> tuple[list[str], int]:
    """The ids of the contexts, and the number of branches unless that is `given`."""
    arrays = [a for key, a in files.arrays.items() if base_key(key) in (*FUTURE_KEYS, "returns")]
    folders = [folder.clips for folder in files.clips.values()]
    if arrays:
        check_shape(arrays[0], {"contexts": None, "branches": None}, more=True)
        label, (count, branches) = arrays[0].label, arrays[0].shape[:2]
    elif folders:
        label, count = str(files.path), len(folders[0])
        branches = len(next(iter(folders[0].values())))
    else:
        raise UsageError(
            f"{files.path} holds no truth: no states, frames, latents or returns. " + files.advice()
        )
    if count > LIMITS["contexts"] or branches > LIMITS["branches"]:
        raise UsageError(
            f"{label} has {count:,} contexts of {branches:,} branches; expected at most "
            f"{LIMITS['contexts']:,} of {LIMITS['branches']:,}"
        )
    branches = given or branches
    if files.ids:
        return files.ids, branches
    if folders and not files.arrays:
        return list(folders[0]), branches
    if folders and not all(name.isdigit() for name in folders[0]):
        raise UsageError(
            f"{files.path} holds arrays and clips; add context_ids.npy, "
            "to say which clips each row belongs to"
        )
    return [str(index) for index in range(count)], branches


def check_shapes(arrays: Mapping[str, StoredArray], count: int, branches: int) -> None:
    width = arrays["states"].shape[-1:] if "states" in arrays else ()
    leading = {"contexts": count, "branches": branches}
    expected: dict[str, dict[str, int | None]] = {
        "states": {**leading, "steps": None, "state size": None},
        "actions": {**leading, "steps": None, "action size": None},
        "latents": {**leading, "steps": None, "latent size": None},
        "returns": {**leading},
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


def settle_time(
    lengths: Lengths, drop_first: bool, steps: int | None, label: object
) -> tuple[int, int, dict[str, Timeline]]:
    """The horizon, the stride of the latents, and which steps of each key are used."""
    shortest = {key: ends[0].steps for key, ends in lengths.items()}
    paced = [n for key, n in shortest.items() if key != "latents"] or list(shortest.values())
    horizon = max(paced, default=1) - 1 if drop_first else min(paced, default=1)
    if horizon < 1 or min(horizon, steps or horizon) > LIMITS["horizon"]:
        raise UsageError(f"{label} has {horizon:,} steps; expected 1 to {LIMITS['horizon']:,}")
    timelines, stride = {}, 1
    for key, length in shortest.items():
        count = horizon
        if key == "latents" and length < horizon and horizon % length == 0:
            count, stride = length, horizon // length
        timelines[key] = Timeline(count, drop_first=drop_first and length > horizon)
    if misfit := first_misfit({k: (ends[0],) * 2 for k, ends in lengths.items()}, timelines):
        message = f"{misfit[1]}, like the rest of the truth"
        if not drop_first and max(paced) == horizon + 1:
            message += (
                ". Step 0 is after the first action; if it is the present here, add "
                ",drop_first=true to the truth's path"
            )
        raise UsageError(message)
    return horizon, stride, timelines


def read_noop(array: StoredArray, count: int, branches: int) -> Array:
    """The no-op's branch [C], from one index for each context or one for all."""
    check_shape(array, {"contexts": count} if array.shape else {})
    noop = np.broadcast_to(array.whole(), count)
    if array.dtype.kind == "b" or not np.isin(noop, range(branches)).all():
        raise UsageError(
            f"{array.label} must hold each context's no-op as a branch index, 0 to {branches - 1}"
        )
    return noop.astype(int)


def check_unchanged(suite: Suite, keys: Collection[str], digests: Mapping[str, str]) -> None:
    """Refuse other truth under an exported fingerprint. Frames may be left behind."""
    for name, digest in suite.data["files"].items():
        folder, _, key = name.removesuffix(".npy").partition("/")
        base = base_key(key)
        if folder != TRUTH or base not in keys or digests.get(key) == digest:
            continue
        if key in digests or base not in ("frames", "initial_frame"):
            state = "has changed" if key in digests else "is missing"
            raise UsageError(
                f"{key} in {suite.truth} {state} since {suite.file} was exported. "
                'Export again, or delete "fingerprint" there to score this as your own truth'
            )
