"""A model as the loop holds it: asked about whole chunks, batched and validated."""

import gc
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from .._api.adapter import OUTPUTS, Batch, Cost, ModelCapabilities, Prediction, WAMAdapter
from .._api.chunk import Query
from .._api.setup import Setup
from .._api.spec import TaskSpec
from .._base.arrays import Array, floats_or_none, read_only, read_only_or_none
from .._base.errors import PredictionError, UsageError, blame
from .cost import cuda_available, measure
from .validation import Validator

DEFAULT_ROWS = 64
"""Rows per call without `max_batch`: few enough that a slow model's work is saved often."""

Arrays = dict[str, Array]


class DirectModel(ABC):
    """A model that answers whole queries and may see the task.

    Reference models and stored predictions are of this kind. A user's model never is.
    """

    callable = True
    """False if it can answer nothing but the task's own candidates."""

    @abstractmethod
    def bind(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        """Its capabilities on this task. `wanted` has the outputs, stride and cameras in demand."""

    @abstractmethod
    def answer(self, query: Query) -> Prediction:
        """Like `predict`, with the leading axes [C,K] in place of [N]."""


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
    """[C,K,T',A]. K is 1 for a model that gives actions alone, as it sees no difference."""

    def arrays(self) -> Arrays:
        """What is there, by name, with one `frames.<camera>` per camera."""
        fields = attrs.asdict(self, recurse=False)
        fields.update({f"frames.{camera}": clip for camera, clip in fields.pop("frames").items()})
        return {name: array for name, array in fields.items() if array is not None}


class Model:
    """Wraps an adapter or a `DirectModel` for one task."""

    def __init__(
        self,
        adapter: WAMAdapter | DirectModel,
        task: TaskSpec,
        wanted: ModelCapabilities | None = None,
        model_id: str | None = None,
    ) -> None:
        self.adapter = adapter
        with blame(f"setting up model {model_id or type(adapter).__name__!r}"):
            capabilities = _capabilities(adapter, task, wanted)
        self.capabilities = attrs.evolve(capabilities, model_id=model_id or capabilities.model_id)
        self.id = self.capabilities.model_id
        self.setup = Setup(
            task,
            self.capabilities,
            callable=not isinstance(adapter, DirectModel) or adapter.callable,
            encodes=callable(getattr(adapter, "encode", None)),
            direct=isinstance(adapter, DirectModel),
            cuda=bool(getattr(adapter, "cuda_available", cuda_available())),
        )
        self.setup.check()
        self.remember: Callable[[Callable[[], Arrays]], Arrays] = lambda call: call()
        """Wraps each call, so that a resumed run can supply saved answers."""
        self._rows_that_fit = self.capabilities.max_batch or sys.maxsize

    def ask(self, query: Query, *, one_batch: bool = False) -> Outputs:
        """Answer for every branch. `one_batch` asks for all at once, up to `max_batch`."""
        if self.capabilities.outputs == ("actions",):
            query = attrs.evolve(query, actions=query.actions[:, :1], names=query.names[:, :1])
        if isinstance(self.adapter, DirectModel):
            with blame(f"model {self.id!r}"):
                prediction = flatten(self.adapter.answer(query))
            arrays = self._validator(query, range(query.names.size)).check(prediction)
        else:
            arrays = self._in_calls(query, self._predict, one_batch)
        return self._outputs(query, arrays)

    def encode(self, query: Query, frames: Mapping[str, Array]) -> Array:
        """Latents [C,K,S,...] of `frames[C,K,S,H,W,3]` per camera."""
        clips = {camera: clip.reshape(-1, *clip.shape[2:]) for camera, clip in frames.items()}

        def call(query: Query, rows: range) -> Arrays:
            given = {camera: read_only(clip[list(rows)]) for camera, clip in clips.items()}
            encode = self.adapter.encode  # type: ignore[union-attr]
            latents = encode(given if len(given) > 1 else next(iter(given.values())))
            return {"latents": self._validator(query, rows).latents("encode() latents", latents)}

        latents = self._in_calls(query, call, one_batch=False)["latents"]
        return read_only(latents.reshape(*query.names.shape, *latents.shape[1:]))

    def scores(self, query: Query, outputs: Outputs) -> Array:
        """[C,K]: the model's own scores, else the task's scorer on its predicted states."""
        if outputs.scores is not None:
            return outputs.scores
        assert outputs.states is not None
        with blame(f"the scorer of task {self.setup.task.name!r}"):
            scores = query.chunk.task.score(outputs.states, query.goal)
            if not np.isfinite(scores).all():
                raise ValueError(f"the states of model {self.id!r} have no finite score")
        return scores

    def batch(self, query: Query, rows: range) -> Batch:
        """What the adapter sees. Row r is branch r % K of context r // K."""
        chunk, model = query.chunk, self.capabilities
        contexts = chunk.contexts
        context, branch = np.divmod(np.asarray(rows), query.names.shape[1])
        positions = context.tolist()
        optional: dict[str, Any] = {}
        if model.states or model.wants_state:
            optional["state"] = contexts.state[context]
        if model.history > 1:
            observations, actions = chunk.past(model.history - 1)
            optional.update(past_observations=observations[context], past_actions=actions[context])
        views = self.setup.views
        if model.wants_goal_frames:
            optional["goal_frames"] = {
                view.camera: chunk.goal_frames(view, query.goal)[context] for view in views
            }
        return Batch(
            context_ids=[chunk.ids[row] for row in positions],
            action_names=query.names[context, branch].tolist(),
            actions=query.actions[context, branch],
            horizon=query.actions.shape[2],
            seeds=query.seeds[context],
            nfe=query.nfe or max(model.nfe, default=None),
            goal=query.goal[context],
            instructions=[contexts.instructions[row] for row in positions],
            observation=contexts.observation[context],
            proprio=contexts.proprio[context],
            frames={v.camera: chunk.history_frames(v, model.history)[context] for v in views},
            **optional,
        )

    def cost(self, query: Query, rows: range) -> Cost:
        """Time and memory of one call on these rows, without building the batch."""
        assert not isinstance(self.adapter, DirectModel)
        batch = self.batch(query, rows)
        with blame(f"model {self.id!r}"):
            return measure(self.adapter, batch)[1]

    def _predict(self, query: Query, rows: range) -> Arrays:
        assert not isinstance(self.adapter, DirectModel)
        return self._validator(query, rows).check(self.adapter.predict(self.batch(query, rows)))

    def _in_calls(
        self, query: Query, call: Callable[[Query, range], Arrays], one_batch: bool
    ) -> Arrays:
        total, branches = query.names.size, query.names.shape[1]
        size = self.capabilities.max_batch or (total if one_batch else DEFAULT_ROWS)
        if size > branches:
            size -= size % branches
        parts = []
        for rows in _split(range(total), size):
            first = query.chunk.ids[rows.start // branches]
            with blame(f"model {self.id!r}, in the batch that starts at context {first},"):
                parts.append(self.remember(lambda: self._fit(query, rows, call)))  # noqa: B023
        return self._join(parts)

    def _fit(self, query: Query, rows: range, call: Callable[[Query, range], Arrays]) -> Arrays:
        """Make the call, in ever smaller parts while the GPU runs out of memory."""
        while True:
            size = min(len(rows), self._rows_that_fit)
            try:
                return self._join([call(query, part) for part in _split(rows, size)])
            except Exception as error:
                if size == 1 or not _out_of_gpu_memory(error):
                    raise
            self._rows_that_fit = size // 2
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()

    def _join(self, parts: list[Arrays]) -> Arrays:
        if len(parts) == 1:
            return parts[0]
        for name in parts[0]:
            if len(shapes := {part[name].shape[1:] for part in parts}) > 1:
                raise PredictionError(
                    f"model {self.id!r} returned {name} of changing shapes: {sorted(shapes)}"
                )
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _validator(self, query: Query, rows: range) -> Validator:
        horizon = query.actions.shape[2]
        return Validator(self.setup, query.chunk.ids, query.names, horizon, rows.start, rows.stop)

    def _outputs(self, query: Query, arrays: Arrays) -> Outputs:
        shaped = {n: a.reshape(*query.names.shape, *a.shape[1:]) for n, a in arrays.items()}
        frames = {
            name.removeprefix("frames."): read_only(shaped.pop(name))
            for name in list(shaped)
            if name.startswith("frames.")
        }
        if "states" in shaped and (declared := self.capabilities.state_groups):
            given = shaped["states"]
            columns = [index for group in self.setup.groups for index in group.indices]
            if declared == "observation":
                given = query.chunk.task.state_from_observation(given)[..., columns]
            shaped["states"] = np.full((*given.shape[:3], self.setup.task.state_size), np.nan)
            shaped["states"][..., columns] = given
        return Outputs(frames=frames, **shaped)


def _capabilities(adapter: Any, task: TaskSpec, wanted: ModelCapabilities | None) -> Any:
    if isinstance(adapter, DirectModel):
        return adapter.bind(task, wanted or everything(task))
    name = type(adapter).__name__
    if not callable(getattr(adapter, "predict", None)):
        advice = "it needs `capabilities` and `predict(batch)`"
        if hasattr(adapter, "forward"):
            advice += "; wrap a torch module in TorchAdapter, or use --model torch,module=..."
        raise UsageError(f"{name} is no adapter: {advice}")
    if hasattr(adapter, "setup"):
        adapter.setup(task)
    capabilities = getattr(adapter, "capabilities", None)
    if not isinstance(capabilities, ModelCapabilities):
        raise UsageError(f"{name}.capabilities must be a wamprobe.ModelCapabilities")
    if not capabilities.outputs:
        raise UsageError(
            f"model {capabilities.model_id!r} declares no output; set one of {', '.join(OUTPUTS)}"
        )
    return capabilities


def everything(task: TaskSpec, frames: bool = True) -> ModelCapabilities:
    """All that the task can judge, as the template for a `DirectModel`."""
    return ModelCapabilities(
        "wanted", states=bool(task.state_groups), frames=frames and bool(task.cameras)
    )


def flatten(prediction: Prediction) -> Prediction:
    """From the leading axes [C,K] to [N]."""

    def rows(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: rows(item) for key, item in value.items()}
        return value.reshape(-1, *value.shape[2:]) if isinstance(value, np.ndarray) else value

    return Prediction(**rows(attrs.asdict(prediction, recurse=False)))


def _split(rows: range, size: int) -> Iterator[range]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _out_of_gpu_memory(error: Exception) -> bool:
    return type(error).__name__ == "OutOfMemoryError" or "CUDA out of memory" in str(error)
