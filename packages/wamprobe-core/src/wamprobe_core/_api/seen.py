"""A trial as a reader sees it: the read positions stand where the states would."""

import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from .._base.arrays import Array
from .._base.errors import UsageError, blame
from .chunk import Chunk, Query
from .features import Scoring
from .predictor import Outputs, Predictor
from .setup import Setup
from .spec import TaskSpec, View
from .task import Candidates, Contexts, Futures, Task
from .trial import PREDICTION, Need, Trial

if TYPE_CHECKING:
    from .reader import Reader

_KEPT = {"noop", "goal", "returns", "scorer"}
"""The features that hold for read positions too."""


def seen_setup(reader: "Reader", setup: Setup) -> Setup:
    """A model of the reader's groups and nothing else, on a task with those groups."""
    task, groups = setup.task, reader.groups(setup)
    provides = _KEPT & set(task.provides)
    if reader.unit != "position":
        provides -= {"scorer", "returns"}
    if reader.sees_start(setup):
        provides.add("initial_state")
    spec = attrs.evolve(
        task,
        state_groups=groups,
        provides=provides,
        cameras={},
        segments=(),
        scorer_groups=(),
        observed_groups=(),
    )
    model = setup.capabilities
    outputs: dict[str, Any] = {**dict.fromkeys(model.outputs, False), "states": True}
    capabilities = attrs.evolve(
        model,
        **outputs,
        state_groups=(),
        cameras=(),
        wants_goal_frames=False,
    )
    return Setup(spec, capabilities, setup.answers_again, sees_truth=setup.sees_truth)


class DecodedTrial(Trial):
    """Where the reader doubts a group, that group stands still in truth and prediction alike."""

    def __init__(self, source: Trial, reader: "Reader") -> None:
        self.source, self.reader = source, reader
        setup, chunk = reader.setup(source.setup), source.chunk
        with blame(f"reader {reader.name!r}"):
            true = _checked(reader.read_truth(source), source.query, setup)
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
        """Texts [C] by group, and under "" for all groups together; empty where there is none."""
        first = [next(filter(None, texts), "") for texts in zip(*self.doubts.values(), strict=True)]
        self.doubts[""] = np.asarray(doubts.get("", first), dtype=object)
        self._doubted = np.zeros(self._start.shape, dtype=bool)
        for group in groups:
            self._doubted[:, list(group.indices)] = (self.doubts[group.name] != "")[:, None]

        seen = Chunk(
            _SeenTask(chunk.task, setup.task),
            chunk.seed,
            chunk.indices,
            attrs.evolve(chunk.contexts, state=self._start),
            chunk.candidates,
            cache=chunk.cache,
        )
        states = _every_step(self._start, self.masked(true), setup.capabilities.stride)
        returns = chunk.truth.returns if reader.unit == "position" else None
        seen.truth = Futures(states=states, returns=returns)
        model: Any = _SeenPredictor(self, setup)
        super().__init__(model, seen, source.sample, source.query.nfe)

    @property
    def predicted(self) -> Outputs:
        return self.shared(DecodedTrial._read_prediction)

    def has(self, need: Need[Any]) -> bool:
        return super().has(need) or ((need.probe or need == PREDICTION) and self.source.has(need))

    def seen(self, source: Trial, query: Query, outputs: Outputs) -> Outputs:
        """The model's `outputs` as states. `source` has some or all of this trial's contexts."""
        with blame(f"reader {self.reader.name!r}"):
            states = _checked(self.reader.read(source, outputs), query, self.setup)
        rows = np.searchsorted(self.chunk.indices, source.chunk.indices)
        return Outputs(states=self.masked(states, rows))

    def masked(self, states: Array, rows: Array | slice = slice(None)) -> Array:
        """`states[C,K,S,D]` with the doubted groups at their start."""
        return np.where(self._doubted[rows, None, None], self._start[rows, None, None], states)

    def instead(self, states: Array) -> Trial:
        """The trial of a model that is read as `states[C,K,S,D]`."""
        return _Given(self, Outputs(states=states))

    def _read_prediction(self) -> Outputs:
        return self.seen(self.source, self.query, self.source.predicted)


class _Given(Trial):
    def __init__(self, seen: DecodedTrial, outputs: Outputs) -> None:
        super().__init__(seen.model, seen.chunk, seen.sample)
        self._outputs = outputs

    @property
    def predicted(self) -> Outputs:
        return self._outputs


def _checked(positions: Array, query: Query, setup: Setup) -> Array:
    positions = np.asarray(positions, dtype=np.float64)
    width = setup.task.state_size
    if positions.ndim != 4 or len(positions) != len(query.chunk) or positions.shape[3] < width:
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


class _SeenTask(Task):
    """Describes and scores read positions. It makes nothing new."""

    def __init__(self, task: Task, spec: TaskSpec) -> None:
        self._task, self.spec = task, spec

    def context_ids(self, seed: int, indices: Array) -> tuple[str, ...]:
        return self._task.context_ids(seed, indices)

    def episodes(self, indices: Array) -> tuple[str, ...] | None:
        return self._task.episodes(indices)

    def score(self, states: Array, goal: Array) -> Array:
        return self._task.using(Scoring).score(states, goal)

    def make_contexts(self, indices: Array, seeds: Array) -> Contexts:
        raise UsageError("a reader makes no contexts")

    def propose(self, contexts: Contexts, seeds: Array, count: int) -> Candidates:
        raise UsageError("a reader proposes no actions")

    def rollout(self, contexts: Contexts, actions: Array, views: Sequence[View] = ()) -> Futures:
        raise UsageError("a reader holds the true futures of the task's own candidates only")


class _Wrapper:
    """A predictor that leaves to `_model` all that it does not change."""

    _model: Predictor

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_model"], name)


class _SeenPredictor(_Wrapper):
    def __init__(self, trial: DecodedTrial, setup: Setup) -> None:
        # The trial holds this predictor, and a cycle would keep its arrays until Python collects.
        self._trial: DecodedTrial = weakref.proxy(trial)
        self._model = trial.source.model
        self.setup, self.capabilities = setup, setup.capabilities

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        source = self._trial.source
        if len(query.chunk) < len(source.chunk):
            source = source.shared(
                _part, np.searchsorted(source.chunk.indices, query.chunk.indices)
            )
        outputs = self._model.ask(attrs.evolve(query, chunk=source.chunk), one_batch=one_batch)
        return self._trial.seen(source, query, outputs)

    def scores(self, query: Query, outputs: Outputs) -> Array:
        assert outputs.states is not None
        with blame(f"the scorer of task {self.setup.task.name!r}"):
            return query.chunk.task.using(Scoring).score(outputs.states, query.goal)


def _part(trial: Trial, rows: Array) -> Trial:
    chunk = trial.chunk.shared(Chunk.select, rows)
    return Trial(trial.model, chunk, trial.sample, trial.query.nfe)


class _ReadingPredictor(_Wrapper):
    def __init__(self, model: Predictor, reader: "Reader") -> None:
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
            states = _checked(self._reader.read(trial, outputs), query, self.setup).copy()
        states[..., task.columns(map(task.group, unreadable))] = np.nan
        return attrs.evolve(outputs, states=states)

    def provenance(self) -> Mapping[str, Any]:
        return {**self._model.provenance(), "states_read_by": self._reader.name}


def reading_predictor(model: Predictor, reader: "Reader") -> Predictor:
    """`model`, giving the states that `reader` finds in its outputs."""
    predictor: Any = _ReadingPredictor(model, reader)
    return predictor  # type: ignore[no-any-return]
