import http.client
import socket
import threading
import time

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import wamprobe
from wamprobe.testing import DotModel
from wamprobe_adapter_remote import _codec, _protocol
from wamprobe_adapter_remote._link import Link
from wamprobe_adapter_remote._server import check_exposure

TOKEN = "open-sesame"


def port_of(url):
    return int(url.rpartition(":")[2])


def test_a_token_is_needed_beyond_loopback():
    for address in ("0.0.0.0", "::", "192.0.2.1"):
        with pytest.raises(wamprobe.UsageError, match="WAMPROBE_TOKEN"):
            check_exposure(address, None)
        check_exposure(address, TOKEN)
    for address in ("127.0.0.1", "::1"):
        check_exposure(address, None)


def test_only_the_right_token_is_admitted(served, connected, monkeypatch):
    url = served(DotModel(), TOKEN)
    with pytest.raises(wamprobe.UsageError, match="wants a token"):
        connected(url)
    for wrong, message in (("guess", "refused the token"), ("gu\ness", "one line")):
        monkeypatch.setenv("WAMPROBE_TOKEN", wrong)
        with pytest.raises(wamprobe.UsageError, match=message) as caught:
            connected(url)
        assert "ess" not in str(caught.value)
    monkeypatch.setenv("OTHER", f"{TOKEN}\n")
    assert connected(f"{url},token_env=OTHER")[0].id == "dot"


def test_the_token_is_not_echoed_even_by_the_model(served, connected, monkeypatch, capsys):
    class Careless(DotModel):
        def provenance(self):
            return {"note": f"served with {TOKEN}"}

        def predict(self, batch):
            raise RuntimeError(TOKEN)

    monkeypatch.setenv("WAMPROBE_TOKEN", TOKEN)
    model, query = connected(served(Careless(), TOKEN))
    with pytest.raises(wamprobe.ModelError) as caught:
        model.ask(query)
    shown = [caught.value, caught.value.traceback_text, model.provenance()]
    assert TOKEN not in str([*shown, capsys.readouterr()])


@pytest.mark.parametrize("origin", ["https://example.org", "http://localhost", "null"])
def test_web_pages_are_refused(served, origin):
    with (
        pytest.raises(InvalidStatus, match="403"),
        connect(served(DotModel()), origin=origin, proxy=None),
    ):
        pass


def test_health_needs_no_token(served):
    client = http.client.HTTPConnection("127.0.0.1", port_of(served(DotModel(), TOKEN)))
    client.request("GET", "/healthz")
    response = client.getresponse()
    assert (response.status, response.read()) == (200, b"OK\n")
    client.close()


@pytest.fixture
def deaf_port():
    """A port of our own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_loopback_takes_no_proxy(served, connected, monkeypatch, deaf_port):
    for name in ("ws_proxy", "http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{deaf_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert connected(served(DotModel()))[0].id == "dot"


@pytest.mark.parametrize(
    ("url", "status", "message"),
    [
        ("ws://me:hunter2@127.0.0.1:{}/?key=hunter2", 3, "cannot reach the server at 127.0.0.1"),
        ("ws://hunter2@127.0.0.1:{}", 2, "must look like"),
        ("ws://127.0.0.1:hunter2", 2, "must look like"),
        ("ws://", 2, "must look like"),
    ],
)
def test_a_bad_address_is_named_without_its_secrets(connected, deaf_port, url, status, message):
    with pytest.raises(wamprobe.WAMProbeError, match=message) as caught:
        connected(url.format(deaf_port))
    assert caught.value.exit_status == status
    assert "hunter2" not in str(caught.value)


def test_an_inference_may_outlast_many_keep_alive_pings(served, connected, monkeypatch):
    class Slow(DotModel):
        def predict(self, batch):
            time.sleep(0.5)
            return super().predict(batch)

    monkeypatch.setattr(_protocol, "PING_SECONDS", 0.01)
    model, query = connected(served(Slow()))
    assert model.time(query, range(1)).seconds >= 0.5


def test_a_hung_model_times_out(served, connected):
    release = threading.Event()
    adapter = DotModel()
    adapter.predict = lambda batch: release.wait(10)
    model, query = connected(f"{served(adapter)},timeout=0.5")
    with pytest.raises(wamprobe.ModelError, match=r"within 0\.5 s.*timeout=SECONDS"):
        model.ask(query)
    release.set()


def test_a_server_that_never_greets_times_out(stub, connected):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for url in (f"ws://127.0.0.1:{mute.getsockname()[1]}", stub(list)):
            with pytest.raises(wamprobe.ModelError, match="did not answer"):
                connected(f"{url},timeout=0.2")


@pytest.mark.parametrize(
    "message",
    [
        "text",
        b"\xc1",
        _codec.pack({"prompt": "an openpi request"}),
        _codec.pack({"method": "predict", "batch": {}}),
        _codec.pack({"method": "setup", "task": {"name": "half"}}),
    ],
)
def test_a_malformed_request_is_answered_and_spares_the_server(served, connected, message):
    url = served(DotModel())
    with connect(url, proxy=None) as connection:
        connection.recv()
        connection.send(message)
        assert connection.recv(5).startswith("malformed request")
    model, query = connected(url)
    assert model.ask(query).states.shape == (3, 4, 4, 2)


@pytest.mark.parametrize("reply", [b"\xc1", b"\x80", _codec.pack({"error": 1}), _codec.pack([])])
def test_a_malformed_reply_is_blamed_on_the_server(stub, connected, reply):
    def handler(connection):
        connection.send(_codec.pack({_protocol.GREETING: _protocol.VERSION}))
        for _ in connection:
            connection.send(reply)

    with pytest.raises(wamprobe.ModelError, match="sent a malformed message"):
        connected(stub(handler))


def test_another_protocol_version_is_refused(stub, connected):
    url = stub(lambda connection: connection.send(_codec.pack({_protocol.GREETING: 99})))
    with pytest.raises(wamprobe.UsageError, match="speaks protocol 99"):
        connected(url)


def test_messages_past_the_limit_are_refused(served, connected, monkeypatch):
    monkeypatch.setattr(_protocol, "MAX_MESSAGE_BYTES", 20_000)
    url = served(DotModel(frames=True))
    model, query = connected(url)
    with pytest.raises(wamprobe.UsageError, match=r"answer takes.*max_batch"):
        model.ask(query)
    assert connected(f"{url},max_batch=4")[0].ask(query).frames["top"].shape[:2] == (3, 4)
    link = Link(url, None, 5)
    with pytest.raises(wamprobe.UsageError, match="a request takes"):
        link.ask({"frames": np.zeros(20_000, np.uint8)})
    link.close()


def test_a_socks_proxy_without_its_library_is_one_message(monkeypatch):
    def without_socks(*_, **__):
        raise ImportError("python-socks is required to use a SOCKS proxy")

    monkeypatch.setattr("wamprobe_adapter_remote._link.connect", without_socks)
    with pytest.raises(wamprobe.UsageError, match="install python-socks"):
        Link("ws://127.0.0.1:1", None, timeout=1)
