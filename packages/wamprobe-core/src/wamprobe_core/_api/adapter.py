"""What a model sees, declares and returns.

Axes: N rows (one branch of one context each), T steps, and the sizes in `TaskSpec`.
"""

import numbers
from collections.abc import Iterable
from typing import Any, Literal, Protocol, runtime_checkable

import attrs

from .._base.arrays import Array, read_only, read_only_clips, read_only_or_none
from .._base.devices import Cost
from .._base.errors import UsageError
from .._base.limits import check_limit
from .._base.records import select_rows

OUTPUTS = ("states", "frames", "latents", "scores", "rewards", "actions", "terminated")


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _groups(value: str | Iterable[str]) -> str | tuple[str, ...]:
    return "observation" if value == "observation" else _names(value)


def _size(value: int | Iterable[int] | None) -> tuple[int, int] | None:
    if value is None:
        return None
    height, width = value if isinstance(value, Iterable) else (value, value)
    return height, width


def _range(value: Iterable[float] | None) -> tuple[float, float] | None:
    if value is None:
        return None
    low, high = value
    return float(low), float(high)


def _counts(value: int | Iterable[int]) -> tuple[int, ...]:
    return tuple(int(count) for count in (value if isinstance(value, Iterable) else [value]))


@attrs.frozen
class ModelCapabilities:
    """What a model returns, wants and how it behaves. Metrics are gated on it."""

    model_id: str
    states: bool = False
    frames: bool = False
    latents: bool = False
    scores: bool = False
    actions: bool = False
    state_groups: str | tuple[str, ...] = attrs.field(default=(), converter=_groups)
    """The groups that predicted states hold, side by side in this order; or "observation" for
    the simulator's own layout. Empty means the whole state."""
    stride: int = 1
    """The number of actions per output step."""
    pixel_range: tuple[float, float] | None = attrs.field(default=None, converter=_range)
    """The values of black and white in float frames."""
    cameras: tuple[str, ...] = attrs.field(default=(), converter=_names)
    frame_size: tuple[int, int] | None = attrs.field(default=None, converter=_size)
    """(height, width), or one number for a square."""
    history: int = 1
    wants_state: bool = False
    wants_goal_frames: bool = False
    action_conditioned: bool = True
    stochastic: bool = False
    deterministic_seed: bool = True
    nfe: tuple[int, ...] = attrs.field(default=(), converter=_counts)
    """The sampler step counts that it supports; the largest is the default."""
    max_batch: int | None = None
    rewards: bool = False
    history_stride: int | None = None
    """The actions between two frames of its history; by default `stride`."""
    encoder_input: Literal["frames", "observations"] = "frames"
    """What `encode` takes."""
    replan_after: int | None = None
    """How many of a policy's actions its own evaluation executes before it asks again."""
    terminated: bool = False
    """Whether it predicts the end of the episode."""
    matches_encoder: bool = True
    """Whether its latents are trained to equal the true future's encoding, unlike MuZero's."""
    members: int = 1
    """The size of an ensemble. Above 1, every output is [N,members,...], and each member counts
    as one sample."""

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.model_id, str) or not self.model_id.strip():
            raise UsageError(f"model_id must be a name, not {self.model_id!r}")
        check_limit("history", self.history)
        check_limit("samples", self.members)
        for side in self.frame_size or ():
            check_limit("frame side", side)
        counts = [("stride", self.stride), *(("nfe", count) for count in self.nfe)]
        optional = ("max_batch", "history_stride", "replan_after")
        counts += [(n, getattr(self, n)) for n in optional if getattr(self, n) is not None]
        for name, count in counts:
            if not isinstance(count, numbers.Integral) or count < 1:
                raise UsageError(
                    f"model {self.model_id!r}: {name} must be 1 or more, not {count!r}"
                )
        if self.pixel_range and not self.pixel_range[0] < self.pixel_range[1]:
            raise UsageError(f"model {self.model_id!r}: pixel_range must be (black, white)")
        if self.encoder_input not in ("frames", "observations"):
            raise UsageError(
                f"model {self.model_id!r}: encoder_input must be frames or observations"
            )
        check_limit("history steps", self.history_steps)

    @property
    def history_spacing(self) -> int:
        return self.history_stride or self.stride

    @property
    def history_steps(self) -> int:
        """How many steps its history spans, the present included."""
        return (self.history - 1) * self.history_spacing + 1

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for name in OUTPUTS if getattr(self, name))


@attrs.frozen(kw_only=True, eq=False)
class Batch:
    """N questions to a model. The arrays are read-only copies."""

    context_ids: tuple[str, ...] = attrs.field(converter=_names)
    action_names: tuple[str, ...] = attrs.field(converter=_names)
    actions: Array = attrs.field(converter=read_only)
    """[N,T,A]"""
    horizon: int
    seeds: Array = attrs.field(converter=read_only)
    """[N]; the branches of a context share one."""
    nfe: int | None = None
    goal: Array = attrs.field(converter=read_only)
    """[N,G]"""
    instructions: tuple[str, ...] = attrs.field(converter=_names)
    observation: Array = attrs.field(converter=read_only)
    """[N,O], the simulator's own vector."""
    proprio: Array = attrs.field(converter=read_only)
    """[N,P]"""
    state: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[N,D], always the whole state; for models that predict or want states."""
    frames: dict[str, Array] = attrs.field(factory=dict, converter=read_only_clips)
    """[N,history,H,W,3] per camera, uint8 RGB, upright, one stride apart, newest last."""
    past_observations: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[N,history-1,O], one stride apart, oldest first."""
    past_actions: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[N,(history-1)*stride,A]: every action since the oldest observation."""
    goal_frames: dict[str, Array] = attrs.field(factory=dict, converter=read_only_clips)
    """[N,H,W,3] per camera."""

    def __len__(self) -> int:
        return len(self.context_ids)

    def select(self, rows: Iterable[int]) -> "Batch":
        """A batch of copies of these rows."""
        return select_rows(self, rows)


@attrs.frozen(eq=False)
class Prediction:
    """A model's answer: arrays, tensors or nested lists. Row i answers row i of the batch."""

    states: Any = None
    """[N,T,D]; step 0 is after the first action."""
    frames: Any = None
    """[N,T,H,W,3], or a mapping of them by camera."""
    latents: Any = None
    """[N,T,...]"""
    scores: Any = None
    """[N]; higher is better."""
    actions: Any = None
    """[N,T',A]"""
    cost: Cost | None = None
    """For a model that runs elsewhere and measures itself."""
    rewards: Any = None
    """[N,T]; with a stride, each is the sum over that stride's actions."""
    terminated: Any = None
    """[N,T]: whether the episode has ended after each step, as bools or probabilities."""


@runtime_checkable
class WAMAdapter(Protocol):
    """A user's model.

    Optional members: `setup(task_spec)`, called before the first batch and before
    `capabilities` is read; `encode(frames)`, from uint8 [N,T,H,W,3] (a mapping by camera if
    there are several) to latents [N,T,...], or from observations [N,T,O] if `encoder_input` says
    so, and `encode(inputs, batch)` gives a recurrent encoder the history and the actions too;
    `cost(latents, batch)`, its planning cost [N] of any `latents[N,T,...]`, where lower is
    better; `provenance`, a mapping; `preflight()`, a list of what is missing before the model can
    load; `placement`, a `Placement`, if the model runs in another process; and `close()`. A member
    that is None counts as absent.
    """

    @property
    def capabilities(self) -> ModelCapabilities: ...

    def predict(self, batch: Batch) -> Prediction: ...
