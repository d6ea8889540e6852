"""Videos and images as uint8 RGB frames."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wamprobe import Array, UsageError
from wamprobe.plugin import LIMITS

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm")
MAX_CLIP_FRAMES = 100_000
# A playlist under a video's name must not send FFmpeg to other files or hosts.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,gif", "protocol_whitelist": "file"}
_IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "PPM")
_LOSSLESS_CODECS = ("ffv1", "png", "rawvideo", "huffyuv", "ffvhuff", "utvideo", "qtrle")
_HDR_TRANSFERS = (16, 18)  # PQ and HLG.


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
def _video(path: Path) -> Iterator[tuple[Any, Any]]:
    import av

    try:
        with av.open(str(path.absolute()), container_options=_CONTAINERS) as container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise UsageError(f"{path} holds no video that can be decoded")
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
            check_size(stream.height, stream.width, path)
            yield container, stream
    except av.FFmpegError as error:
        raise UsageError(f"{path} is truncated, damaged or no video: {error.strerror}") from None


def video_is_lossy(path: Path) -> bool:
    """True unless it is known to be exact. The conversion to YUV alone loses colours."""
    with _video(path) as (container, stream):
        codec = stream.codec_context
        if codec.format is None or not (codec.format.is_rgb or codec.format.name == "gray"):
            return True
        if codec.name == "h264":  # x264 leaves its settings in the first packet.
            return b" qp=0" not in bytes(next(container.demux(stream)))
        return codec.name not in _LOSSLESS_CODECS


def read_video(path: Path, picked: range) -> tuple[list[Array], int]:
    """The `picked` frames [H,W,3], by the video's own colour range and matrix, and its length."""
    from av.video.reformatter import Interpolation, VideoReformatter

    # The default conversion is faster, and darkens every frame by about one level.
    exact = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    reformatter = VideoReformatter()
    frames, length = [], 0
    with _video(path) as (container, stream):
        for frame in itertools.islice(container.decode(stream), MAX_CLIP_FRAMES + 1):
            if frame.is_corrupt:
                raise UsageError(f"{path} is truncated or damaged at frame {length}")
            if frame.color_trc in _HDR_TRANSFERS:
                raise UsageError(f"{path} is an HDR video; save it with a standard range")
            if length in picked:
                rgb = reformatter.reformat(frame, format="rgb24", interpolation=exact, threads=1)
                frames.append(np.rot90(rgb.to_ndarray(), round(frame.rotation / 90)))
            length += 1
    if length > MAX_CLIP_FRAMES:
        raise UsageError(f"{path} has more than {MAX_CLIP_FRAMES:,} frames, which is the limit")
    return frames, length


@contextlib.contextmanager
def _image(path: Path) -> Iterator["ImageFile"]:
    from PIL import Image

    try:
        with Image.open(path, formats=_IMAGE_FORMATS) as image:
            check_size(image.height, image.width, path)
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UsageError(f"{path} is truncated, damaged or no image: {error}") from None


def image_is_lossy(path: Path) -> bool:
    with _image(path) as image:
        return image.format in ("JPEG", "MPO", "WEBP") or image.info.get("compression") == "jpeg"


def read_image(path: Path) -> Array:
    """[H,W,3], upright."""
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
