"""A checkpoint and the statistics of its training data, read with stable-worldmodel itself."""

import json
import pickle
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import hydra
import numpy as np
import torch

from wamprobe_core import UsageError
from wamprobe_core.plugin import sha256_of

with warnings.catch_warnings(action="ignore"):  # It warns of each missing optional environment.
    from stable_worldmodel import data as swm_data  # type: ignore[import-not-found, unused-ignore]

STATS_FORMAT = '{"action": {"mean": [...], "std": [...]}}'
_LEWM = "stable_worldmodel.wm.lewm"
_RENAMED = {
    "jepa.JEPA": f"{_LEWM}.LeWM",
    "module.ARPredictor": f"{_LEWM}.module.Predictor",
    "module.Embedder": f"{_LEWM}.module.Embedder",
    "module.MLP": f"{_LEWM}.module.MLP",
}
"""The classes that le-wm's training script names, and stable-worldmodel's copies of them."""


def load_network(checkpoint: str | Path) -> tuple[Any, str]:
    """The network and the SHA-256 of its weights' file."""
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
    return network, sha256_of(path)


def _renamed(entry: dict[str, Any]) -> dict[str, Any]:
    target = entry.get("_target_")
    return {**entry, "_target_": _RENAMED[target]} if target in _RENAMED else entry


def _weights_file(checkpoint: str | Path) -> Path:
    """The file, found here, else among stable-worldmodel's checkpoints, else on the hub."""
    path = Path(swm_data.get_cache_dir(sub_folder="checkpoints")) / _located(checkpoint)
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


def load_statistics(stats: str | Path, columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each column's `mean` and `std` as lists, from a JSON file or else from a data set."""
    try:
        if str(stats).endswith(".json"):
            found = json.loads(Path(stats).expanduser().read_bytes())
        else:
            read = swm_data.load_dataset(_located(stats)).get_col_data
            found = {
                c: vars(swm_data.ZScoreScaler().fit(np.array(read(c), float))) for c in columns
            }
        statistics = {}
        for column in columns:
            mean, std = (np.array(found[column][key], float).ravel() for key in ("mean", "std"))
            if mean.shape != std.shape or not (np.isfinite([mean, std]).all() and std.min() > 0):
                raise ValueError(f"{column} needs a finite mean and a positive std per dimension")
            statistics[column] = {"mean": mean.tolist(), "std": std.tolist()}
    except KeyError as error:
        raise UsageError(
            f"the statistics in {stats} lack {error}; a JSON file looks like {STATS_FORMAT}"
        ) from None
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"swm cannot read statistics from {stats}: {error}") from None
    return statistics


def _located(name: str | Path) -> str:
    """An absolute path if it exists, as stable-worldmodel reads a relative one from its cache."""
    path = Path(name).expanduser()
    return str(path.absolute() if path.exists() else name)
