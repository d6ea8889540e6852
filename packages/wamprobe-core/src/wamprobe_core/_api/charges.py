"""What a piece of work will ask of a model, as far as that is known before it is done."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

import attrs

from .setup import Setup
from .spec import View
from .task import Task


@attrs.frozen
class Charge:
    """One line of what `--dry-run` prints. Lines that differ in their counts alone count once."""

    kind: Literal["predict", "encode", "cost", "frames"]
    """The model's method that gets the rows, or frames that are rendered or decoded."""
    purpose: str
    least: int = attrs.field(eq=False)
    """The count if nothing that depends on the answers is asked."""
    most: int = attrs.field(eq=False, default=attrs.Factory(lambda self: self.least, True))
    partner: str | None = None
    """The id of the partner that is asked, if it is not the model itself."""

    def possibly(self) -> "Charge":
        """The same work, where it depends on the answers whether it is done at all."""
        return attrs.evolve(self, least=0)


@attrs.frozen(kw_only=True, eq=False)
class Scope:
    """One model on the chunks of a run that a piece of work reaches."""

    setup: Setup
    task: Task
    spans: Sequence[range]
    """The contexts of each chunk."""
    samples: int
    nfe: int | None
    views: Sequence[View]
    """The views in which the truth is rendered."""
    needs: Collection[Any]
    """Every `Need` of the model's metrics."""
    partners: Sequence[Setup]
    processes: int
    """Each of them repeats the work that is done once per process."""

    @property
    def contexts(self) -> int:
        return sum(map(len, self.spans))

    @property
    def trials(self) -> int:
        """The contexts times the samples."""
        return self.contexts * self.samples

    @property
    def rows(self) -> int:
        """The rows of one question about every branch of every trial. A policy has no branches."""
        is_policy = self.setup.capabilities.outputs == ("actions",)
        return self.trials * (1 if is_policy else self.setup.task.branches)

    def prediction(self) -> list[Charge]:
        """The charges of `Trial.predicted`."""
        return [Charge("predict", "the task's candidates", self.rows)]

    def encoding(self) -> list[Charge]:
        """The charges of `Trial.true_latents`."""
        return [Charge("encode", "the true futures", self.rows)] * self.setup.encodes

    def ranking(self) -> list[Charge]:
        """The charges of `Trial.scores`."""
        is_asked = self.setup.ranks_by_cost and not self.setup.lacks(["ranking"])
        return [Charge("cost", "its predicted futures", self.rows)] * is_asked

    def measuring(self) -> list[Charge]:
        """The charges of `latent_bytes`."""
        rows = 1 if self.setup.placement else self.setup.task.branches
        charge = Charge("predict", "the size of its latents", rows, rows * self.processes)
        return [charge] * self.setup.capabilities.latents

    def frames(self, purpose: str, view: View, least: int, most: int | None = None) -> Charge:
        """A charge for frames in one view."""
        height, width = view.size
        return Charge(
            "frames", f"{purpose} ({view.camera}, {height}×{width})", least, most or least
        )
