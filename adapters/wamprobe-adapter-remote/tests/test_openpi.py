import attrs
import numpy as np
import pytest
from PIL import Image

import wamprobe
from wamprobe.plugin import Cost, scrub
from wamprobe.testing import DotTask
from wamprobe_adapter_remote import _codec


@pytest.fixture
def openpi(stub):
    """A server with openpi's framing; gives its URL and the list of requests that it gets."""

    def start(policy=lambda request: {"actions": np.ones((5, 2), np.float32)}):
        requests = []

        def handler(connection):
            connection.send(b"\x80")
            for message in connection:
                requests.append(_codec.unpack(message))
                reply = policy(requests[-1])
                if isinstance(reply, str):
                    connection.send(reply)
                    return connection.close(1011)
                connection.send(_codec.pack({**reply, "server_timing": {"infer_ms": 250.0}}))
            return None

        return stub(handler), requests

    return start


def libero_like():
    task = DotTask()
    cameras = {"agentview": (16, 16), "side": (12, 12), "robot0_eye_in_hand": (8, 8)}
    task.spec = attrs.evolve(task.spec, name="libero", cameras=cameras)
    return task


def test_the_default_request_is_openpis_for_libero(openpi, connected):
    url, requests = openpi()
    model, query = connected(url, libero_like())
    np.testing.assert_array_equal(model.ask(query).actions, np.ones((3, 1, 5, 2)))
    request = requests[2]
    assert set(request) == {
        *("observation/image", "observation/wrist_image", "observation/state", "prompt")
    }
    upright = query.chunk.history_frames(model.setup.views[0])[2, -1]
    assert upright.shape == (256, 256, 3)
    as_libero_renders = np.flipud(upright)
    turned = Image.fromarray(np.rot90(as_libero_renders, 2))
    np.testing.assert_array_equal(
        request["observation/image"], turned.resize((224, 224), Image.Resampling.BILINEAR)
    )
    assert request["observation/wrist_image"].shape == (224, 224, 3)
    assert model.capabilities.replan_after == 5
    np.testing.assert_array_equal(request["observation/state"], query.chunk.contexts.proprio[2])


@pytest.mark.parametrize(
    ("options", "drawn", "sent"),
    [("size=32", 32, 32), ("resize=20", 256, 20), ("size=32,resize=20", 32, 20)],
)
def test_the_sizes_can_be_chosen(openpi, connected, options, drawn, sent):
    url, requests = openpi()
    model, query = connected(f"{url},{options}", libero_like())
    model.ask(query)
    assert model.capabilities.frame_size == (drawn, drawn)
    assert requests[0]["observation/image"].shape == (sent, sent, 3)


def test_it_declares_no_seed_and_no_future(openpi, connected):
    model, query = connected(openpi()[0])
    declared = model.capabilities
    assert (declared.model_id, declared.outputs, declared.nfe) == ("openpi", ("actions",), ())
    assert not (
        declared.deterministic_seed or declared.action_conditioned or model.setup.placement.cuda
    )
    assert model.time(query, range(1)) == Cost(0.25)


def test_the_layout_is_configurable_and_recorded(openpi, connected):
    url, requests = openpi(lambda request: {"action": [request["target"].tolist()]})
    model, query = connected(
        f"{url},images=top:left,top:right,size=10,state_field=none,prompt_field=task,"
        "prompt=go there, now,goal_field=target,actions_field=action"
    )
    np.testing.assert_array_equal(model.ask(query).actions[:, 0, 0], query.goal)
    assert set(requests[0]) == {"left", "right", "task", "target"}
    assert requests[0]["task"] == "go there, now"
    upright = query.chunk.history_frames(wamprobe.View("top", (10, 10)))[0, -1]
    np.testing.assert_array_equal(requests[0]["left"], upright)
    recorded = scrub(model.provenance())["openpi"]
    assert (recorded["flip"], recorded["actions_field"]) == ("none", "action")


def test_no_images_means_no_cameras(openpi, connected):
    assert connected(f"{openpi()[0]},images=none")[0].setup.views == ()


@pytest.mark.parametrize("reply", [{"action": 0}, {}])
def test_a_reply_without_actions_names_the_option(openpi, connected, reply):
    model, query = connected(openpi(lambda request: reply)[0])
    with pytest.raises(wamprobe.UsageError, match="actions_field=NAME"):
        model.ask(query)


def test_a_text_frame_is_the_servers_error(openpi, connected):
    text = "Traceback (most recent call last):\n  in infer\nKeyError: 'image'\n"
    model, query = connected(openpi(lambda request: text)[0])
    with pytest.raises(wamprobe.ModelError, match="failed: KeyError: 'image'") as caught:
        model.ask(query)
    assert "in infer" in caught.value.traceback_text


def test_cameras_must_be_the_tasks(openpi, connected):
    for images, message in (("top", "CAMERA:FIELD"), ("wrist:image", "no camera 'wrist'")):
        with pytest.raises(wamprobe.UsageError, match=message):
            connected(f"{openpi()[0]},images={images}")
