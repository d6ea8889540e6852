"""Videos as uint8 RGB frames, in the colours and the orientation that a player shows."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array, UsageError

from ._disk import blame_file
from ._images import check_size

_INDEXED_SUFFIXES = (".mp4", ".m4v", ".mov")
"""The index of these files gives the order of their frames."""
VIDEO_SUFFIXES = (*_INDEXED_SUFFIXES, ".mkv", ".webm", ".avi", ".gif")
MAX_CLIP_FRAMES = 100_000
# A playlist under a video's name must not send FFmpeg to other files or hosts.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,gif", "protocol_whitelist": "file"}
_LOSSLESS_CODECS = ("ffv1", "png", "rawvideo", "huffyuv", "ffvhuff", "utvideo", "qtrle")
_HDR_TRANSFERS = (16, 18)  # PQ and HLG.
_FULL_RANGE = 2
_BT601 = (0.299, 0.114)
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
"""The shares of red and blue in luma, by FFmpeg's number for the matrix."""


@contextlib.contextmanager
def _opened(path: Path, probes: bool | None = None) -> Iterator["_Decoder"]:
    """With `probes`, FFmpeg decodes the first frames once more, to learn their format and order.

    By default it does so only for a file whose index does not give that order.
    """
    import av

    probes = path.suffix.lower() not in _INDEXED_SUFFIXES if probes is None else probes
    options = {} if probes else {"skip_frame": "all"}
    settings: Any = {"container_options": _CONTAINERS, "metadata_errors": "ignore"}
    with (
        blame_file(path, av.FFmpegError, kind="video"),
        av.open(str(path.absolute()), options=options, **settings) as container,
    ):
        if not container.streams.video or not container.streams.video[0].codec_context:
            raise UsageError(f"{path} holds no video that can be decoded")
        yield _Decoder(path, container.streams.video[0])


def _packets(path: Path) -> Iterator[Any]:
    """One packet for each frame that is shown. Nothing is decoded."""
    with _opened(path, probes=False) as video:
        yield from (each for each in video.packets() if each.size and not each.is_discard)


def video_times(path: Path) -> Array:
    """The timestamp [N] of every frame in seconds, in order. Nothing is decoded."""
    times = [(p.dts if p.pts is None else p.pts) * p.time_base for p in _packets(path)]
    return np.sort(np.array(times, float))


def video_size(path: Path) -> tuple[int, int]:
    """The height and the width of the frames that are read from a video."""
    with _opened(path) as video:
        for frame in video:  # Its colours are not converted, which would import OpenCV.
            height, width = video.upright(frame, np.empty((frame.height, frame.width))).shape
            return height, width
    raise UsageError(f"{path} is truncated, or holds no frames")


def frame_durations(path: Path) -> list[int]:
    """How long each frame shows, in the file's own unit."""
    durations = [p.duration or 0 for p in itertools.islice(_packets(path), MAX_CLIP_FRAMES + 1)]
    if not durations:
        raise UsageError(f"{path} is truncated, or holds no frames")
    if len(durations) > MAX_CLIP_FRAMES:
        raise UsageError(f"{path} has more than {MAX_CLIP_FRAMES:,} frames, which is the limit")
    return durations


def video_is_lossy(path: Path) -> bool:
    """True unless it is known to be exact. The conversion to YUV alone loses colours."""
    with _opened(path, probes=True) as video:
        codec = video.codec
        if codec.format is None or not (codec.format.is_rgb or codec.format.name == "gray"):
            return True
        if codec.name == "h264":  # x264 leaves its settings in the first packet.
            return b" qp=0" not in bytes(next(video.packets()))
        return codec.name not in _LOSSLESS_CODECS


def read_video(path: Path, numbers: Sequence[int]) -> Iterator[Array]:
    """The frames [H,W,3] with these numbers, in ascending order. Decoding stops at the last."""
    with _opened(path) as video:
        frames, at = iter(video), -1
        for number in numbers:
            if number > at:
                frame = next(itertools.islice(frames, number - at - 1, None), None)
                if frame is None:
                    raise UsageError(f"{path} is truncated or damaged before frame {number}")
                at, picture = number, video.upright(frame, _rgb(frame))
            yield picture


def read_video_at(path: Path, seconds: Sequence[float]) -> Array:
    """The frames [N,H,W,3] whose timestamps are these, in any order, as uint8 RGB.

    Only the stretches that hold them are decoded. A time is refused if the nearest frame is more
    than a quarter of the time between frames away.
    """
    pictures: dict[float, Array] = {}
    with _opened(path) as video:
        slack = 0.25 / video.rate
        frame = None
        for time in sorted(set(seconds)):
            # Seek where that decodes fewer frames than reading on.
            if frame is None or time - frame.time > video.keyframe_gap + 2.5 / video.rate:
                frames = video.from_keyframe(time + slack)
                frame = next(frames, None)
            while frame is not None and frame.time < time - slack:
                frame = next(frames, None)
            if frame is None or frame.time > time + slack:
                raise UsageError(f"{path} has no frame at {time:.3f} s")
            pictures[time] = video.upright(frame, _rgb(frame))
    return np.stack([pictures[time] for time in seconds])


class _Decoder:
    """The frames of one open video."""

    def __init__(self, path: Path, stream: Any) -> None:
        self._path, self._stream, self.codec = path, stream, stream.codec_context
        self.codec.thread_count = 1
        self.codec.options = {"err_detect": "crccheck+explode"}
        self.packets = functools.partial(stream.container.demux, stream)
        self.rate = float(stream.guessed_rate or 1)
        self.keyframe_gap = 0.0
        """The longest time so far between a keyframe and a frame that was decoded from it."""
        self._display: Array | None = None

    def __iter__(self) -> Iterator[Any]:
        import av

        check_size(self._stream.height, self._stream.width, self._path)
        start = None
        for packet in self.packets():
            start = packet.pts if start is None else start
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                # In an open GOP, frames that show before a keyframe need those that a seek skipped.
                if packet.pts is None or packet.pts >= start:
                    raise
                continue
            if any(frame.is_corrupt for frame in frames):
                raise UsageError(f"{self._path} is truncated or damaged")
            yield from frames

    def from_keyframe(self, time: float) -> Iterator[Any]:
        """The frames from a keyframe at or before this time."""
        tick, step = int(time / self._stream.time_base), 1
        while True:
            self._stream.container.seek(max(tick, 0), stream=self._stream)
            frames = iter(self)
            first = list(itertools.islice(frames, 1))
            # Some containers seek by the time of decoding, which may land on too late a keyframe.
            if tick <= 0 or (first and first[0].time <= time):
                break
            tick, step = tick - int(step / self._stream.time_base), 2 * step
        for frame in itertools.chain(first, frames):
            if frame.key_frame or frame is first[0]:
                keyframe_time = frame.time
            self.keyframe_gap = max(self.keyframe_gap, frame.time - keyframe_time)
            yield frame

    def upright(self, frame: Any, picture: Array) -> Array:
        """The frame's `picture[H,W,...]`, turned and mirrored by the display matrix."""
        if self._display is None:
            if self.codec.color_trc in _HDR_TRANSFERS:
                raise UsageError(f"{self._path} is an HDR video; save it with a standard range")
            data = frame.side_data.get("DISPLAYMATRIX")
            self._display = np.frombuffer(bytes(data), np.int32) if data else np.eye(3).ravel()
        a, b, _, c, d = self._display[:5]
        if abs(b) > abs(a):
            picture, a, d = picture.swapaxes(0, 1), c, b
        return picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _rgb(frame: Any) -> Array:
    """FFmpeg's fast conversion of YUV darkens by a level, and its exact one is 4 times slower."""
    name = frame.format.name
    if not name.startswith("yuv") or frame.format.is_big_endian:
        return np.asarray(frame.to_ndarray(format="rgb24"))
    import cv2

    bits = frame.format.components[0].bits
    planes = []
    for plane in frame.planes[:3]:
        samples: Array = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)
        samples = samples.reshape(plane.height, -1)[:, : plane.width]
        if samples.shape != (frame.height, frame.width):
            across, down = -(-frame.width // plane.width), -(-frame.height // plane.height)
            samples = cv2.resize(samples, None, fx=across, fy=down)[: frame.height, : frame.width]
        planes.append(samples)
    is_full = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    rgb = cv2.transform(cv2.merge(planes), _yuv_matrix(frame.colorspace, is_full, bits))
    return np.asarray(rgb if bits == 8 else cv2.convertScaleAbs(rgb))


@functools.cache
def _yuv_matrix(colorspace: int, is_full: bool, bits: int) -> Array:
    """[3,4]: from Y, U, V and 1 to R, G and B in 0..255."""
    red, blue = _LUMA_WEIGHTS.get(colorspace, _BT601)
    to_red, to_blue = np.array([1, 0, 2 - 2 * red]), np.array([1, 2 - 2 * blue, 0])
    to_green = ([1, 0, 0] - red * to_red - blue * to_blue) / (1 - red - blue)
    level = 2 ** (bits - 8)
    spans = np.full(3, 2**bits - 1) if is_full else level * np.array([219, 224, 224])
    matrix = np.array([to_red, to_green, to_blue]) * 255 / spans
    return np.asarray(np.c_[matrix, -matrix @ [0 if is_full else 16, 128, 128] * level])
