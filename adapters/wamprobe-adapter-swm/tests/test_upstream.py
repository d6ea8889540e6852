"""The adapter against stable-worldmodel's own rollout and cost, with small random networks."""

import json
from unittest import mock

import h5py
import hydra
import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler
from torchvision.transforms import v2

from wamprobe import Chunk, UsageError, View
from wamprobe.plugin import load_model
from wamprobe.testing import DotTask, adapter_checks
from wamprobe_adapter_swm import StableWorldModel

SIZE, BLOCK = 16, 2
TRANSFORM = v2.Compose(  # As in its scripts/plan/eval_wm.py.
    [
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
        v2.Resize(SIZE),
    ]
)
TINY = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
LAYERS = {"num_frames": 3, "depth": 1, "heads": 2, "dim_head": 4, "mlp_dim": 16, "dropout": 0.1}
DATA = {
    "action": np.random.default_rng(0).normal([0.01, -0.02], [0.1, 0.3], (40, 2)),
    "proprio": np.random.default_rng(1).normal([0.3, -0.1], [0.5, 2.0], (40, 2)),
}
SCALERS = {column: StandardScaler().fit(values) for column, values in DATA.items()}


def pooled(module, name):
    parts = f"stable_worldmodel.wm.{module}.module"
    norm = {"_target_": "torch.nn.BatchNorm1d", "_partial_": True}
    projector = {"_target_": f"{parts}.MLP", "input_dim": 12, "hidden_dim": 8, "norm_fn": norm}
    encoder = {"size": "tiny", "image_size": SIZE, "pretrained": False, **TINY}
    return {
        "_target_": f"stable_worldmodel.wm.{module}.{name}",
        "encoder": {"_target_": "stable_pretraining.backbone.utils.vit_hf", **encoder},
        "predictor": {
            "_target_": f"{parts}.Predictor",
            "input_dim": 12,
            "hidden_dim": 12,
            **LAYERS,
        },
        "action_encoder": {"_target_": f"{parts}.Embedder", "input_dim": 2 * BLOCK, "emb_dim": 12},
        "projector": projector,
        "pred_proj": projector,
    }


def patched(**inputs):
    parts = "stable_worldmodel.wm.prejepa.module"
    config = {"_target_": "transformers.Dinov2Config", "image_size": 40, **TINY}
    extras = {
        name: {"_target_": f"{parts}.Embedder", "in_chans": size, "emb_dim": 3}
        for name, size in inputs.items()
    }
    predictor = {"num_patches": 4, "dim": 12 + 3 * len(inputs), **LAYERS}
    return {
        "_target_": "stable_worldmodel.wm.PreJEPA",
        "encoder": {"_target_": "transformers.Dinov2Model", "config": config},
        "predictor": {"_target_": f"{parts}.CausalPredictor", **predictor},
        "extra_encoders": {"_target_": "torch.nn.ModuleDict", "modules": extras},
    }


CONFIGS = {
    "lewm": pooled("lewm", "LeWM"),
    "pldm": pooled("pldm", "PLDM"),
    "dino-wm": patched(proprio=2, action=2 * BLOCK),
    "dino-wm-actions-only": patched(action=2 * BLOCK),
}


class Moving(DotTask):
    """A dot with a past in which it moved, so that the order of a history matters."""

    def past(self, contexts, steps):
        actions = np.random.default_rng(0).uniform(-0.2, 0.2, (steps, 2))
        earlier = contexts.state[:, None] - actions[::-1].cumsum(axis=0)[::-1]
        return earlier, np.broadcast_to(actions, earlier.shape)

    def history_frames(self, contexts, view, history):
        states = np.hstack([self.past(contexts, history - 1)[0], contexts.state[:, None]])
        return self.draw(contexts, states, view)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STABLEWM_HOME", str(tmp_path / "home"))
    stats = {k: {"mean": s.mean_.tolist(), "std": s.scale_.tolist()} for k, s in SCALERS.items()}
    (tmp_path / "stats.json").write_text(json.dumps(stats))
    return tmp_path


def save(folder, config):
    """A checkpoint whose every weight is random; a new predictor would ignore its actions."""
    torch.manual_seed(0)
    network = hydra.utils.instantiate(config).requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(0, 0.3)
    torch.save(network.state_dict(), folder / "weights.pt")
    (folder / "config.json").write_text(json.dumps(config))
    return network.eval()


def their_inputs(chunk, history):
    """Upstream's `info` [C,K,history,...], and blocks [C,K,history-1+S,B] of past and future."""
    task, contexts, actions = chunk.task, chunk.contexts, chunk.candidates.actions
    view, steps = View("top", task.spec.cameras["top"]), (history - 1) * BLOCK
    earlier, taken = task.past(contexts, steps)
    states = np.hstack([earlier, contexts.state[:, None]])[:, ::BLOCK]

    def scaled(column, values):
        return SCALERS[column].transform(values.reshape(-1, 2)).reshape(values.shape)

    def pixels(frames):
        return np.array([[TRANSFORM(frame) for frame in clip] for clip in frames])

    info = {
        "pixels": pixels(task.draw(contexts, states, view)),
        "goal": pixels(task.goal_frames(contexts, view)[:, None]),
        "proprio": scaled("proprio", states),
        "goal_proprio": scaled("proprio", contexts.goal[:, None]),
        "id": chunk.indices[:, None],
        "step_idx": np.zeros((len(chunk), 1)),
    }
    count = actions.shape[1]
    info = {k: torch.tensor(v[:, None].repeat(count, axis=1)).float() for k, v in info.items()}
    actions = np.concatenate([taken[:, None].repeat(count, axis=1), actions], axis=2)
    blocks = scaled("action", actions).reshape(len(chunk), count, -1, 2 * BLOCK)
    return info, torch.tensor(blocks).float()


@pytest.mark.parametrize("history", [1, 3])
@pytest.mark.parametrize("name", CONFIGS)
def test_latents_and_costs_are_upstreams(folder, name, history):
    network, task = save(folder, CONFIGS[name]), Moving(horizon=8)
    model = load_model(f"swm,checkpoint=weights.pt,stats=stats.json,history={history}")
    model, chunk = model.predictor(task.spec), Chunk.make(task, 0, range(3))
    assert name.startswith(model.id) and model.capabilities.stride == BLOCK
    outputs = model.ask(chunk.query())
    assert np.ptp(outputs.latents, axis=1).max() > 1e-2

    info, blocks = their_inputs(chunk, history)
    key = "predicted_pixels_emb" if "dino" in name else "predicted_emb"
    theirs = network.rollout(dict(info), blocks)[key][:, :, history:]
    np.testing.assert_allclose(outputs.latents, theirs, rtol=0, atol=1e-5)
    if name != "dino-wm":  # Its own cost has a further term, for proprioception.
        costs = [  # LeWM's and PLDM's take one context at a time.
            network.get_cost(
                {k: v[[c]] for k, v in {**info, "action": blocks}.items()}, blocks[[c]]
            )
            for c in range(len(chunk))
        ]
        scores = model.scores(chunk.query(), outputs)
        np.testing.assert_allclose(-scores, torch.cat(costs), rtol=1e-4)


@pytest.mark.parametrize("name", ["lewm", "dino-wm"])
def test_it_conforms(folder, name):
    save(folder, CONFIGS[name])
    model = StableWorldModel(folder, "stats.json")
    for check in adapter_checks(model, Moving()):
        assert check() is None
    assert model.capabilities.history == 3 and len(model.provenance["checkpoint_sha256"]) == 64


def test_statistics_from_the_training_data_leave_out_rows_of_nan(folder):
    save(folder, CONFIGS["dino-wm"])
    with h5py.File("data.h5", "w") as file:
        file["ep_len"], file["ep_offset"] = [41], [0]
        for column, values in DATA.items():
            file[column] = np.vstack([values, [np.nan, 9]])
    fitted = StableWorldModel("weights.pt", "data.h5").provenance["statistics"]
    for column, scaler in SCALERS.items():
        np.testing.assert_allclose([*fitted[column].values()], [scaler.mean_, scaler.scale_])


@pytest.mark.parametrize(
    ("options", "stats", "message"),
    [
        ({"stats": None}, {}, "needs stats="),
        ({"stats": "absent.json"}, {}, "cannot read statistics"),
        ({"stats": "absent.h5"}, {}, "cannot read statistics"),
        ({"checkpoint": "absent.pt"}, {}, "cannot load the checkpoint"),
        ({"history": 4}, {"mean": [0, 0], "std": [1, 1]}, "history of 1 to 3"),
        ({}, {"mean": [0, 0]}, "lack 'std'"),
        ({}, {"mean": [0, 0], "std": [1, 0]}, "positive std"),
        ({}, {"mean": [0], "std": [1]}, "actions of 2 numbers"),
        ({}, {"mean": [256, 256], "std": [90, 90]}, "not of the actions of task"),
        ({}, {"mean": [0, 0], "std": [1e-3, 1e-3]}, "not of the actions of task"),
    ],
)
def test_what_does_not_fit_is_refused(folder, options, stats, message):
    save(folder, CONFIGS["lewm"])
    (folder / "own.json").write_text(json.dumps({"action": stats}))
    with pytest.raises(UsageError, match=message):
        model = StableWorldModel(**{"checkpoint": "weights.pt", "stats": "own.json", **options})
        model.setup(DotTask().spec)


def test_weights_under_other_names_point_to_the_version_of_transformers(folder):
    weights = save(folder, CONFIGS["lewm"]).state_dict()
    torch.save({name.replace("query", "q_proj"): w for name, w in weights.items()}, "weights.pt")
    with pytest.raises(UsageError, match="Version 5 of transformers"):
        StableWorldModel("weights.pt", "stats.json")


def test_a_checkpoint_of_le_wms_own_training_loads(folder):
    save(folder, CONFIGS["lewm"])
    expected = StableWorldModel("weights.pt", "stats.json").provenance
    text = json.dumps(CONFIGS["lewm"]).replace("stable_worldmodel.wm.lewm.LeWM", "jepa.JEPA")
    text = text.replace("stable_worldmodel.wm.lewm.", "").replace(".Predictor", ".ARPredictor")
    (folder / "config.json").write_text(text)
    assert StableWorldModel("weights.pt", "stats.json").provenance == expected
    (folder / "config.json").write_text(text.replace("jepa.JEPA", "mine.Other"))
    with pytest.raises(UsageError, match=r"mine\.Other"):
        StableWorldModel("weights.pt", "stats.json")


def test_only_an_id_goes_to_the_hub_and_a_failed_download_can_be_repeated(folder, monkeypatch):
    save(folder, CONFIGS["lewm"])
    (folder / "pldm").mkdir()
    (folder / "pldm" / "object.ckpt").touch()
    download = mock.Mock(side_effect=[OSError("offline"), "config.json", "weights.pt"])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    refused = {
        "pldm/object.ckpt": "only a .pt file",
        "pldm/absent.ckpt": "no .pt file",
        "lab/lewm": "offline",
    }
    for checkpoint, message in refused.items():
        with pytest.raises(UsageError, match=message):
            StableWorldModel(checkpoint, "stats.json")
    assert StableWorldModel("lab/lewm", "stats.json").provenance["class"] == "LeWM"
    assert {call.args[0] for call in download.call_args_list} == {"lab/lewm"}
