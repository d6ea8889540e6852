"""A checkpoint and the statistics of its training data, read with stable-worldmodel itself."""

import hashlib
import importlib
import json
import pickle
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import huggingface_hub
import hydra
import numpy as np
import torch

from wamprobe_core import Array, UsageError

STATS_FORMAT = '{"action": {"mean": [...], "std": [...]}}'
_LEWM = "stable_worldmodel.wm.lewm"
_RENAMED = {
    "jepa.JEPA": f"{_LEWM}.LeWM",
    "module.ARPredictor": f"{_LEWM}.module.Predictor",
    "module.Embedder": f"{_LEWM}.module.Embedder",
    "module.MLP": f"{_LEWM}.module.MLP",
}
"""The classes that le-wm's training script names, and stable-worldmodel's copies of them."""


def upstream() -> Any:
    """The package. On import it warns of every optional environment that is missing."""
    with warnings.catch_warnings(action="ignore"):
        return importlib.import_module("stable_worldmodel")


def load_network(checkpoint: str | Path) -> Any:
    """A `.pt` file with `config.json` beside it, a folder that holds both, or a hub's id."""
    try:
        path = _weights_file(checkpoint)
        config = json.loads(path.with_name("config.json").read_bytes(), object_hook=_renamed)
        network = hydra.utils.instantiate(config)
        network.load_state_dict(torch.load(path, "cpu", weights_only=True))
    except (OSError, ValueError, pickle.PickleError, hydra.errors.InstantiationException) as error:
        raise UsageError(f"swm cannot load the checkpoint {checkpoint}: {error}") from None
    except RuntimeError as error:
        if "Missing key" not in str(error):
            raise
        raise UsageError(
            f"the weights in {checkpoint} do not have the names of the network that its "
            "config.json builds. Version 5 of transformers renamed a ViT's weights, so install "
            f"the major version that it was trained with. {str(error)[:300]}"
        ) from None
    return network


def _renamed(entry: dict[str, Any]) -> dict[str, Any]:
    target = entry.get("_target_")
    return {**entry, "_target_": _RENAMED[target]} if target in _RENAMED else entry


def _weights_file(checkpoint: str | Path) -> Path:
    """The file, found here, else among stable-worldmodel's checkpoints, else on the hub."""
    path = Path(upstream().data.get_cache_dir(sub_folder="checkpoints")) / _located(checkpoint)
    files = sorted(path.glob("*.pt")) if path.is_dir() else [path] if path.exists() else []
    if not files and re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.pt)(?<!\.ckpt)", str(checkpoint)):
        # stable-worldmodel's own download leaves a broken cache behind when it fails.
        huggingface_hub.hf_hub_download(str(checkpoint), "config.json")
        return Path(huggingface_hub.hf_hub_download(str(checkpoint), "weights.pt"))
    if len(files) != 1:
        raise ValueError("it has several .pt files; name one" if files else "no .pt file is there")
    if files[0].suffix != ".pt":
        raise ValueError("only a .pt file of weights loads, with its config.json beside it")
    return files[0]


def weights_digest(network: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        digest.update(name.encode() + tensor.cpu().reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()


@attrs.frozen(eq=False)
class Scale:
    """The mean and the standard deviation [D] of one column of the training data."""

    mean: Array
    std: Array

    def standardise(self, values: Array) -> Array:
        """`values[...,D]` as the network learned them."""
        return np.asarray((values - self.mean) / self.std)


def load_scales(stats: str | Path, columns: Iterable[str]) -> dict[str, Scale]:
    """From a JSON file, or else from a data set in any of stable-worldmodel's formats."""
    scales = {}
    try:
        read = _from_json(Path(stats)) if str(stats).endswith(".json") else _from_data(stats)
        for column in columns:
            mean, std = (np.array(values, dtype=float).ravel() for values in read(column))
            if mean.shape != std.shape or not (np.isfinite([mean, std]).all() and std.min() > 0):
                raise ValueError(f"{column} needs a finite mean and a positive std per dimension")
            scales[column] = Scale(mean, std)
    except KeyError as error:
        raise UsageError(
            f"the statistics in {stats} lack {error}; a JSON file looks like {STATS_FORMAT}"
        ) from None
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"swm cannot read statistics from {stats}: {error}") from None
    return scales


def _from_json(path: Path) -> Any:
    data = json.loads(path.expanduser().read_bytes())
    return lambda column: (data[column]["mean"], data[column]["std"])


def _from_data(name: str | Path) -> Any:
    package = upstream().data
    data = package.load_dataset(_located(name))

    def fit(column: str) -> tuple[Array, Array]:
        scaler = package.ZScoreScaler().fit(np.array(data.get_col_data(column), dtype=float))
        return scaler.mean, scaler.std

    return fit


def _located(name: str | Path) -> str:
    """stable-worldmodel looks for a relative path in its own cache, and never here."""
    path = Path(name).expanduser()
    return str(path.absolute() if path.exists() else name)
