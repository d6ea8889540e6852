"""The served model: turns requests into calls to its adapter. It knows nothing of sockets."""

import platform
import sys
from collections.abc import Mapping
from typing import Any

import attrs

from wamprobe.plugin import (
    describe_model,
    from_data,
    gpu_name,
    load_model,
    model_identity,
    scrub,
    takes_batch,
    timed_prediction,
    to_numpy,
)
from wamprobe_core import (
    Array,
    Batch,
    DirectModel,
    Prediction,
    PredictionError,
    Registry,
    TaskSpec,
    UsageError,
)
from wamprobe_core.plugin import Predictor, blame, digest, is_out_of_gpu_memory, release_gpu_memory

from ._codec import MalformedError


@attrs.define
class Client:
    """What the server remembers of one connection."""

    task: TaskSpec | None = None


class Service:
    """One adapter for any number of clients. Its methods are called from one thread."""

    def __init__(
        self, source: Any, registry: Registry | None = None, token: str | None = None
    ) -> None:
        # `scrub` removes the private options of these wherever they recur.
        self._specs = [source if isinstance(source, str) else "", f"serve,token={token or ''}"]
        self._loaded = load_model(source, registry)
        self._adapter = self._loaded.model
        if isinstance(self._loaded.model, DirectModel):
            raise UsageError("a reference model needs the task itself, so it cannot be served")
        # Hashed now: training may overwrite the checkpoint while these weights are served.
        self._files = describe_model(source, self._adapter)
        self._digest = model_identity(source, {}, self._files["files"])
        self._model: Predictor | None = None
        self._rows = 0

    def answer(self, client: Client, request: Mapping[str, Any]) -> dict[str, Any]:
        match request:
            case {"method": "setup", "task": dict(task)}:
                client.task = _read(lambda data: from_data(TaskSpec, data), task)
                return self._describe(self._set_up(client.task))
            case {"method": "predict", "batch": dict(batch)} if client.task:
                return self._predict(self._set_up(client.task), _read(_batch, batch))
            case {"method": "encode", "frames": frames} if client.task:
                model = self._set_up(client.task)
                more = [_read(_batch, request["batch"])] if request.get("batch") else []
                with blame(f"encode() of the served model {model.id!r}"):
                    latents = self._adapter.encode(frames, *more)
                    return {"latents": _numbers(model, "latents", latents)}
            case {"method": "cost", "latents": latents, "batch": dict(batch)} if client.task:
                model, given = self._set_up(client.task), _read(_batch, batch)
                with blame(f"cost() of the served model {model.id!r}"):
                    return {"costs": _numbers(model, "costs", self._adapter.cost(latents, given))}
        raise MalformedError("expected the method setup, and after it predict, encode or cost")

    def close(self) -> None:
        self._loaded.close()

    def _set_up(self, task: TaskSpec) -> Predictor:
        """Set the adapter up again if this client's task differs from the last one."""
        if self._model is None or self._model.setup.task != task:
            self._model = None  # A setup that fails may have undone the last one.
            self._model = self._loaded.predictor(task)
        return self._model

    def _describe(self, model: Predictor) -> dict[str, Any]:
        server = {"python": platform.python_version()}
        if torch := sys.modules.get("torch"):
            server["torch"] = str(torch.__version__)
        if gpu := gpu_name():
            server["gpu"] = gpu
        declared = model.provenance()
        # Taken before scrubbing, so that `--continue` notices any change.
        server["model_digest"] = digest([self._digest, model_identity(None, declared)])
        return {
            "capabilities": attrs.asdict(model.capabilities),
            "provenance": scrub({**self._files, **declared, "server": server}, self._specs),
            "cuda": _has_cuda(model),
            "encodes": model.setup.encodes,
            "encodes_batch": model.setup.encodes and takes_batch(self._adapter.encode),
            "costs": model.setup.costs,
        }

    def _predict(self, model: Predictor, batch: Batch) -> dict[str, Any]:
        if len(batch) < self._rows and _has_cuda(model):
            release_gpu_memory()  # Or what the larger batch reserved would count for this one.
        self._rows = len(batch)
        first = batch.context_ids[0]
        with blame(f"the served model {model.id!r}, in the batch that starts at context {first},"):
            prediction, cost = timed_prediction(self._adapter, batch)
            if not isinstance(prediction, Prediction):
                raise PredictionError(
                    f"model {model.id!r} returned {type(prediction).__name__}; "
                    "expected a wamprobe.Prediction"
                )
            outputs = {
                name: _numbers(model, name, value)
                for name, value in attrs.asdict(prediction, recurse=False).items()
                if name != "cost" and value is not None
            }
            return {"outputs": outputs, "cost": attrs.asdict(cost)}


def _has_cuda(model: Predictor) -> bool:
    return bool(model.setup.placement and model.setup.placement.cuda)


def _read(build: Any, fields: dict[str, Any]) -> Any:
    try:
        return build(fields)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise MalformedError(str(error)) from None


def _batch(fields: dict[str, Any]) -> Batch:
    batch = Batch(**fields)
    if batch.actions.ndim != 3 or not 0 < len(batch) == len(batch.actions):
        raise ValueError("a batch needs one row of actions for each of its contexts")
    return batch


def _numbers(model: Predictor, name: str, value: Any) -> Array | dict[str, Any]:
    """An output as it can be sent. The client checks it against the capabilities."""
    if isinstance(value, Mapping):
        return {str(camera): _numbers(model, name, clip) for camera, clip in value.items()}
    try:
        array = to_numpy(value)
    except (TypeError, ValueError) as error:
        if is_out_of_gpu_memory(error):
            raise
        array = None
    if array is None or array.dtype.kind not in "fiub":
        raise PredictionError(f"model {model.id!r} returned {name} that are no array of numbers")
    return array
