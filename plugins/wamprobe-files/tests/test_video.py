"""Single videos: windows by time, display matrices, deep colour and odd metadata."""

from pathlib import Path

import av
import numpy as np
import pytest

from wamprobe import UsageError
from wamprobe_files import _video, read_video_at, video_size, video_times
from wamprobe_files._buffers import Buffers
from wamprobe_files._video import read_video

ONE = 2**16


def write(path, frames, codec="libx264rgb", pixels="rgb24", prepare=None, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=5, options=options)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], pixels
        if prepare:
            prepare(container, stream)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_windows_are_the_frames_of_a_whole_decode(tmp_path, suffix):
    frames = np.broadcast_to(
        4 * np.arange(60, dtype=np.uint8)[:, None, None, None], (60, 16, 16, 3)
    )
    path = write(
        tmp_path / f"a.{suffix}", frames.copy(), "libx264", "yuv420p", g="7", bf="3", qp="4"
    )
    times = video_times(path)
    assert times == pytest.approx(np.arange(60) / 5)
    for numbers in ([0, 1], [59], [41, 6, 7, 41, 20], *([n] for n in range(5, 16))):
        assert np.abs(read_video_at(path, times[numbers]) - frames[numbers].astype(int)).max() <= 1
    for time in (0.1, 12.0):
        with pytest.raises(UsageError, match="has no frame at"):
            read_video_at(path, [time])


def test_windows_are_read_from_an_open_gop(tmp_path):
    scene = (
        np.random.default_rng(0).integers(0, 255, (8, 20, 3), np.uint8).repeat(6, 0).repeat(6, 1)
    )
    frames = np.array([scene[:, left : left + 48] for left in range(40)])
    settings = {"x264-params": "keyint=8:open-gop=1:bframes=3"}
    path = write(tmp_path / "a.mp4", frames, "libx264", "yuv420p", **settings)
    times, whole = video_times(path), np.array(list(_video.read_video(path, range(40))))
    for start in range(36):
        np.testing.assert_array_equal(read_video_at(path, times[start:][:4]), whole[start:][:4])


@pytest.mark.parametrize(("keyframes", "most"), [(2, 20), (250, 70)])
def test_a_gap_is_skipped_only_where_keyframes_are_near(tmp_path, monkeypatch, keyframes, most):
    frames = np.zeros((60, 16, 16, 3), np.uint8)
    path = write(tmp_path / "a.mp4", frames, "libx264", "yuv420p", g=str(keyframes))
    decoded, decode = [], _video._Decoder.__iter__
    monkeypatch.setattr(
        _video._Decoder, "__iter__", lambda self: (decoded.append(f) or f for f in decode(self))
    )
    assert len(read_video_at(path, video_times(path)[::7])) == 9 <= len(decoded) <= most


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda frame: np.rot90(frame, 2)),
        ((0, 1, -1, 0), lambda frame: np.rot90(frame, -1)),
        ((0, 1, 1, 0), lambda frame: frame.swapaxes(0, 1)),
    ],
)
def test_a_display_matrix_turns_and_mirrors(bench, matrix, shown):
    """The matrix (a, b, c, d) shows the pixel (x, y) at (ax + cy, bx + dy), with y down."""
    path = write(Path("a.mp4"), bench.frames[0, 0], qp="0")
    data = path.read_bytes()
    a, b, c, d = (ONE * value for value in matrix)
    plain, changed = (
        np.array([*rows, 0, 0, 0, 2**30], ">i4").tobytes()
        for rows in ((ONE, 0, 0, 0, ONE), (a, b, 0, c, d))
    )
    path.write_bytes(changed.join(data.rsplit(plain, 1)))  # The last one is the track's.
    expected = shown(bench.frames[0, 0, 0])
    assert video_size(path) == expected.shape[:2]
    np.testing.assert_array_equal(read_video_at(path, [0])[0], expected)


def test_a_title_in_latin_1(bench):
    def entitle(container, _):
        container.metadata["title"] = "cafe"

    path = write(Path("a.avi"), bench.frames[0, 0], "ffv1", "bgr0", entitle)
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    np.testing.assert_array_equal(read_video_at(path, video_times(path)), bench.frames[0, 0])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv410p", "yuv420p10le", "yuva444p"])
def test_smooth_colours_come_back_without_a_bias(tmp_path, pixels):
    y, x = np.mgrid[:44, :68]
    frames = np.stack([60 + 2 * x, 200 - 2 * y, 40 + x + y], axis=-1).astype(np.uint8)[None]
    error = read_video_at(write(tmp_path / "a.mkv", frames, "ffv1", pixels), [0]) - frames.astype(
        int
    )
    assert abs(error.mean()) < 0.4
    assert np.abs(error).mean() < 1.5
    odd = frames[:, :43, :67].copy()
    read = read_video_at(write(tmp_path / "odd.mkv", odd, "ffv1", pixels), [0])
    assert np.median(np.abs(read - odd.astype(int))) <= 2


def test_memory_is_used_again_only_once_no_view_shows_it():
    buffers = Buffers()
    first = buffers.empty((2, 3, 4))
    first[:] = 7
    address, view = first.ctypes.data, np.broadcast_to(first[1].reshape(-1), (5, 12))
    del first
    second = buffers.empty((2, 3, 4))
    second[:] = 0
    assert (view == 7).all()
    del view
    assert buffers.empty((2, 3, 4)).ctypes.data == address


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
def test_frames_that_are_stored_out_of_order_come_in_order(tmp_path, suffix):
    levels = 6 * np.arange(40, dtype=np.uint8)
    frames = np.broadcast_to(levels[:, None, None, None], (40, 16, 16, 3)).copy()
    reordering = {"bf": "8", "qp": "1", "x264-params": "b-adapt=0:scenecut=0"}
    path = write(tmp_path / f"clip.{suffix}", frames, "libx264", "yuv420p", **reordering)
    read = np.array(list(read_video(path, range(40))))
    np.testing.assert_allclose(read.mean(axis=(1, 2, 3)), levels, atol=2)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_an_hdr_video_is_refused(tmp_path, suffix):
    def as_pq(container, stream):
        stream.codec_context.color_trc = 16

    frames = np.zeros((3, 16, 16, 3), np.uint8)
    with pytest.raises(UsageError, match="is an HDR video"):
        video_size(write(tmp_path / f"clip.{suffix}", frames, "libx264", "yuv420p", as_pq))
