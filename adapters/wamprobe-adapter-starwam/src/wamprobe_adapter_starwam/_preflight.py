"""Lists what is missing before the model can load, without loading any weights."""

import importlib.util
from collections.abc import Iterator

import psutil  # type: ignore[import-untyped, unused-ignore]

from wamprobe_core import UsageError

from . import _release
from ._options import Options
from ._processing import ACTION_SIZE, PROPRIO_SIZE, Range

_PACKAGES = {"torch": "torch", "yaml": "pyyaml", "einops": "einops", "pyarrow": "pyarrow"}
_NAMES = {
    "checkpoint": "the checkpoint",
    "stats": "the statistics",
    "vae": "the VAE",
    "text_encoder": "the text encoder",
}
_OPTIONS = {
    "checkpoint": "checkpoint=FILE",
    "stats": "stats=FILE",
    "vae": "backbone=DIR",
    "text_encoder": "backbone=DIR",
}
_WORKING_MEMORY = 1.1
"""The memory that a call needs, as a multiple of the size of the weights."""


def missing(options: Options) -> list[str]:
    """One line for each thing that is absent or wrong."""
    absent = list(_packages(options))
    return [
        *absent,
        *_revision(options),
        *_files(options),
        *_recipe(options, readable=not absent),
        *_memory(options),
    ]


def _packages(options: Options) -> Iterator[str]:
    if _release.source_digest() is None:
        yield (
            f"the package starwam: install it from a checkout of {_release.REPOSITORY} "
            f"at {_release.REVISION}"
        )
    encoding = {"transformers": "transformers"} if "text_encoder" in options.files() else {}
    for module, distribution in (_PACKAGES | encoding).items():
        if not importlib.util.find_spec(module):
            yield f"the package {module}: pip install {distribution}"


def _revision(options: Options) -> Iterator[str]:
    if options.verify and _release.source_digest() not in (None, _release.SOURCE_SHA256):
        yield (
            f"starwam at revision {_release.REVISION}: the installed code differs from it; "
            "verify=false accepts it"
        )


def _files(options: Options) -> Iterator[str]:
    files = options.files()
    for key, path in files.items():
        artifact = _release.ARTIFACTS[key]
        what = f"{_NAMES[key]} ({artifact.name}, from {artifact.origin})"
        if path is None:
            yield f"{what}: give {_OPTIONS[key]}"
        elif not path.is_file():
            yield f"{what}: there is no file {path}; check {_OPTIONS[key]}"
        elif options.verify and (digest := _release.file_digest(path)) != artifact.sha256:
            yield (
                f"{what}: {path} has the SHA-256 {digest[:12]}..., not {artifact.sha256[:12]}...; "
                "download it again, or accept other files with verify=false"
            )
        elif key == "stats":
            try:
                Range.read(path, "action", ACTION_SIZE)
                Range.read(path, "state", PROPRIO_SIZE)
            except UsageError as error:
                yield f"usable statistics: {error}"
    if "text_encoder" in files and options.tokenizer and not options.tokenizer.is_dir():
        yield f"the tokenizer: there is no folder {options.tokenizer}"
    if options.text_cache and not options.text_cache.is_dir():
        yield f"the text cache: there is no folder {options.text_cache}"


def _recipe(options: Options, readable: bool) -> Iterator[str]:
    what = f"the recipe ({_release.RECIPE}, in StarWAM's checkout)"
    if options.recipe is None:
        yield f"{what}: give recipe=FILE"
    elif not options.recipe.is_file():
        yield f"{what}: there is no file {options.recipe}"
    elif readable:
        try:
            options.read_recipe()
        except UsageError as error:
            yield f"a usable recipe: {error}"


def _memory(options: Options) -> Iterator[str]:
    sizes = dict.fromkeys(_release.ARTIFACTS, 0.0)
    for key, path in options.files().items():
        # Weights that are saved in float32 take no more room, once loaded, than the release's.
        released = _release.ARTIFACTS[key].gigabytes
        sizes[key] = (
            min(released, path.stat().st_size / 1e9) if path and path.is_file() else released
        )
    # The network and the text encoder take turns. On a CPU, both are widened to float32.
    free: float | None
    if options.device == "cpu":
        needed = max(2 * sizes["checkpoint"] + sizes["vae"], 3 * sizes["text_encoder"])
        free = psutil.virtual_memory().available / 1e9
    else:
        needed = max(sizes["checkpoint"] + sizes["vae"], sizes["text_encoder"])
        free = _free_on_gpu(options.device)
    needed *= _WORKING_MEMORY
    if free is None:
        yield (
            f"the device {options.device}, with about {needed:.1f} GB free: torch finds none; "
            "device=cpu does without it, slowly"
        )
    elif free < needed:
        yield f"memory on {options.device}: about {needed:.1f} GB are needed, {free:.1f} are free"


def _free_on_gpu(device: str) -> float | None:
    if not importlib.util.find_spec("torch"):
        return None
    import torch

    index = torch.device(device).index or 0
    return torch.cuda.mem_get_info(index)[0] / 1e9 if index < torch.cuda.device_count() else None
