"""The keys of a set, and what the shape of an array says about it."""

import difflib
from collections.abc import Collection, Iterable, Mapping

import attrs

from wamprobe_core import UsageError
from wamprobe_core.plugin import Borrowed

from ._arrays import StoredArray
from ._frames import possible_layouts

TRUTH_KEYS = (
    *("initial_state", "states", "initial_frame", "frames", "latents", "actions", "returns"),
    *("noop", "context_ids", "action_names", "episodes", "terminated", "elapsed"),
)
TASK_KEYS = ("goal", "segments", "redrawn_states")
"""The keys of the truth that can be used only with the task that exported them."""
BORROWED_KEYS = tuple(
    name if name == "lenders" else f"borrowed_{name}" for name in attrs.fields_dict(Borrowed)
)
"""In an exported log: the fields of `Borrowed`, of which the first two are required."""
LABEL_KEYS = ("context_ids", "action_names", "actions")
"""The keys that say which context and branch a prediction belongs to."""
PREDICTION_KEYS = ("states", "frames", "latents", "terminated", "scores", *LABEL_KEYS)
_OTHER_KEYS = ("scores", "observations", "success", "seeds", "rows")
_ALL_KEYS = (*TRUTH_KEYS, *TASK_KEYS, *BORROWED_KEYS, *_OTHER_KEYS)
FUTURE_KEYS = ("states", "frames", "latents")
_STEPS = ("contexts", "branches", "steps")
AXES = {
    "states": (*_STEPS, "state size"),
    "actions": (*_STEPS, "action size"),
    "frames": (*_STEPS, "..."),
    "latents": (*_STEPS, "latent size", "..."),
    "terminated": _STEPS,
    "returns": ("contexts", "branches"),
    "scores": ("contexts", "branches"),
    "elapsed": ("contexts",),
    "initial_state": ("contexts", "state size"),
    "initial_frame": ("contexts", "..."),
    "lenders": ("contexts", "borrowed branches"),
    "goal": ("contexts", "goal size"),
}
"""The names of each key's axes, where "..." stands for any more."""
_RANKS = {key: len(a) for key, a in AXES.items() if "branches" in a} | {"frames": 6, "latents": 4}
"""The usual number of axes of each key that has one for the branches."""
PER_STEP_KEYS = tuple(key for key, axes in AXES.items() if "steps" in axes)
PER_BRANCH_KEYS = (*_RANKS, "action_names")
_BY_CAMERA = ("frames", "initial_frame")
_OTHER_WORDS = {
    "context_ids": ("id", "ids", "context", "contexts", "episode_id", "episode_ids"),
    "episodes": ("episode_id", "episode_ids", "episode_index"),
}


def split_key(name: str) -> tuple[str, str]:
    """The key in lower case, and the camera as written ("" for the main one)."""
    key, _, camera = name.strip().partition(".")
    return key.lower(), camera


def base_key(name: str) -> str:
    return split_key(name)[0]


def as_key(name: str) -> str | None:
    """The name as a key, with its camera, or None if it is no key."""
    key, camera = split_key(name)
    if key not in _ALL_KEYS or (camera and key not in _BY_CAMERA):
        return None
    return f"{key}.{camera}" if camera else key


def refuse_misspelt(label: object, ignored: Iterable[str], absent: list[str]) -> None:
    """Refuse a name that is close to a missing key. Unread ids would mismatch shuffled rows."""
    for name in ignored:
        close = [key for key, words in _OTHER_WORDS.items() if name.lower() in words]
        close += difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.8)
        if close := [key for key in close if key in absent and key != name.lower()]:
            raise UsageError(
                f"{label} holds {name!r} but no {close[0]!r}; rename it if that is what "
                "it is, and leave it out if not"
            )


def key_by_shape(
    shape: tuple[int, ...], truth: Mapping[str, StoredArray] | None, branches: Collection[int]
) -> str:
    """What an array without a name must be, or "" if its shape leaves that open."""
    is_clip = len(shape) in (5, 6) and bool(possible_layouts(shape[-4:]))
    if truth is None:
        return "frames" if is_clip and shape[-1] == 3 else ""
    one_step = [shape[2:], shape[3:]] if 1 in branches else [shape[3:]]
    fitting = [k for k in ("states", "latents") if k in truth and truth[k].shape[3:] in one_step]
    if is_clip and "frames" in map(base_key, truth):
        fitting.append("frames")
    if "returns" in truth and len(shape) == 2:
        fitting.append("scores")
    return fitting[0] if len(fitting) == 1 else ""


def count_branches(arrays: Mapping[str, StoredArray]) -> int:
    """How many branches the true arrays have, by the key whose shape is least ambiguous."""
    by_key = {base_key(key): array for key, array in reversed([*arrays.items()]) if array.shape}
    for key in filter(by_key.get, ("states", "actions", "returns", "frames", "latents")):
        shape = by_key[key].shape
        may_be_grey = key == "frames" and len(shape) == 5 and shape[-1] > 4
        if may_be_grey and 3 in shape[1:3]:
            raise UsageError(
                f"{by_key[key].label} has the shape {list(shape)}. Follow the truth's path with "
                ",branches=1 if it has one future per context and its channels first, or "
                f"with ,branches={shape[1]} if it has grey frames in branches"
            )
        return shape[1] if may_be_grey or len(shape) >= _RANKS[key] else 1
    return 1


def has_branches(key: str, array: StoredArray, count: int) -> bool:
    """Whether the array has an axis for its branches, of this size."""
    rank = _RANKS.get(base_key(key))
    return rank is not None and len(array.shape) >= rank and array.shape[1] == count


def with_one_branch(key: str, array: StoredArray) -> StoredArray:
    """An array of one future per context, with its axis for the branches added if it lacks one."""
    key, shape = base_key(key), array.shape
    if key not in _RANKS or not shape:
        return array
    lacks = len(shape) == _RANKS[key] - 1
    if key == "frames":
        is_grey = len(shape) == 5 and shape[1] == 1 and shape[-1] > 4 and shape[2] != 3
        lacks = (lacks and not is_grey) or (len(shape) == 4 and shape[-1] > 4)
    elif key == "latents":
        lacks = lacks or (len(shape) > 3 and shape[1] != 1)
    return array.indexed(None) if lacks else array
