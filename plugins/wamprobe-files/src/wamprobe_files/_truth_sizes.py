"""Finds the contexts and the steps of a truth set, on which all its keys must agree."""

from collections.abc import Mapping, Sequence

from wamprobe_core import UsageError
from wamprobe_core.plugin import LIMITS

from ._arrays import Length, StoredArray
from ._keys import FUTURE_KEYS, base_key
from ._sets import FileSet


def context_ids(files: FileSet) -> Sequence[str]:
    """The truth's own ids, or the names of its files, or else the numbers of its rows."""
    results = [a for key, a in files.arrays.items() if base_key(key) in (*FUTURE_KEYS, "returns")]
    if not results:
        raise files.lacks("truth: no states, frames, latents or returns")
    results[0].check_shape(("contexts", "branches", "..."), {})
    count = results[0].shape[0]
    if count > LIMITS["contexts"] or files.branches > LIMITS["branches"]:
        raise UsageError(
            f"{files.path} has {count:,} contexts of {files.branches:,} branches; expected at "
            f"most {LIMITS['contexts']:,} of {LIMITS['branches']:,}"
        )
    named = [array.ids for array in files.arrays.values() if array.ids]
    if files.ids or len(named) == len(files.arrays):
        return files.ids or named[0]
    if named and not all(map(str.isdigit, named[0])):
        raise UsageError(
            f"{files.path} holds whole arrays and files for each context; add context_ids.npy, "
            "to say which files each row belongs to"
        )
    return list(map(str, range(count)))


def true_steps(
    arrays: Mapping[str, StoredArray], dropped: int
) -> tuple[tuple[int, int], int, dict[str, int]]:
    """The fewest and most steps of a clip, the stride of the latents, and each key's first step.

    A key may lack the `dropped` steps, and the actions may be those that lie between them.
    """
    lengths = {key: array.lengths() for key, array in arrays.items()}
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
