"""A trial whose states are the positions that a reader decodes from frames or latents."""

import copy
import functools
from collections.abc import Iterable
from typing import Any, Self, cast

import attrs
import numpy as np

from wamprobe_core import Array, Futures, Reader, Setup, Trial, UsageError
from wamprobe_core.plugin import Need, Outputs, Predictor, Query, Scoring, blame

from ._groups import WHOLE


def decoded_setup(reader: Reader, setup: Setup) -> Setup:
    """The setup in which the task has, and the model predicts, only the reader's groups."""
    kept = {"noop", "goal", "borrowed", "terminated"}
    if reader.unit == "position":
        kept |= {"scorer", "returns", "noise"}
    provides = kept & set(setup.task.provides)
    if reader.sees_start(setup):
        provides.add("initial_state")
    spec = attrs.evolve(
        setup.task,
        state_groups=reader.groups(setup),
        provides=provides,
        cameras={},
        segments=(),
        scorer_groups=(),
        observed_groups=(),
    )
    outputs: dict[str, Any] = {**dict.fromkeys(setup.capabilities.outputs, False), "states": True}
    capabilities = attrs.evolve(
        setup.capabilities, **outputs, state_groups=(), cameras=(), wants_goal_frames=False
    )
    return attrs.evolve(setup, task=spec, capabilities=capabilities, encodes=False, costs=False)


class DecodedTrial(Trial):
    """A trial of read positions. A doubted group is held at its start in truth and prediction.

    Its `setup` and its chunk's `spec` describe the positions. Its chunk holds the futures of
    the candidates alone, so other futures must come from `source.chunk`.
    """

    def __init__(self, source: Trial, reader: Reader) -> None:
        self.source, self.reader = source, reader
        setup, chunk = decoded_setup(reader, source.setup), source.chunk
        with blame(f"reader {reader.name!r}"):
            true = _checked(reader.read_truth(source), len(chunk), setup)
            start = reader.read_start(source) if reader.sees_start(source.setup) else true[:, 0, 0]
            doubts, resolutions = dict(reader.doubts(source)), reader.resolutions(source)
            for name, reason in reader.unreadable(source).items():
                doubts[name] = np.full(len(chunk), reason)
        decoded = chunk.at(attrs.evolve(chunk.contexts, state=start), chunk.candidates)
        super().__init__(source.model, decoded, source.sample, source.query.nfe)
        groups = tuple(
            attrs.evolve(group, resolution=resolutions.get(group.name, group.resolution))
            for group in setup.task.state_groups
        )
        self.task = decoded.spec = attrs.evolve(setup.task, state_groups=groups)
        self.setup = attrs.evolve(setup, task=self.task)

        none = np.full(len(chunk), "", dtype=object)
        self.doubts = {g.name: np.asarray(doubts.get(g.name, none), object) for g in groups}
        """Texts [C] by group and for the `WHOLE`; empty where the reading can be trusted."""
        self.doubts[WHOLE] = np.asarray(doubts.get(WHOLE, self.doubts_of(self.doubts)), object)
        start = decoded.contexts.state
        self._doubted = np.zeros(start.shape, dtype=bool)
        for group in groups:
            self._doubted[:, list(group.indices)] = (self.doubts[group.name] != "")[:, None]

        states = _every_step(start, self.masked(true), setup.capabilities.stride)
        returns = chunk.truth.returns if reader.unit == "position" else None
        decoded.truth = Futures(states=states, returns=returns, terminated=chunk.truth.terminated)

    @functools.cached_property
    def answer(self) -> Outputs:
        return self.read(self.source.predicted)

    def ask(self, **changes: Any) -> Outputs:
        return self.read(self.source.ask(**changes))

    def score(self, outputs: Outputs) -> Array:
        assert outputs.states is not None
        with blame(f"the scorer of task {self.task.name!r}"):
            return self.chunk.task.using(Scoring).score(outputs.states, self.query.goal)

    def predicting(self, states: Array) -> Self:
        """The same trial, had the model's only answer been read as `states[C,K,S,D]`."""
        other = copy.copy(self)
        vars(other).pop("scores", None)
        other._memo, other.later_samples, other.answer = {}, {}, Outputs(states=states)
        return other

    def doubts_of(self, groups: Iterable[str]) -> Array:
        """Texts [C]: the first doubt about any of these groups, or an empty one."""
        each = zip(*(self.doubts[name] for name in groups), strict=True)
        return np.array([next(filter(None, texts), "") for texts in each], dtype=object)

    def read(self, outputs: Outputs) -> Outputs:
        """Any answer of the model, as states."""
        return Outputs(states=self.masked(_read(self.reader, self.source, outputs, self.setup)))

    def masked(self, states: Array) -> Array:
        """`states[C,K,S,D]` with the doubted groups at their start."""
        start = self.chunk.contexts.state
        return np.where(self._doubted[:, None, None], start[:, None, None], states)


def decoding(reader: Reader) -> Need[DecodedTrial]:
    """The work behind `decode`, for the `needs` of a metric or diagnosis."""
    return Need(DecodedTrial, (reader,))


def decode(reader: Reader, trial: Trial) -> DecodedTrial:
    """The same trial with the read positions as its states, true and predicted."""
    return decoding(reader)(trial)


def with_read_states(model: Predictor, reader: Reader) -> Predictor:
    """`model`, with the task's states that `reader` finds in its outputs beside them."""
    return cast(Predictor, _ReadingPredictor(model, reader))


def _read(reader: Reader, trial: Trial, outputs: Outputs, setup: Setup) -> Array:
    with blame(f"reader {reader.name!r}"):
        return _checked(reader.read(trial, outputs), len(trial.chunk), setup)


def _checked(positions: Array, contexts: int, setup: Setup) -> Array:
    positions, width = np.array(positions, dtype=np.float64), setup.task.state_size
    if positions.ndim != 4 or len(positions) != contexts or positions.shape[3] < width:
        raise ValueError(f"it must give positions [C,K,S,{width}], not {list(positions.shape)}")
    if not np.isfinite(positions).all():
        raise ValueError("a position is not finite; say through doubts() what it cannot read")
    return positions


def _every_step(start: Array, states: Array, stride: int) -> Array:
    """[C,K,T,D] from `states[C,K,S,D]`, on straight lines between the steps that were read."""
    if stride == 1:
        return states
    steps = np.arange(1, states.shape[2] * stride + 1)
    later, to_go = (steps - 1) // stride, (-steps % stride / stride)[:, None]
    first = np.broadcast_to(start[:, None, None], states[:, :, :1].shape)
    earlier = np.concatenate([first, states], axis=2)[:, :, later]
    return np.asarray(to_go * earlier + (1 - to_go) * states[:, :, later])


class _ReadingPredictor:
    def __init__(self, model: Predictor, reader: Reader) -> None:
        self._model, self._reader = model, reader
        self.capabilities = attrs.evolve(model.capabilities, states=True, state_groups=())
        self.setup = attrs.evolve(model.setup, capabilities=self.capabilities)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_model"], name)

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        trial, task = Trial(self._model, query.chunk), self.setup.task
        with blame(f"reader {self._reader.name!r}"):
            unreadable = self._reader.unreadable(trial)
        for name, reason in unreadable.items():
            if name in task.scored_groups:
                raise UsageError(f"the task cannot score model {self._model.id!r}: {reason}")
        outputs = self._model.ask(query, one_batch=one_batch)
        states = _read(self._reader, trial, outputs, self.setup)
        states[..., task.columns(map(task.group, unreadable))] = np.nan
        return attrs.evolve(outputs, states=states)
