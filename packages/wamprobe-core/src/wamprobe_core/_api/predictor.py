"""A model as metrics see it: asked about whole chunks, with its answers already checked."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import attrs

from .._base.arrays import Array, floats_or_none, read_only_or_none
from .._base.devices import Cost
from .adapter import ModelCapabilities
from .chunk import Query
from .setup import Setup


@attrs.frozen(kw_only=True, eq=False)
class Outputs:
    """A validated answer. S is the horizon over the model's stride."""

    states: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K,S,D] in the task's layout; NaN in groups that the model does not predict."""
    frames: dict[str, Array] = attrs.field(factory=dict)
    """[C,K,S,H,W,3] per camera, uint8."""
    latents: Array | None = attrs.field(default=None, converter=read_only_or_none)
    """[C,K,S,...]"""
    scores: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K]"""
    actions: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K,T',A]. K is 1 for a model that gives only actions, as it ignores the candidates."""
    rewards: Array | None = attrs.field(default=None, converter=floats_or_none)
    """[C,K,S], each the sum over one stride."""
    terminated: Array | None = None
    """[C,K,S]: true from the step on at which the model first predicts the end."""
    diverged: Array | None = None
    """[C,K,S]: true from the first step on that was not finite, or None if there is none. Those
    steps hold the start in place of their states, and 0 in every other output."""

    def map_steps(self, change: Callable[[Array], Array]) -> "Outputs":
        """With `change` applied to each output that has steps, [C,K,S,...]."""
        names = ("states", "latents", "rewards", "terminated", "diverged")
        changed = {n: change(getattr(self, n)) for n in names if getattr(self, n) is not None}
        frames = {camera: change(clip) for camera, clip in self.frames.items()}
        return attrs.evolve(self, frames=frames, **changed)

    def first(self, steps: int) -> "Outputs":
        """A copy with every output cut to its first `steps` steps."""
        return self.map_steps(lambda array: array[:, :, :steps])

    def arrays(self) -> dict[str, Array]:
        """The outputs that are present, by name, with one `frames.<camera>` per camera."""
        fields = attrs.asdict(self, recurse=False)
        fields.update({f"frames.{camera}": clip for camera, clip in fields.pop("frames").items()})
        return {name: array for name, array in fields.items() if array is not None}


class Predictor(Protocol):
    """One model, set up for one task. `setup` says which of these methods apply to it."""

    id: str
    """The model's name in the record."""
    setup: Setup
    """All that is known of the model and the task before the first prediction."""
    capabilities: ModelCapabilities
    """What the model declares on this task."""

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        """Answer for every branch. `one_batch` asks for all at once, up to `max_batch`."""

    def scores(self, query: Query, outputs: Outputs) -> Array:
        """[C,K]: the model's own scores, else its summed rewards, else minus its cost, else the
        task's scorer on its predicted states."""

    def encode(self, query: Query, inputs: Mapping[str, Array]) -> Array:
        """Latents [C,K,S,...] of `setup.encoder_inputs(futures)`, where `setup.encodes`."""

    def cost(self, query: Query, latents: Array) -> Array:
        """The model's planning cost [C,K] of any `latents[C,K,S,...]`, where `setup.costs`."""

    def time(self, query: Query, rows: range) -> Cost:
        """The cost of one call on these rows, where the model has a `setup.placement`.

        Building the batch is not counted.
        """

    def provenance(self) -> Mapping[str, Any]:
        """What the model says of itself. Secrets have not been removed from it."""
