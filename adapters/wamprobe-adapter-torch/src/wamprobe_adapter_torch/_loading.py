"""`--model torch,module=file.py:attr,weights=...`."""

import pickle
from pathlib import Path
from typing import Any

import torch

from wamprobe_core import UsageError, load_attribute
from wamprobe_core.plugin import sha256_of

from ._adapter import TorchAdapter


def load(module: str, weights: str | None = None, **options: Any) -> TorchAdapter:
    """Build the module, load a state dict strictly, and wrap it.

    Options named `module.NAME` go to the module's constructor, and the rest to `TorchAdapter`.
    """
    network = load_attribute(module)
    own = [key for key in options if key.startswith("module.")]
    if not isinstance(network, torch.nn.Module):
        network = network(**{key.removeprefix("module."): options.pop(key) for key in own})
    if not isinstance(network, torch.nn.Module):
        raise UsageError(f"{module} is no torch.nn.Module, and does not make one")
    if isinstance(text := options.get("pixel_range"), str):
        options["pixel_range"] = [float(end) for end in text.strip("[]()").split(",")]
    if weights is None:
        return TorchAdapter(network, **options)
    path = Path(weights).expanduser()
    try:
        network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError:
        raise UsageError(
            f"{weights} is no plain state dict, and other pickles are not run; "
            "write it with torch.save(module.state_dict(), ...)"
        ) from None
    except (OSError, EOFError, RuntimeError, TypeError) as error:
        raise UsageError(f"cannot load {weights} into {module}: {error}") from None
    adapter = TorchAdapter(network, **{"model_id": path.stem, **options})
    adapter.provenance["checkpoint_sha256"] = sha256_of(path)
    return adapter
