"""True futures with their states, for a read-out to be fitted to.

A simulator makes contexts that no run probes. A recording has only those that are scored, so it is
split into folds, and each fold is read by a read-out that was fitted to the others.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Candidates, Chunk, Task, View, uniform
from wamprobe_core.plugin import AnswerCache, before_end, blame, derive_seeds, hold_last

_FRAMES = 3000
"""Roughly how many frames are rendered, or read from a recording."""
_FEWEST_CONTEXTS, _MOST_CONTEXTS = 20, 400
_CHUNK_PIXELS = 10_000_000
_CANDIDATES = 2
"""Branches that follow the task's candidates, which make contact. One more moves at random."""
_HELD_OUT = 5
"""One in this many contexts or episodes is held out for validation."""


@attrs.frozen(eq=False)
class TrainingSet:
    """C contexts with K true futures of S steps."""

    inputs: Array
    """[C,K,S,...]: what the read-out sees."""
    states: Array
    """[C,K,S,D]"""
    units: Array
    """[C]: the number of each context's episode, or its own where there are no episodes."""

    def select(self, rows: Array) -> "TrainingSet":
        return TrainingSet(self.inputs[rows], self.states[rows], self.units[rows])

    def split(self) -> tuple["TrainingSet", "TrainingSet"]:
        """The training part and the validation part."""
        held = np.unique(self.units, return_inverse=True)[1] % _HELD_OUT == 1
        return self.select(~held), self.select(held)

    def rows(self) -> tuple[Array, Array]:
        """Inputs [N,...] and states [N,D]."""
        count = math.prod(self.states.shape[:3])
        return self.inputs.reshape(count, *self.inputs.shape[3:]), self.states.reshape(count, -1)


def units(task: Task) -> Array:
    """`TrainingSet.units` of every context of a recording."""
    indices = np.arange(task.spec.context_count or 0)
    episodes = task.episodes(indices)
    return indices if episodes is None else np.unique(episodes, return_inverse=True)[1]


def gather(
    task: Task,
    views: Sequence[View],
    stride: int,
    see: Callable[[Chunk], Array],
    cache: AnswerCache,
) -> TrainingSet:
    """A training set whose inputs are what `see` makes of each chunk's truth."""
    parts = []
    for chunk in chunks(task, views, stride, cache):
        pair = [see(chunk), chunk.truth.states[:, :, stride - 1 :: stride]]
        if (terminated := chunk.truth.terminated) is not None:
            kept = before_end(terminated)[:, :, stride - 1 :: stride]
            pair = [hold_last(array, kept) for array in pair]
        parts.append((*pair, chunk.indices))
        chunk.forget()
    inputs, states, indices = map(np.concatenate, zip(*parts, strict=True))
    return TrainingSet(
        inputs, states, units(task)[indices] if task.spec.recorded else np.arange(len(indices))
    )


def chunks(task: Task, views: Sequence[View], stride: int, cache: AnswerCache) -> Iterator[Chunk]:
    """The contexts of the training set, with the branches that are rendered for it."""
    spec = task.spec
    branches = spec.branches if spec.recorded else min(spec.branches, _CANDIDATES) + 1
    wanted = max(_FEWEST_CONTEXTS, _FRAMES // (branches * spec.horizon // stride))
    if spec.recorded:
        count = spec.context_count or 0
        indices = seeds = np.unique(np.linspace(0, count - 1, min(wanted, count)).astype(int))
    else:
        numbers = np.arange(min(wanted, _MOST_CONTEXTS))
        indices = numbers % (spec.context_count or len(numbers))
        seeds = derive_seeds(numbers, "read-out")
    pixels = spec.branches * spec.horizon // stride * sum(math.prod(view.size) for view in views)
    size = max(1, min(spec.chunk_size, _CHUNK_PIXELS // max(pixels, 1)))
    for start in range(0, len(indices), size):
        part = slice(start, start + size)
        with blame(f"task {spec.name!r}"):
            contexts = task.make_contexts(indices[part], seeds[part])
            candidates = task.candidates(contexts)
            if not spec.recorded:
                shape = (1, 2, spec.action_size)
                halves = 2 * uniform(contexts.seeds, "controls", shape) - 1
                controls = halves[:, :, 2 * np.arange(spec.horizon) // spec.horizon]
                random = task.actions_from_controls(contexts, controls)
                actions = np.hstack([candidates.actions[:, :_CANDIDATES], random])
                candidates = Candidates(actions, np.arange(actions.shape[1]).astype(str))
        yield Chunk(task, 0, indices[part], contexts, candidates, views, cache)
