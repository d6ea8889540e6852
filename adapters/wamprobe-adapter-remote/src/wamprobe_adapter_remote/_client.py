"""`--model ws://host:port`: an adapter that forwards to `wamprobe serve` or to openpi."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from wamprobe.plugin import from_data
from wamprobe_core import Array, Batch, ModelCapabilities, Prediction, TaskSpec, UsageError
from wamprobe_core.plugin import Cost, Placement, call_with_options, suggest

from . import _protocol
from ._link import Link, parse_url
from ._openpi import OpenpiLayout, OpenpiPolicy

MAX_TIMEOUT = 7 * 24 * 3600


class ServedModel:
    """The model behind `wamprobe serve`, set up for one task."""

    def __init__(self, link: Link, task: TaskSpec) -> None:
        self._link = link
        if (version := link.greeting[_protocol.GREETING]) != _protocol.VERSION:
            raise UsageError(
                f"{link.server} speaks protocol {version!r}, and this side {_protocol.VERSION}; "
                "install one version of wamprobe-adapter-remote on both"
            )
        reply = self._call("setup", task=json.loads(json.dumps(attrs.asdict(task), default=str)))
        with link.reading():
            self.capabilities = from_data(ModelCapabilities, reply["capabilities"])
            self.provenance = dict(reply["provenance"])
            self.placement = Placement(cuda=bool(reply["cuda"]))
            self.encodes = bool(reply["encodes"])
            self._encodes_batch = bool(reply.get("encodes_batch"))
            self.costs = bool(reply.get("costs"))

    def predict(self, batch: Batch) -> Prediction:
        reply = self._call("predict", batch=attrs.asdict(batch, recurse=False))
        with self._link.reading():
            cost = Cost(**reply["cost"])
            for figure in attrs.astuple(cost):
                _protocol.check_figure(0 if figure is None else figure)
            return Prediction(**reply["outputs"], cost=cost)

    def encode(self, frames: Array | Mapping[str, Array], batch: Batch) -> Any:
        fields = attrs.asdict(batch, recurse=False) if self._encodes_batch else None
        reply = self._call("encode", frames=frames, batch=fields)
        with self._link.reading():
            return reply["latents"]

    def cost(self, latents: Array, batch: Batch) -> Any:
        reply = self._call("cost", latents=latents, batch=attrs.asdict(batch, recurse=False))
        with self._link.reading():
            return reply["costs"]

    def _call(self, method: str, **arguments: Any) -> dict[str, Any]:
        reply = self._link.ask({"method": method, **arguments})
        if "error" in reply:
            with self._link.reading():
                raise _protocol.rebuild_error(reply["error"])
        return reply


class RemoteModel:
    """A model on a server. It connects only in `setup`, so that it can be pickled for a worker.

    `timeout` is the seconds that one call may take, and `token_env` the environment variable that
    holds the token. Further options are the fields of `OpenpiLayout`.
    """

    capabilities: ModelCapabilities
    provenance: dict[str, Any]
    placement = Placement()
    encode: Callable[[Any, Batch], Any] | None = None
    cost: Callable[[Array, Batch], Any] | None = None

    def __init__(
        self,
        url: str,
        timeout: float = _protocol.DEFAULT_TIMEOUT,
        max_batch: int | None = None,
        token_env: str = _protocol.TOKEN_VARIABLE,
        **layout: str,
    ) -> None:
        parse_url(url)
        if not 0 < timeout <= MAX_TIMEOUT:
            raise UsageError(f"timeout must be above 0 and at most {MAX_TIMEOUT:,} seconds")
        if max_batch is not None and max_batch < 1:
            raise UsageError(f"max_batch must be 1 or more, not {max_batch}")
        self._url, self._timeout, self._max_batch = url, timeout, max_batch
        self._token_env = token_env
        self._layout = _layout(layout) if layout else None
        self._link: Link | None = None

    def setup(self, task: TaskSpec) -> None:
        self.close()
        token = _protocol.read_token(self._token_env)
        if not token and self._token_env != _protocol.TOKEN_VARIABLE:
            raise UsageError("token_env must name an environment variable that is set")
        self._link = link = Link(self._url, token, self._timeout)
        model: ServedModel | OpenpiPolicy
        if _protocol.GREETING not in link.greeting:
            model = OpenpiPolicy(link, task, self._layout or OpenpiLayout())
        elif self._layout:
            raise UsageError(
                f"{link.server} is `wamprobe serve`, whose model declares its own inputs; "
                "the options for openpi servers do not apply"
            )
        else:
            model = ServedModel(link, task)
            self.encode = model.encode if model.encodes else None
            self.cost = model.cost if model.costs else None
        limits = filter(None, (self._max_batch, model.capabilities.max_batch))
        self.capabilities = attrs.evolve(model.capabilities, max_batch=min(limits, default=None))
        self.provenance, self.placement = model.provenance, model.placement
        self._model = model

    def predict(self, batch: Batch) -> Prediction:
        return self._model.predict(batch)

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None


def _layout(options: Mapping[str, Any]) -> OpenpiLayout:
    known = ["timeout", "max_batch", "token_env", *attrs.fields_dict(OpenpiLayout)]
    for name in options:
        if name in ("token", "api_key"):
            raise UsageError(f"the token is no option; put it in {_protocol.TOKEN_VARIABLE}")
        if name not in known:
            raise UsageError(f"a served model has no option {name!r}; {suggest(name, known)}")
    texts = {name: str(value) for name, value in options.items()}
    return call_with_options(OpenpiLayout, texts, "a served model")
