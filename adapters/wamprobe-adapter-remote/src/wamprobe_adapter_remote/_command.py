"""`wamprobe serve`."""

import contextlib

import click

from wamprobe.cli import current_registry

from . import _protocol
from ._server import Server, listen
from ._service import Service


@click.command()
@click.option(
    "--model",
    required=True,
    metavar="NAME[,key=value...]",
    help="A registered name, file.py:attr or package.module:attr.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one."
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help=f"Any address but loopback needs a token in {_protocol.TOKEN_VARIABLE}.",
)
def serve(model: str, port: int, host: str) -> None:
    """Serve a model from its own environment, to be probed as --model ws://HOST:PORT."""
    token = _protocol.read_token()
    # The port comes first, as a large model takes minutes to load.
    with (
        listen(host, port, token) as listener,
        contextlib.closing(Service(model, current_registry(), token)) as service,
        contextlib.suppress(KeyboardInterrupt),
    ):
        server = Server(service, listener, token)
        address, port = listener.getsockname()[:2]
        address = f"[{address}]" if ":" in address else address
        click.echo(f"Serving on ws://{address}:{port} (Ctrl-C stops)")
        server.run()
