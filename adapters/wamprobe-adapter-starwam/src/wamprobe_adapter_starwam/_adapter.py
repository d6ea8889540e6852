"""The model `starwam`."""

import inspect
import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Batch, ModelCapabilities, Prediction, TaskSpec, UsageError
from wamprobe_core.plugin import release_gpu_memory, suggest

from . import _processing, _release
from ._options import Options, locate, read_recipe
from ._preflight import missing
from ._processing import ACTION_SIZE, CAMERAS, PROPRIO_SIZE

_OWN_SETTINGS = {
    "backbone.pretrained_model_id": "backbone",
    "data.action_stats_path": "stats",
    "data.state_stats_path": "stats",
    "data.text_embedding_cache_dir": "text_cache",
}
"""The recipe's paths are never read. Each has an option in its place."""


class StarWAM:
    """StarWAM's LIBERO MoT policy. It samples actions and accepts none, so it predicts no futures.

    `overrides` are the recipe's settings by their dotted names. `verify=False` accepts files,
    code and a recipe other than the release's. Nothing is loaded before `setup`.
    """

    def __init__(
        self,
        checkpoint: str | Path | None = None,
        backbone: str | Path | None = None,
        recipe: str | Path | None = None,
        stats: str | Path | None = None,
        text_cache: str | Path | None = None,
        device: str = "cuda",
        verify: bool = True,
        **overrides: Any,
    ) -> None:
        for key in overrides:
            if key in _OWN_SETTINGS:
                raise UsageError(f"starwam takes {key} as the option {_OWN_SETTINGS[key]}=...")
            if "." not in key:
                known = inspect.signature(StarWAM).parameters.keys() - {"overrides"}
                raise UsageError(f"starwam has no option {key!r}; {suggest(key, known)}")
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", device):
            raise UsageError(f"starwam runs on the device cpu, cuda or cuda:N, not {device!r}")
        paths = locate(checkpoint, backbone, recipe=recipe, stats=stats, text_cache=text_cache)
        self._options = Options(paths, device, verify, overrides)
        self.capabilities = ModelCapabilities(
            "starwam",
            actions=True,
            action_conditioned=False,
            stochastic=True,
            nfe=(1, 4, 8),
            max_batch=1,
            replan_after=10,
            cameras=CAMERAS,
            frame_size=_processing.RENDER_SIZE,
        )
        self.provenance: dict[str, Any] = {}
        self._network: Any = None
        self._texts: dict[str, Any] = {}

    def preflight(self) -> list[str]:
        """What is missing: packages, files, the release's hashes, a device and memory."""
        return list(missing(self._options))

    def setup(self, task: TaskSpec) -> None:
        if task.action_size != ACTION_SIZE or not set(CAMERAS) <= set(task.cameras):
            raise UsageError(
                f"starwam needs LIBERO's {ACTION_SIZE} actions and its cameras "
                f"{' and '.join(CAMERAS)}, which the task {task.name!r} does not have"
            )
        if self._network:
            return
        if problems := self.preflight():
            raise UsageError("\n  ".join(["starwam cannot be loaded. It lacks:", *problems]))
        self._config = read_recipe(self._options)
        self._actions, self._states = _processing.read_ranges(self._options.paths["stats"])
        steps = self._config.inference.num_inference_steps
        fewer = [count for count in self.capabilities.nfe if count < steps]
        self.capabilities = attrs.evolve(self.capabilities, nfe=[*fewer, steps])
        self.provenance = _provenance(self._options, str(self._loaded().dtype))

    def predict(self, batch: Batch) -> Prediction:
        from ._text import embed

        if batch.proprio.shape[1] != PROPRIO_SIZE or not all(batch.instructions):
            raise UsageError(
                f"starwam needs an instruction and LIBERO's {PROPRIO_SIZE} proprio values"
            )
        chunks = []
        for row, instruction in enumerate(batch.instructions):
            if instruction not in self._texts:
                # Most GPUs hold the network or the text encoder, but not both.
                self._texts[instruction] = embed(
                    self._options, self._config, instruction, self.close
                )
            frames = {camera: clip[row, -1] for camera, clip in batch.frames.items()}
            output = self._loaded().sample(
                _processing.image_input(frames, self._config.data.video_size),
                self._texts[instruction],
                _processing.proprio_input(batch.proprio[row], self._states),
                steps=batch.nfe or max(self.capabilities.nfe),
                seed=int(batch.seeds[row]),
            )
            chunks.append(_processing.commands(output, self._actions))
        return Prediction(actions=np.stack(chunks))

    def close(self) -> None:
        if self._network:
            self._network = None
            release_gpu_memory()

    def _loaded(self) -> Any:
        from ._network import StarWAMNetwork

        self._network = self._network or StarWAMNetwork(self._options, self._config)
        return self._network


def _provenance(options: Options, dtype: str) -> dict[str, Any]:
    hashes = {key: _release.file_digest(p) for key, p in options.paths.items() if p.exists()}
    released = [key for key, file in _release.ARTIFACTS.items() if hashes.get(key) == file.sha256]
    source = _release.source_digest()
    return {
        "repository": _release.REPOSITORY,
        "revision": _release.REVISION if source == _release.SOURCE_SHA256 else None,
        "source_sha256": source,
        "licence": "Apache-2.0",
        "verified": options.verify,
        "released_files": released,
        **{f"{key}_sha256": digest for key, digest in hashes.items()},
        "overrides": dict(options.overrides),
        "device": options.device,
        "dtype": dtype.removeprefix("torch."),
        "preprocessing_version": _processing.VERSION,
    }
