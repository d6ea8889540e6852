"""The client's connection: one request, one reply, and a clear error for each way to fail."""

import contextlib
import ipaddress
import socket
import threading
from collections.abc import Iterator
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import connect
from websockets.uri import WebSocketURI, parse_uri

from wamprobe_core import ModelError, UsageError, WAMProbeError

from . import _codec, _protocol


def parse_url(url: str) -> WebSocketURI:
    try:
        return parse_uri(url)
    except (InvalidURI, ValueError):  # Their messages quote the URL, which may hold a password.
        raise UsageError("a served model's address must look like ws://host:port") from None


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


class Link:
    """An open connection. `greeting` is the server's first message."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        uri = parse_url(url)
        self.server = f"the server at {uri.host}:{uri.port}"
        self._timeout = timeout
        # A password in the URL fills the same header.
        self._token = None if uri.user_info else token
        self._cleanup = contextlib.ExitStack()
        headers = {"Authorization": _protocol.authorization(self._token)} if self._token else {}
        proxy: Any = None if is_this_machine(uri.host) else True
        settings = _protocol.socket_settings()
        try:
            opening = connect(
                url, additional_headers=headers, proxy=proxy, open_timeout=timeout, **settings
            )
            self._connection = self._cleanup.enter_context(opening)
        except ImportError:
            raise UsageError(
                f"the environment names a SOCKS proxy for {self.server}; "
                "install python-socks, or add the server to no_proxy"
            ) from None
        except (OSError, ValueError, WebSocketException) as error:
            raise self._not_connected(error) from None
        try:
            self.greeting = self._exchange(None)
        except BaseException:
            self.close()
            raise

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._exchange(_protocol.check_size(_codec.pack(request), "a request"))

    def close(self) -> None:
        self._cleanup.close()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Report a failure to read a message in this block as the server's fault."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"{self.server} sent a malformed message: {cause}") from None

    def _exchange(self, request: bytes | None) -> dict[str, Any]:
        expired = threading.Event()

        def cut() -> None:
            expired.set()
            with contextlib.suppress(OSError):
                self._connection.socket.shutdown(socket.SHUT_RDWR)

        # A timeout on `recv` would not do: sending to a frozen server blocks too.
        watchdog = threading.Timer(self._timeout, cut)
        watchdog.start()
        try:
            if request is not None:
                self._connection.send(request)
            reply = self._connection.recv()
        except ConnectionClosed as error:
            raise (self._timed_out() if expired.is_set() else self._lost(error)) from None
        finally:
            watchdog.cancel()
        if isinstance(reply, str):  # openpi's way to report an error.
            text = _protocol.without(self._token, reply).strip()
            summary, traceback = text.rpartition("\n")[2], text if "\n" in text else ""
            raise _protocol.rebuild_error("model", f"{self.server} failed: {summary}", traceback)
        with self.reading():
            return _codec.unpack(reply)

    def _not_connected(self, error: Exception) -> WAMProbeError:
        if isinstance(error, TimeoutError) and error.errno is None:
            return self._timed_out()
        if isinstance(error, OSError):
            cause = error.strerror or type(error).__name__
            return ModelError(f"cannot reach {self.server} ({cause}); is it running?")
        if not isinstance(error, InvalidStatus):
            return ModelError(
                f"cannot open a WebSocket to {self.server} ({type(error).__name__}); "
                "check the port, the scheme and any proxy"
            )
        status = error.response.status_code
        if status in (401, 403):
            problem = "refused the token" if self._token else "wants a token"
            return UsageError(
                f"{self.server} {problem}; set {_protocol.TOKEN_VARIABLE} to the server's"
            )
        return ModelError(f"{self.server} answered HTTP {status} and opened no WebSocket")

    def _timed_out(self) -> ModelError:
        return ModelError(
            f"{self.server} did not answer within {self._timeout:g} s. If the model needs longer, "
            "add the option timeout=SECONDS"
        )

    def _lost(self, error: ConnectionClosed) -> ModelError:
        if any(end and end.code == CloseCode.MESSAGE_TOO_BIG for end in (error.sent, error.rcvd)):
            return ModelError(f"a message to or from {self.server} was over the size limit")
        advice = "Once it is back, repeat the command with --continue"
        return ModelError(f"lost the connection to {self.server}. {advice}")
