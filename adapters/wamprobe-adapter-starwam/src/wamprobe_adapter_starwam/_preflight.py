"""Lists what is missing before the model can load, without loading any weights."""

from collections.abc import Iterator
from importlib.util import find_spec

import psutil  # type: ignore[import-untyped, unused-ignore]

from wamprobe_core import UsageError

from . import _release
from ._options import Options, read_recipe
from ._processing import read_ranges
from ._release import ARTIFACTS, RECIPE, REPOSITORY, REVISION, Artifact

_PACKAGES = {"torch": "torch", "yaml": "pyyaml", "einops": "einops", "pyarrow": "pyarrow"}
_WORKING_MEMORY = 1.1
"""The memory that a call needs, as a multiple of the size of the weights."""


def missing(options: Options) -> Iterator[str]:
    """One line for each thing that is absent or wrong."""
    paths, needed, packages = options.paths, dict(ARTIFACTS), dict(_PACKAGES)
    if "text_cache" in paths and "text_encoder" not in paths:
        del needed["text_encoder"]
    else:
        packages["transformers"] = "transformers"

    source = _release.source_digest()
    if source is None:
        yield f"the package starwam: install it from a checkout of {REPOSITORY} at {REVISION}"
    elif options.verify and source != _release.SOURCE_SHA256:
        yield f"starwam at {REVISION}: the installed code differs; verify=false accepts it"
    absent = [module for module in packages if not find_spec(module)]
    for module in absent:
        yield f"the package {module}: pip install {packages[module]}"

    recipe = Artifact(RECIPE, "StarWAM's checkout", "recipe=FILE")
    for key, artifact in {**needed, "recipe": recipe}.items():
        if problem := _file_problem(options, key, artifact, can_import=bool(source and not absent)):
            what = key.replace("_", " ")
            yield f"the {what} ({artifact.name}, from {artifact.origin}): {problem}"
    if "text_encoder" in paths and not paths["tokenizer"].is_dir():
        yield f"the tokenizer: there is no folder {paths['tokenizer']}"
    if "text_cache" in paths and not paths["text_cache"].is_dir():
        yield f"the text cache: there is no folder {paths['text_cache']}"
    yield from _memory(options, needed)


def _file_problem(options: Options, key: str, artifact: Artifact, can_import: bool) -> str | None:
    if not (path := options.paths.get(key)):
        return f"give {artifact.option}"
    if not path.is_file():
        return f"there is no file {path}; check {artifact.option}"
    if options.verify and artifact.sha256 and _release.file_digest(path) != artifact.sha256:
        return f"{path} has another SHA-256; download it again, or accept it with verify=false"
    try:
        if key == "stats":
            read_ranges(path)
        elif key == "recipe" and can_import:
            read_recipe(options)
    except UsageError as error:
        return str(error)
    return None


def _memory(options: Options, artifacts: dict[str, Artifact]) -> Iterator[str]:
    sizes = {key: artifact.gigabytes for key, artifact in artifacts.items()}
    for key, path in options.paths.items():
        # Weights that are saved in float32 take no more room, once loaded, than the release's.
        if key in sizes and path.is_file():
            sizes[key] = min(sizes[key], path.stat().st_size / 1e9)
    network, vae, encoder = sizes["checkpoint"], sizes["vae"], sizes.get("text_encoder", 0)
    if options.device == "cpu":  # There, both are widened to float32.
        network, encoder = 2 * network, 3 * encoder
    needed = _WORKING_MEMORY * max(network + vae, encoder)  # The two are loaded in turn.
    if (free := _free_gigabytes(options.device)) is None:
        yield (
            f"the device {options.device}, with about {needed:.1f} GB free: torch finds none; "
            "device=cpu does without it, slowly"
        )
    elif free < needed:
        yield f"memory on {options.device}: about {needed:.1f} GB are needed, {free:.1f} are free"


def _free_gigabytes(device: str) -> float | None:
    if device == "cpu":
        return float(psutil.virtual_memory().available / 1e9)
    if not find_spec("torch"):
        return None
    import torch

    index = torch.device(device).index or 0
    return torch.cuda.mem_get_info(index)[0] / 1e9 if index < torch.cuda.device_count() else None
