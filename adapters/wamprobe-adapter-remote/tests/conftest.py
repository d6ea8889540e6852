import contextlib
import threading

import pytest
from websockets.sync.server import serve

import wamprobe
import wamprobe_adapter_remote
from wamprobe.plugin import load_model
from wamprobe.testing import DotTask
from wamprobe_adapter_remote import _protocol
from wamprobe_adapter_remote._server import Server, listen
from wamprobe_adapter_remote._service import Service


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(_protocol.TOKEN_VARIABLE, raising=False)


@pytest.fixture
def registry():
    return wamprobe.Registry([wamprobe_adapter_remote])


@pytest.fixture
def served():
    """Serves an adapter from a thread, and gives its URL."""
    with contextlib.ExitStack() as cleanup:

        def start(adapter, token=None):
            listener = listen("127.0.0.1", 0, token)
            server = Server(Service(adapter, token=token), listener, token)
            thread = threading.Thread(target=server.run, daemon=True)
            thread.start()
            cleanup.callback(thread.join, 5)
            cleanup.callback(server.stop)
            return f"ws://127.0.0.1:{listener.getsockname()[1]}"

        yield start


@pytest.fixture
def stub():
    """Runs a bare WebSocket handler, and gives its URL."""
    with contextlib.ExitStack() as cleanup:

        def start(handler, **settings):
            server = cleanup.enter_context(serve(handler, "127.0.0.1", 0, **settings))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            return f"ws://127.0.0.1:{server.socket.getsockname()[1]}"

        yield start


@pytest.fixture
def connected(registry):
    """Gives a model as the loop holds it, and the plain question about three contexts."""
    with contextlib.ExitStack() as cleanup:

        def connect(source, task=None):
            task = task or DotTask()
            loaded = cleanup.enter_context(contextlib.closing(load_model(source, registry)))
            model = loaded.predictor(task.spec)
            return model, wamprobe.Chunk.make(task, 0, range(3), model.setup.views).query()

        yield connect
