import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe.plugin import Cost
from wamprobe.testing import DotModel, DotTask, adapter_checks
from wamprobe_adapter_remote._client import RemoteModel

EVERYTHING = {"frames": True, "latents": True, "scores": True, "actions": True}


def assert_same(first, second):
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_same(first[key], second[key])
    else:
        assert type(first) is type(second)
        np.testing.assert_array_equal(first, second, strict=True)


def fields(value):
    return attrs.asdict(value, recurse=False)


class Watched(DotModel):
    def __init__(self, **capabilities):
        super().__init__(**capabilities)
        self.batches = []

    def predict(self, batch):
        self.batches.append(batch)
        return super().predict(batch)


def test_every_input_and_output_crosses_exactly(served, connected):
    wants = {"history": 3, "wants_goal_frames": True, "stride": 2, "nfe": (2, 5), "frame_size": 8}
    here, there = (Watched(**EVERYTHING, **wants) for _ in range(2))
    (local, query), (remote, _) = connected(here), connected(served(there))
    query = attrs.evolve(query, nfe=2)
    assert remote.capabilities == local.capabilities
    outputs = local.ask(query)
    assert_same(fields(remote.ask(query)), fields(outputs))
    assert_same(fields(there.batches[0]), fields(here.batches[0]))
    assert_same(remote.encode(query, outputs.frames), local.encode(query, outputs.frames))


def test_a_served_model_conforms(served):
    for check in adapter_checks(RemoteModel(served(DotModel(**EVERYTHING))), DotTask()):
        assert check() is None


class FitsTheTask:
    """Has neither capabilities nor provenance before `setup`."""

    def __init__(self):
        self.setups = 0
        self.threads = set()

    def setup(self, task):
        self.setups += 1
        self.task = task
        self.capabilities = ModelCapabilities("fitted", actions=True, nfe=task.horizon)

    @property
    def provenance(self):
        return {"horizon": self.task.horizon, "hf_token": "hunter2hunter2"}

    def predict(self, batch):
        self.threads.add(threading.get_ident())
        return Prediction(actions=np.zeros((len(batch), self.task.horizon, 2)))


def test_what_depends_on_setup_crosses(served, connected):
    adapter = FitsTheTask()
    model, _ = connected(served(adapter), DotTask(horizon=6))
    assert adapter.task == DotTask(horizon=6).spec
    assert (model.id, model.capabilities.nfe, model.setup.encodes) == ("fitted", (6,), False)
    assert model.provenance()["horizon"] == 6
    assert "hunter2" not in str(model.provenance())


def test_clients_share_a_server_and_each_keeps_its_task(served, connected):
    adapter = FitsTheTask()
    url = served(adapter)
    clients = [connected(url), connected(url)]
    assert adapter.setups == 1
    clients.append(connected(url, DotTask(horizon=6)))

    def lengths(client):
        model, query = client
        return {model.ask(query).actions.shape[2] for _ in range(10)}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lengths, clients)) == [{4}, {4}, {6}]
    assert len(adapter.threads) == 1


def test_the_servers_cost_and_gpu_cross(served, connected, monkeypatch):
    class Measured(DotModel):
        def predict(self, batch):
            return attrs.evolve(super().predict(batch), cost=Cost(2.5, 11.25, 11.5))

    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert not connected(served(DotModel()))[0].setup.placement.cuda
    cuda = SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        device_count=lambda: 2,
        memory_reserved=[0, 1].__getitem__,
        get_device_name=["idle", "fake"].__getitem__,
        **dict.fromkeys(["synchronize", "reset_peak_memory_stats"], lambda device: None),
        **dict.fromkeys(["max_memory_allocated", "max_memory_reserved"], lambda device: 1),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, __version__="2"))
    model, query = connected(served(Measured()))
    assert model.setup.placement.cuda
    assert model.provenance()["server"]["gpu"] == "fake"
    assert model.time(query, range(1)) == Cost(2.5, 11.25, 11.5)


class OutOfMemoryError(RuntimeError):
    pass


@pytest.mark.parametrize("error", [OutOfMemoryError("full"), RuntimeError("CUDA out of memory")])
def test_a_full_gpu_halves_the_batch(served, connected, error):
    class Small(Watched):
        def predict(self, batch):
            if len(batch) > 4:
                raise error
            return super().predict(batch)

    adapter = Small()
    model, query = connected(served(adapter))
    np.testing.assert_array_equal(model.ask(query).states, query.chunk.truth.states)
    assert [len(batch) for batch in adapter.batches] == [3] * 4


def test_max_batch_only_lowers_the_models_own(served, connected):
    url = served(DotModel(max_batch=4))
    sizes = [connected(f"{url},max_batch={n}")[0].capabilities.max_batch for n in (2, 9)]
    assert sizes == [2, 4]


def test_a_models_error_brings_its_traceback_and_spares_the_server(served, connected):
    class Broken(DotModel):
        def predict(self, batch):
            return super().predict(batch) if batch.nfe else 1 / 0

    model, query = connected(served(Broken()))
    with pytest.raises(wamprobe.ModelError, match=r"context dot-.*ZeroDivisionError") as caught:
        model.ask(query)
    assert "1 / 0" in caught.value.traceback_text
    assert model.ask(attrs.evolve(query, nfe=1)).states.shape == (3, 4, 4, 2)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"states": 1}, "expected a wamprobe.Prediction"),
        (Prediction(states=[[1], [1, 2]]), "do not form an array"),
        (Prediction(), "returned none"),
    ],
)
def test_a_bad_answer_is_refused_as_in_process(served, connected, answer, message):
    adapter = DotModel()
    adapter.predict = lambda batch: answer
    model, query = connected(served(adapter))
    with pytest.raises(wamprobe.PredictionError, match=message):
        model.ask(query)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("timeout=0", "timeout must be"),
        ("timeout=nan", "timeout must be"),
        ("max_batch=0", "max_batch must be"),
        ("timout=3", "did you mean 'timeout'"),
        ("token=hunter2", "WAMPROBE_TOKEN"),
        ("token_env=hunter2", "that is set"),
        ("flip=sideways", "'flip' of a served model must be auto or none"),
        ("flip=both", "do not apply"),
    ],
)
def test_bad_options_are_refused(served, connected, options, message):
    with pytest.raises(wamprobe.UsageError, match=message) as caught:
        connected(f"{served(DotModel())},{options}")
    assert "hunter2" not in str(caught.value)


class LatentPlanner:
    capabilities = ModelCapabilities(
        "planner", latents=True, rewards=True, encoder_input="observations", history=2, stride=2
    )

    def encode(self, observations):
        return 2 * observations

    def predict(self, batch):
        path = (batch.observation[:, None] + batch.actions.cumsum(axis=1))[:, 1::2]
        return Prediction(latents=self.encode(path), rewards=path[..., 0])

    def cost(self, latents, batch):
        return np.linalg.norm(latents[:, -1] / 2 - batch.goal, axis=-1)


def test_rewards_a_cost_and_encoded_observations_cross_exactly(served, connected):
    (local, query), (remote, _) = connected(LatentPlanner()), connected(served(LatentPlanner()))
    assert remote.capabilities == local.capabilities and remote.setup.costs
    assert_same(fields(remote.ask(query)), fields(local.ask(query)))
    truth = query.chunk.truth
    latents = remote.encode(query, remote.setup.encoder_inputs(truth))
    assert_same(latents, 2 * truth.states[:, :, 1::2])
    np.testing.assert_allclose(remote.cost(query, latents), -truth.returns)


class RecurrentEnsemble:
    capabilities = ModelCapabilities("rssm", states=True, latents=True, terminated=True, members=2)

    def encode(self, frames, batch):
        return batch.actions

    def predict(self, batch):
        path = np.stack([batch.state[:, None] + g * batch.actions.cumsum(1) for g in (1, 2)], 1)
        path[0, 1, -1] = np.nan
        return Prediction(path, latents=path, terminated=path[..., 0] > 0.3)


def test_members_ends_divergence_and_an_encoders_batch_cross(served, connected):
    models = RecurrentEnsemble(), served(RecurrentEnsemble())
    (local, query), (remote, _) = map(connected, models)
    second = attrs.evolve(query, sample=1)
    outputs = remote.ask(second)
    assert outputs.terminated.any() and outputs.diverged.sum() == 1
    assert_same(fields(outputs), fields(local.ask(_anew(second))))
    truth = query.chunk.truth
    latents = remote.encode(query, remote.setup.encoder_inputs(truth))
    assert_same(latents, query.actions)


def _anew(query):
    query.chunk.forget()
    return query


def test_what_the_server_scrubs_away_still_tells_models_apart(served, connected):
    def described(**provenance):
        model = DotModel()
        model.provenance = provenance
        return connected(served(model))[0].provenance()

    first = described(weights="s3://lab/a.pt")
    assert first["weights"] == "s3://<redacted>"
    assert first == described(weights="s3://lab/a.pt") != described(weights="s3://lab/b.pt")
