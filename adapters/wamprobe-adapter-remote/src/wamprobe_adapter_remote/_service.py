"""The served model: turns requests into calls to its adapter. It knows nothing of sockets."""

import platform
import queue
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

import attrs

from wamprobe.plugin import (
    as_arrays,
    as_numbers,
    describe_model,
    from_data,
    gpu_name,
    load_model,
    model_identity,
    scrub,
    takes_batch,
    timed_prediction,
)
from wamprobe_core import Batch, DirectModel, PredictionError, Registry, TaskSpec, UsageError
from wamprobe_core.plugin import Predictor, blame, digest, release_gpu_memory

from ._codec import MalformedError

_INPUTS = {"predict": (), "encode": ("frames",), "cost": ("latents",)}


@attrs.define
class Client:
    """What the server remembers of one connection."""

    task: TaskSpec | None = None
    replies: queue.SimpleQueue[bytes | str] = attrs.field(factory=queue.SimpleQueue)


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
        self._identity = model_identity(source, {}, self._files["files"])
        self._model: Predictor | None = None
        self._rows = 0

    def answer(self, client: Client, request: Mapping[str, Any]) -> dict[str, Any]:
        try:
            method = request["method"]
            if method == "setup":
                client.task = from_data(TaskSpec, request["task"])
            arguments = [] if method == "setup" else _arguments(method, request)
            if client.task is None:
                raise ValueError("the first method must be setup")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise MalformedError(repr(error)) from None
        if self._model is None or self._model.setup.task != client.task:
            self._model = None  # A setup that fails may have undone the last one.
            self._model = self._loaded.predictor(client.task)
        model = self._model
        if method == "setup":
            return self._describe(model)
        if method == "predict":
            return self._predict(model, *arguments)
        with blame(f"{method}() of the served model {model.id!r}"):
            name = "latents" if method == "encode" else "costs"
            return {name: as_numbers(self._fail, name, getattr(self._adapter, method)(*arguments))}

    def close(self) -> None:
        self._loaded.close()

    def _describe(self, model: Predictor) -> dict[str, Any]:
        server = {"python": platform.python_version()}
        if torch := sys.modules.get("torch"):
            server["torch"] = str(torch.__version__)
        if gpu := gpu_name():
            server["gpu"] = gpu
        declared = model.provenance()
        # Taken before scrubbing, so that `--continue` notices any change.
        server["model_digest"] = digest([self._identity, model_identity(None, declared, {})])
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
            fields = attrs.asdict(as_arrays(prediction, self._fail), recurse=False)
        outputs = {name: x for name, x in fields.items() if name != "cost" and x is not None}
        return {"outputs": outputs, "cost": attrs.asdict(cost)}

    def _fail(self, problem: str) -> NoReturn:
        """Refuse an answer that cannot be sent. The client checks it against the capabilities."""
        raise PredictionError(f"the served model {problem}")


def _has_cuda(model: Predictor) -> bool:
    return bool(model.setup.placement and model.setup.placement.cuda)


def _arguments(method: str, request: Mapping[str, Any]) -> list[Any]:
    """The arguments of the adapter's method. Only an encoder may go without a batch."""
    arguments = [request[name] for name in _INPUTS[method]]
    if method == "encode" and not request.get("batch"):
        return arguments
    batch = Batch(**request["batch"])
    if batch.actions.ndim != 3 or not 0 < len(batch) == len(batch.actions):
        raise ValueError("a batch needs one row of actions for each of its contexts")
    return [*arguments, batch]
