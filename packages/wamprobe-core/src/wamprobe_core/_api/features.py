"""The optional methods of a `Task`. A task just defines them, and inherits from none of these."""

from typing import Protocol

from .._base.arrays import Array
from .spec import View
from .task import Borrowed, Contexts, Futures


class Scoring(Protocol):
    """Feature `scorer`."""

    def score(self, states: Array, goal: Array) -> Array:
        """Returns [C,K] of `states[C,K,T,D]` given `goal[C,G]`, for any T."""


class SuccessTest(Protocol):
    """Lets policies be judged inside a model."""

    def succeeds(self, states: Array, goal: Array) -> Array:
        """The success test, bool [C,K,T], on any `states[C,K,T,D]` given `goal[C,G]`.

        It reads only `spec.scorer_groups`. On true states it must agree with the simulator.
        """


class Observing(Protocol):
    """Lets a policy see predicted states."""

    def observe(self, states: Array) -> tuple[Array, Array]:
        """Observations [...,O] and proprioception [...,P] of `states[...,D]`.

        A column is NaN if it cannot be computed from the states.
        """


class ActionScoring(Protocol):
    """Adds the closed loop's baseline that knows no dynamics."""

    def score_actions(self, contexts: Contexts, actions: Array) -> Array:
        """How directly `actions[C,K,T,A]` head for the goal, [C,K], knowing no dynamics."""


class OtherGoals(Protocol):
    """Feature `goal`."""

    def other_goals(self, contexts: Contexts, seeds: Array) -> Array:
        """Another plausible goal [C,G] for each context."""


class Stepping(Protocol):
    """Feature `simulator`. A task may add `play`, which also gives the `Futures` of that branch."""

    def advance(self, contexts: Contexts, actions: Array) -> Contexts:
        """The contexts after `actions[C,T,A]`, with `step` raised by T."""


class History(Protocol):
    """For models with a history."""

    def past(self, contexts: Contexts, steps: int) -> tuple[Array, Array]:
        """Earlier observations [C,steps,O] and the action [C,steps,A] taken at each."""


class Rendering(Protocol):
    """A task with cameras. It may add `spaced_history`, which heeds `view.stride`."""

    def history_frames(self, contexts: Contexts, view: View, history: int) -> Array:
        """The latest frames [C,history,H,W,3], one action apart, newest last."""


class GoalRendering(Protocol):
    """Feature `goal_frames`."""

    def goal_frames(self, contexts: Contexts, view: View) -> Array:
        """Each scene with `contexts.goal` reached, [C,H,W,3]."""


class Drawing(Protocol):
    """Feature `drawing`."""

    def draw(self, contexts: Contexts, states: Array, view: View) -> Array:
        """Frames [C,K,T,H,W,3] of any `states[C,K,T,D]`."""


class Segmenting(Protocol):
    """A task with `spec.segments`."""

    def segment(self, contexts: Contexts, view: View) -> Array:
        """What each pixel [C,H,W] of the latest frame shows: i + 1 for `spec.segments[i]`, or 0."""


class Borrowing(Protocol):
    """Feature `borrowed`."""

    def borrowed(self, contexts: Contexts) -> Borrowed:
        """Further actions to ask a model about, which have no true future."""


class Noisy(Protocol):
    """Feature `noise`."""

    def redrawn(self, contexts: Contexts, actions: Array, seeds: Array) -> Futures:
        """As `rollout`, with the environment's random numbers drawn anew from `seeds[C]`."""
