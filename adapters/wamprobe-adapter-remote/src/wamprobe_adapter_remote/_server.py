"""The WebSocket side of `wamprobe serve`: who may connect, and one model call at a time."""

import contextlib
import hmac
import ipaddress
import queue
import socket
import sys
import threading
from http import HTTPStatus

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from wamprobe_core import ModelError, UsageError, WAMProbeError
from wamprobe_core.plugin import blame, release_gpu_memory

from . import _codec, _protocol
from ._service import Client, Service

_SHUTDOWN_SECONDS = 2


def check_exposure(address: str, token: str | None) -> None:
    if not token and not ipaddress.ip_address(address).is_loopback:
        raise UsageError(
            f"other machines can reach {address}, so serving there needs a token; set "
            f"{_protocol.TOKEN_VARIABLE} to the same long random text on both sides"
        )


def listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
        check_exposure(str(address[0]), token)
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot listen on {host}:{port}: {error}") from None


class Server:
    """Connections get a thread each. The model runs in the thread that calls `run`.

    That is the thread that loaded it, so per-thread state (torch's grad mode and current device,
    an OpenGL context) is as it would be in process.
    """

    def __init__(self, service: Service, listener: socket.socket, token: str | None) -> None:
        self._service = service
        self._token = token
        self._jobs: queue.SimpleQueue[tuple[Client, bytes | str] | None] = queue.SimpleQueue()
        self._sockets = serve(
            self._converse,
            sock=listener,
            process_request=self._admit,
            server_header=None,
            open_timeout=_protocol.DEFAULT_TIMEOUT,  # A model that holds the GIL delays handshakes.
            **_protocol.socket_settings(),
        )

    def run(self) -> None:
        """Serve until `stop` or an interrupt."""
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        try:
            while job := self._jobs.get():
                client, message = job
                client.replies.put(self._reply(client, message))
        finally:
            # `shutdown` waits for every connection's thread, and one with a queued job never ends.
            closing = threading.Thread(target=self._sockets.shutdown, daemon=True)
            closing.start()
            closing.join(_SHUTDOWN_SECONDS)

    def stop(self) -> None:
        self._jobs.put(None)

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if "Origin" in request.headers:  # Browsers always send it, and other clients do not.
            return connection.respond(HTTPStatus.FORBIDDEN, "Web pages may not connect.\n")
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if self._token:
            given = ",".join(request.headers.get_all("Authorization"))
            expected = _protocol.authorization(self._token)
            if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
                return connection.respond(HTTPStatus.UNAUTHORIZED, "A token is needed.\n")
        return None

    def _converse(self, connection: ServerConnection) -> None:
        client = Client()
        with contextlib.suppress(ConnectionClosed):
            connection.send(_codec.pack({_protocol.GREETING: _protocol.VERSION}))
            for message in connection:
                self._jobs.put((client, message))
                connection.send(reply := client.replies.get())
                if isinstance(reply, str):
                    connection.close(CloseCode.POLICY_VIOLATION, "malformed request")
                    return

    def _reply(self, client: Client, message: bytes | str) -> bytes | str:
        """The packed reply. A malformed request gets text instead, as openpi sends its errors."""
        try:
            with blame("the server"):
                try:
                    answer = self._service.answer(client, _codec.unpack(message))
                except _codec.MalformedError as error:
                    return f"malformed request to `wamprobe serve`: {error}"
                return _protocol.check_size(_codec.pack(answer), "the model's answer")
        except WAMProbeError as error:
            described = _protocol.describe_error(error, self._token)
            failed = isinstance(error, ModelError)
        print(f"{described['traceback']}Error: {described['message']}", file=sys.stderr)
        if failed:  # Only now has the traceback let go of the call's tensors.
            release_gpu_memory()
        return _codec.pack({"error": described})
