"""A trial whose states are the positions that a reader decodes from frames or latents."""

import functools
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, cast

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Futures, Reader, Setup, Task, TaskSpec, Trial, UsageError
from wamprobe_core.plugin import (
    PREDICTION,
    Borrowed,
    Need,
    Outputs,
    Predictor,
    Query,
    Scoring,
    blame,
)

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
    """A trial of read positions. A doubted group is held at its start in truth and prediction."""

    def __init__(self, source: Trial, reader: Reader) -> None:
        self.source, self.reader = source, reader
        setup, chunk = decoded_setup(reader, source.setup), source.chunk
        with blame(f"reader {reader.name!r}"):
            true = _checked(reader.read_truth(source), chunk, setup)
            start = reader.read_start(source) if reader.sees_start(source.setup) else true[:, 0, 0]
            doubts, resolutions = dict(reader.doubts(source)), reader.resolutions(source)
            for name, reason in reader.unreadable(source).items():
                doubts[name] = np.full(len(chunk), reason)
        self._start = np.asarray(start, dtype=np.float64)
        groups = tuple(
            attrs.evolve(group, resolution=resolutions.get(group.name, group.resolution))
            for group in setup.task.state_groups
        )
        setup = attrs.evolve(setup, task=attrs.evolve(setup.task, state_groups=groups))
        none = np.full(len(chunk), "", dtype=object)
        self.doubts = {g.name: np.asarray(doubts.get(g.name, none), object) for g in groups}
        """Texts [C] by group and for the `WHOLE`; empty where the reading can be trusted."""
        self.doubts[WHOLE] = np.asarray(doubts.get(WHOLE, self.doubts_of(self.doubts)), object)
        self._doubted = np.zeros(self._start.shape, dtype=bool)
        for group in groups:
            self._doubted[:, list(group.indices)] = (self.doubts[group.name] != "")[:, None]

        decoded = _DecodedChunk(chunk, setup.task, self._start)
        states = _every_step(self._start, self.masked(true), setup.capabilities.stride)
        returns = chunk.truth.returns if reader.unit == "position" else None
        decoded.truth = Futures(states=states, returns=returns, terminated=chunk.truth.terminated)
        model = cast(Predictor, _DecodedPredictor(self, setup))
        super().__init__(model, decoded, source.sample, source.query.nfe)

    @functools.cached_property
    def answer(self) -> Outputs:
        return self.read(self.source.predicted)

    def has(self, need: Need[Any]) -> bool:
        return super().has(need) or ((need.probe or need == PREDICTION) and self.source.has(need))

    def doubts_of(self, groups: Iterable[str]) -> Array:
        """Texts [C]: the first doubt about any of these groups, or an empty one."""
        each = zip(*(self.doubts[name] for name in groups), strict=True)
        return np.array([next(filter(None, texts), "") for texts in each], dtype=object)

    def read(self, outputs: Outputs, source: Trial | None = None) -> Outputs:
        """Any answer of the model, as states. A `source` has some of this trial's contexts."""
        source = source or self.source
        with blame(f"reader {self.reader.name!r}"):
            states = _checked(self.reader.read(source, outputs), source.chunk, self.setup)
        rows = np.searchsorted(self.chunk.indices, source.chunk.indices)
        return Outputs(states=self.masked(states, rows))

    def masked(self, states: Array, rows: Array | slice = slice(None)) -> Array:
        """`states[C,K,S,D]` with the doubted groups at their start."""
        return np.where(self._doubted[rows, None, None], self._start[rows, None, None], states)


def decoding(reader: Reader) -> Need[DecodedTrial]:
    """The work behind `decode`, for the `needs` of a metric or diagnosis."""
    return Need(DecodedTrial, (reader,))


def decode(reader: Reader, trial: Trial) -> DecodedTrial:
    """The same trial with the read positions as its states, true and predicted."""
    return decoding(reader)(trial)


def with_read_states(model: Predictor, reader: Reader) -> Predictor:
    """`model`, with the task's states that `reader` finds in its outputs beside them."""
    return cast(Predictor, _ReadingPredictor(model, reader))


def _checked(positions: Array, chunk: Chunk, setup: Setup) -> Array:
    positions, width = np.array(positions, dtype=np.float64), setup.task.state_size
    if positions.ndim != 4 or len(positions) != len(chunk) or positions.shape[3] < width:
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


class _DecodedChunk(Chunk):
    """A chunk of read positions, whose borrowed actions come from the `source` chunk."""

    def __init__(self, source: Chunk, spec: TaskSpec, start: Array) -> None:
        task, contexts = _DecodedTask(source.task, spec), attrs.evolve(source.contexts, state=start)
        super().__init__(task, source.seed, source.indices, contexts, source.candidates)
        self.source, self.cache = source, source.cache

    @property
    def borrowed(self) -> Borrowed:
        return self.source.borrowed


class _DecodedTask(Task):
    """Describes and scores read positions. It cannot make contexts or futures."""

    def __init__(self, task: Task, spec: TaskSpec) -> None:
        self._task, self.spec = task, spec

    def context_ids(self, seed: int, indices: Array) -> tuple[str, ...]:
        return self._task.context_ids(seed, indices)

    def episodes(self, indices: Array) -> tuple[str, ...] | None:
        return self._task.episodes(indices)

    def score(self, states: Array, goal: Array) -> Array:
        return self._task.using(Scoring).score(states, goal)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError("a reader holds only the task's own contexts, candidates and true futures")

    make_contexts = propose = rollout = _refuse


class _Wrapper:
    """A predictor that delegates to `_model` whatever it does not override."""

    _model: Predictor

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_model"], name)


class _DecodedPredictor(_Wrapper):
    def __init__(self, trial: DecodedTrial, setup: Setup) -> None:
        # The trial holds this predictor, and a cycle would keep its arrays until Python collects.
        self._trial: DecodedTrial = weakref.proxy(trial)
        self._model = trial.source.model
        self.setup, self.capabilities = setup, setup.capabilities

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        source = self._trial.source
        if len(query.chunk) < len(source.chunk):
            rows = np.searchsorted(source.chunk.indices, query.chunk.indices)
            source = source.shared(_select, rows)
        outputs = self._model.ask(attrs.evolve(query, chunk=source.chunk), one_batch=one_batch)
        return self._trial.read(outputs, source)

    def scores(self, query: Query, outputs: Outputs) -> Array:
        assert outputs.states is not None
        with blame(f"the scorer of task {self.setup.task.name!r}"):
            return query.chunk.task.using(Scoring).score(outputs.states, query.goal)


def _select(trial: Trial, rows: Array) -> Trial:
    chunk = trial.chunk.shared(Chunk.select, rows)
    return Trial(trial.model, chunk, trial.sample, trial.query.nfe)


class _ReadingPredictor(_Wrapper):
    def __init__(self, model: Predictor, reader: Reader) -> None:
        self._model, self._reader = model, reader
        self.capabilities = attrs.evolve(model.capabilities, states=True, state_groups=())
        self.setup = attrs.evolve(model.setup, capabilities=self.capabilities)

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        trial, task = Trial(self._model, query.chunk), self.setup.task
        with blame(f"reader {self._reader.name!r}"):
            unreadable = self._reader.unreadable(trial)
        for name, reason in unreadable.items():
            if name in task.scored_groups:
                raise UsageError(f"the task cannot score model {self._model.id!r}: {reason}")
        outputs = self._model.ask(query, one_batch=one_batch)
        with blame(f"reader {self._reader.name!r}"):
            states = _checked(self._reader.read(trial, outputs), query.chunk, self.setup)
        states[..., task.columns(map(task.group, unreadable))] = np.nan
        return attrs.evolve(outputs, states=states)

    def provenance(self) -> Mapping[str, Any]:
        return {**self._model.provenance(), "states_read_by": self._reader.name}
