"""What a task declares about itself. All of it is plain data that fits in JSON."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

import attrs
import numpy as np

from .._base.arrays import Array
from .._base.errors import UsageError
from .._base.files import digest, slug
from .._base.limits import LIMITS, check_limit

FEATURES = {
    "initial_state": "gives no initial state",
    "initial_frame": "gives no initial frame",  # Said by recorded tasks; a live one can draw.
    "noop": "marks no no-op branch",
    "goal": "has no separate goal",
    "goal_frames": "cannot draw its goal",
    "scorer": "has no scorer",
    "returns": "gives no true returns",
    "rewards": "gives no true reward for each step",
    "terminated": "has no episodes that end",
    "noise": "has no noise of its own",
    "success": "has no success test",
    "latents": "holds no true latents",
    "simulator": "has no simulator to try further actions in",
    "drawing": "cannot draw arbitrary states",
    "borrowed": "has no contexts that borrow each other's actions, as those of a log do",
}
"""What a task may provide, each with the words for its absence."""
UNKNOWN_UNITS = "unknown units"
"""The unit of positions that nobody declared. A distance over them decides no verdict."""

Kind = Literal[
    "position", "velocity", "flag", "other", "angle", "euler", "quaternion", "axis-angle"
]
_ROTATION_COLUMNS = {"angle": 1, "euler": 3, "quaternion": 4, "axis-angle": 3}


def _ints(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(int(value) for value in values)


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(value) for value in values)


def _names(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


def _sorted_names(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(values)))


def _sizes(cameras: Mapping[str, Iterable[int]]) -> dict[str, tuple[int, int]]:
    return {name: (int(height), int(width)) for name, (height, width) in cameras.items()}


@attrs.frozen
class StateGroup:
    """Columns of the state that belong together.

    Every group is judged in its own unit. `position` groups also enter distances together, `flag`
    groups (0 or 1) get an accuracy, and rotations are compared by their angle. `resolution` is the
    smallest effect that matters. `axes` names the coordinates of one point; a group may hold
    several points or rotations, which count as their root mean square.

    A rotation's `unit` is "rad" (the default) or "deg", and its `axes` give its components' order:

    - `angle`: each column is an angle. With axes such as ("cos", "sin"), the nth cosine and the
      nth sine make one.
    - `euler`: three turns in the order of the columns, as SciPy writes them: "xyz" (the default:
      roll, pitch and yaw) about the fixed axes, or "XYZ" about the body's own.
    - `quaternion`: "xyzw" or "wxyz". The angle between two is the same in either order.
    - `axis-angle`: the axis times the angle, by default as "xyz".
    """

    name: str
    indices: tuple[int, ...] = attrs.field(converter=_ints)
    unit: str = ""
    resolution: float | None = None
    kind: Kind = "position"
    axes: tuple[str, ...] = attrs.field(default=(), converter=_names)

    def __attrs_post_init__(self) -> None:
        if self.kind not in (kinds := get_args(Kind)):
            raise UsageError(f"group {self.name!r}: kind must be one of {', '.join(kinds)}")
        if not self.indices or min(self.indices) < 0:
            raise UsageError(f"group {self.name!r} needs state columns, counted from 0")
        if self.resolution is not None and not self.resolution >= 0:
            raise UsageError(f"group {self.name!r}: resolution must be 0 or more")
        if self.is_rotation and (needed := self._rotation_lacks()):
            raise UsageError(f"group {self.name!r}: the kind {self.kind} needs {needed}")
        if self.axes and len(self.indices) % len(self.axes):
            raise UsageError(f"group {self.name!r}: its columns are no whole number of points")

    @property
    def points(self) -> int:
        return len(self.indices) // len(self.axes) if self.axes else 1

    @property
    def is_rotation(self) -> bool:
        return self.kind in _ROTATION_COLUMNS

    @property
    def turn(self) -> float:
        """A full turn in a rotation's unit."""
        return 360.0 if self.unit == "deg" else math.tau

    def _rotation_lacks(self) -> str | None:
        if len(self.indices) % (width := _ROTATION_COLUMNS[self.kind]):
            return f"{width} columns for each rotation, not {len(self.indices)}"
        if self.unit not in ("", "rad", "deg"):
            return f"the unit rad or deg, not {self.unit!r}"
        order = "".join(self.axes)
        match self.kind if self.axes else None:
            case "angle" if sorted(self.axes) != sorted(["cos", "sin"] * (len(self.axes) // 2)):
                return "no axes, or a list of cos and sin with as many of each"
            case "euler" if not re.fullmatch(r"(?!.*(.)\1)([xyz]{3}|[XYZ]{3})", order):
                return "axes such as xyz: lower case for fixed axes, upper case for the body's own"
            case "quaternion" if self.axes not in (tuple("xyzw"), tuple("wxyz")):
                return "the axes xyzw or wxyz"
            case "axis-angle" if sorted(self.axes) != list("xyz"):
                return "the axes x, y and z, in any order"
        return None


@attrs.frozen
class View:
    """A camera at a (height, width), with one frame after every `stride` actions."""

    camera: str
    size: tuple[int, int]
    stride: int = 1


@attrs.frozen
class Control:
    """A task's closed-loop defaults. A return within `tolerance` of the reference succeeds."""

    steps: int
    prefix: int
    tolerance: float | None
    ends_at_success: bool = False
    """Whether success at any step counts, and ends the episode."""


@attrs.frozen(kw_only=True)
class TaskSpec:
    """A task's layout, limits and features. Adapters get it in `setup`."""

    name: str
    horizon: int
    branches: int
    action_low: tuple[float, ...] = attrs.field(converter=_floats)
    action_high: tuple[float, ...] = attrs.field(converter=_floats)
    state_groups: tuple[StateGroup, ...] = ()
    cameras: dict[str, tuple[int, int]] = attrs.field(factory=dict, converter=_sizes)
    """Default (height, width) by name; the first is the main camera."""
    frames_on_request: bool = False
    """Whether rendering is so slow that reference models do it only for metrics that are named."""
    look: str = ""
    """Names how frames are drawn, if one suite can be drawn in several ways. It is no part of the
    fingerprint, and runs whose models saw different looks are not paired."""
    segments: tuple[str, ...] = attrs.field(default=(), converter=_names)
    """The things, such as "effector" and "object", that `Task.segment` finds in a frame."""
    provides: tuple[str, ...] = attrs.field(default=(), converter=_sorted_names)
    """Keys of `FEATURES`."""
    options: dict[str, Any] = attrs.field(factory=dict)
    """Every option that changes contexts or truth, defaults included."""
    versions: dict[str, str] = attrs.field(factory=dict)
    """Versions of the simulator and of the task's own code."""
    typical_motion: float = 1.0
    """How far a branch usually moves the position groups."""
    scorer_groups: tuple[str, ...] = attrs.field(default=(), converter=_names)
    """The groups that the scorer reads; empty means all."""
    body_groups: tuple[str, ...] = attrs.field(default=(), converter=_names)
    """Feature `borrowed`: the position groups that are the robot's own body."""
    observed_groups: tuple[str, ...] = attrs.field(default=(), converter=_names)
    """The groups that `Task.state_from_observation` fills."""
    observation_size: int = 0
    gripper_actions: tuple[int, ...] = attrs.field(default=(), converter=_ints)
    """Action columns that open or close a gripper."""
    discrete_actions: tuple[int, ...] = attrs.field(default=(), converter=_ints)
    """Action columns that hold the index of a category, a whole number from low to high."""
    action_statistics: dict[str, list[float]] = attrs.field(factory=dict)
    """The mean, std, min, max, q01 and q99 of each column of the recorded actions."""
    camera_lags: dict[str, int] = attrs.field(factory=dict)
    """The rows by which a recording's cameras were found to trail its states."""
    screen: dict[str, Literal["left", "right", "up", "down"]] = attrs.field(factory=dict)
    """Where each named axis of the positions points in the main camera, for drawing paths. By
    default the first points right and the second up."""
    image_size: tuple[int, int] | None = None
    """Where the positions are pixels (x, y) of a picture, that picture's height and width."""
    title: str = ""
    """For headings, where the name alone does not say which task this is."""
    description: str = ""
    """How the task interpreted the user's data, in a few sentences. It is shown with each run."""
    noop: str = ""
    """What the no-op is, in words."""
    control: Control | None = None
    policy_options: dict[str, str] = attrs.field(factory=dict)
    """Further options under which the task tests policies as its own benchmark does."""
    max_history: int = LIMITS["history steps"]
    """How many steps a history may span, the present included."""
    chunk_size: int = 1024
    """Most contexts per chunk; a slow simulator keeps it at a few seconds' work."""
    context_count: int | None = None
    """How many contexts exist, if their number is limited."""
    analytic: bool = False
    """Whether the truth is a formula, so that a model may match it exactly."""
    recorded: bool = False
    """Whether the truth was recorded, so that it holds the futures of its own actions only."""

    def __attrs_post_init__(self) -> None:
        check_limit("horizon", self.horizon)
        check_limit("branches", self.branches, minimum=2 if "simulator" in self.provides else 1)
        for size in self.cameras.values():
            for side in size:
                check_limit("frame side", side)
        if unknown := set(self.provides) - set(FEATURES):
            raise UsageError(f"task {self.name!r} provides unknown features: {sorted(unknown)}")
        columns = self.columns(self.state_groups)
        names = [group.name for group in self.state_groups]
        if len(set(columns)) < len(columns) or len(set(names)) < len(names):
            raise UsageError(f"task {self.name!r}: state groups share a name or a column")

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def state_size(self) -> int:
        return max((max(group.indices) + 1 for group in self.state_groups), default=0)

    @property
    def scored_groups(self) -> tuple[str, ...]:
        """The names of the groups that the scorer and the success test may read."""
        return self.scorer_groups or tuple(group.name for group in self.state_groups)

    @property
    def position_groups(self) -> tuple[StateGroup, ...]:
        """The position groups that enter one distance: those in the unit of the first."""
        groups = [group for group in self.state_groups if group.kind == "position"]
        return tuple(group for group in groups if group.unit == groups[0].unit)

    @property
    def rotation_groups(self) -> tuple[StateGroup, ...]:
        return tuple(group for group in self.state_groups if group.is_rotation)

    def group(self, name: str) -> StateGroup:
        for group in self.state_groups:
            if group.name == name:
                return group
        known = ", ".join(group.name for group in self.state_groups) or "none"
        raise UsageError(f"task {self.name!r} has no state group {name!r}; it has: {known}")

    def columns(self, groups: Iterable[StateGroup] | None = None) -> list[int]:
        """The state columns of these groups in order, by default of the position groups."""
        chosen = self.position_groups if groups is None else groups
        return [index for group in chosen for index in group.indices]

    def allows(self, actions: Array) -> bool:
        """Whether every discrete column of `actions[...,A]` holds one of its categories."""
        columns = list(self.discrete_actions)
        low, high = np.take(self.action_low, columns), np.take(self.action_high, columns)
        chosen = actions[..., columns]
        return bool((chosen == chosen.round().clip(low, high)).all())

    def fingerprint(self, seed: int) -> str:
        """Names the suite that this task makes from `seed`, whatever the number of contexts."""
        return digest([self.name, self.options, self.horizon, self.branches, seed])

    def context_ids(self, seed: int, indices: Iterable[int]) -> tuple[str, ...]:
        """Ids that no other suite shares, and that are safe as folder names."""
        prefix = f"{slug(self.name)}-{self.fingerprint(seed)[:8]}"
        return tuple(f"{prefix}-{index:06d}" for index in indices)
