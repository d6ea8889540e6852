"""Images, and folders of them, as uint8 RGB frames."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import LIMITS

from ._disk import blame_file, is_numbered, list_folder, numbers_of

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "PPM")


def is_frame(path: Path) -> bool:
    """Whether it is named as a numbered image."""
    return path.suffix.lower() in _SUFFIXES and is_numbered(path.stem)


def image_series(folder: Path) -> list[Path]:
    """A folder's numbered images in order. Two series, or a doubled number, are refused."""
    paths = list(filter(is_frame, list_folder(folder)))
    if paths:
        numbers_of([path.stem for path in paths], "frame", folder)
    return paths


def opaque_rgb(frames: Array, label: object) -> Array:
    """[...,3] from uint8 grey, RGB or RGBA."""
    if frames.shape[-1] == 4 and frames[..., 3].min() < 254:
        raise UsageError(f"{label} has transparent pixels, whose colour is unknown; save it as RGB")
    return frames.repeat(3, axis=-1) if frames.shape[-1] == 1 else frames[..., :3]


def check_size(height: int, width: int, label: object) -> None:
    if not 0 < min(height, width) <= max(height, width) <= LIMITS["frame side"]:
        raise UsageError(
            f"{label} has frames of {height}×{width}; a side may be 1 to {LIMITS['frame side']}"
        )


@contextlib.contextmanager
def _image(path: Path) -> Iterator[Any]:
    from PIL import Image

    damaged = SyntaxError, Image.DecompressionBombError
    with blame_file(path, *damaged, kind="image"), Image.open(path, formats=_FORMATS) as image:
        check_size(image.height, image.width, path)
        yield image


def image_is_lossy(path: Path) -> bool:
    with _image(path) as image:
        return image.format in ("JPEG", "MPO", "WEBP") or image.info.get("compression") == "jpeg"


def read_image(path: Path) -> Array:
    """An image as uint8 RGB [H,W,3], upright."""
    from PIL import ImageOps

    with _image(path) as image:
        if image.mode in ("I", "F"):
            raise UsageError(f"{path} has pixels of an unknown range; save 8-bit or 16-bit PNG")
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
            raise UsageError(f"{path} holds several frames; save one per file")
        deep = any(";16" in str(tile.args) for tile in image.tile)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white.
            pixels = (np.asarray(image)[..., None] >> 8).astype(np.uint8)
        else:
            pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    if deep and not pixels[..., :3].any():
        raise UsageError(f"{path} has 16 bits but no value above 255; save it with 8 bits")
    return opaque_rgb(pixels, path)


def size_words(size: Sequence[int]) -> str:
    return f"{size[0]}×{size[1]}"
