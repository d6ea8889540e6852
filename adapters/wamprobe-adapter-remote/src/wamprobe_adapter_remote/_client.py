"""`--model ws://host:port`: an adapter that forwards to `wamprobe serve` or to openpi."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from wamprobe.plugin import from_data
from wamprobe_core import Array, Batch, ModelCapabilities, Prediction, TaskSpec, UsageError
from wamprobe_core.plugin import Cost, Placement, call_with_options, suggest

from . import _protocol
from ._link import Link, parse_url
from ._openpi import OpenpiLayout, OpenpiPolicy

MAX_TIMEOUT = 7 * 24 * 3600


class RemoteModel:
    """A model on a server. It connects only in `setup`, so that it can be pickled for a worker.

    `timeout` is the seconds that one call may take, and `token_env` the environment variable that
    holds the token. Further options are the fields of `OpenpiLayout`.
    """

    placement = Placement()
    _link: Link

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
        self._openpi: OpenpiPolicy | None = None

    def setup(self, task: TaskSpec) -> None:
        self.close()
        token = _protocol.read_token(self._token_env)
        if not token and self._token_env != _protocol.TOKEN_VARIABLE:
            raise UsageError("token_env must name an environment variable that is set")
        self._link = link = Link(self._url, token, self._timeout)
        if (version := link.greeting.get(_protocol.GREETING)) is None:
            self._openpi = OpenpiPolicy(link, task, self._layout or OpenpiLayout())
            declared, self.provenance = self._openpi.capabilities, self._openpi.provenance
        elif self._layout:
            raise UsageError(
                f"{link.server} is `wamprobe serve`, whose model declares its own inputs; "
                "the options for openpi servers do not apply"
            )
        elif version != _protocol.VERSION:
            raise UsageError(
                f"{link.server} speaks protocol {version!r}, and this side {_protocol.VERSION}; "
                "install one version of wamprobe-adapter-remote on both"
            )
        else:
            spec = json.loads(json.dumps(attrs.asdict(task), default=str))
            with self._reply("setup", task=spec) as reply:
                declared = from_data(ModelCapabilities, reply["capabilities"])
                self.provenance = dict(reply["provenance"])
                self.placement = Placement(cuda=bool(reply["cuda"]))
                self.encode = self._encode if reply["encodes"] else None
                self.cost = self._cost if reply.get("costs") else None
                self._encodes_batch = reply.get("encodes_batch")
        limits = filter(None, (self._max_batch, declared.max_batch))
        self.capabilities = attrs.evolve(declared, max_batch=min(limits, default=None))

    def predict(self, batch: Batch) -> Prediction:
        if self._openpi:
            return self._openpi.predict(batch)
        with self._reply("predict", batch) as reply:
            cost = Cost(**reply["cost"])
            for figure in attrs.astuple(cost):
                _protocol.check_figure(0 if figure is None else figure)
            return Prediction(**reply["outputs"], cost=cost)

    def close(self) -> None:
        if link := vars(self).pop("_link", None):
            link.close()

    def _encode(self, frames: Array | Mapping[str, Array], batch: Batch) -> Any:
        with self._reply("encode", batch if self._encodes_batch else None, frames=frames) as reply:
            return reply["latents"]

    def _cost(self, latents: Array, batch: Batch) -> Any:
        with self._reply("cost", batch, latents=latents) as reply:
            return reply["costs"]

    @contextlib.contextmanager
    def _reply(self, method: str, batch: Batch | None = None, **arguments: Any) -> Iterator[Any]:
        """The server's reply to one call. A failure to read it is the server's fault."""
        fields = None if batch is None else attrs.asdict(batch, recurse=False)
        reply = self._link.ask({"method": method, "batch": fields, **arguments})
        with self._link.reading():
            if "error" in reply:
                raise _protocol.rebuild_error(**reply["error"])
            yield reply


def _layout(options: Mapping[str, Any]) -> OpenpiLayout:
    known = ["timeout", "max_batch", "token_env", *attrs.fields_dict(OpenpiLayout)]
    for name in options:
        if name in ("token", "api_key"):
            raise UsageError(f"the token is no option; put it in {_protocol.TOKEN_VARIABLE}")
        if name not in known:
            raise UsageError(f"a served model has no option {name!r}; {suggest(name, known)}")
    texts = {name: str(value) for name, value in options.items()}
    return call_with_options(OpenpiLayout, texts, "a served model")
