"""Frames as people save them: in arrays, images and videos, as predictions and as truth."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


def both_ways(bench, path):
    """The error of `path` as the predictions, and as the truth."""
    return max(bench.error("frames", path), bench.error("frames", "truth.npz", path))


def overshoot(frames, by):
    return frames + by * (frames == frames.max()) - by * (frames == frames.min())


def rgba(frames, alpha=255):
    return np.concatenate([frames, np.full_like(frames[..., :1], alpha)], axis=-1)


def is_lossy(record):
    return next(iter(record.summary["provenance"]["models"].values()))["lossy"]


SAVED_AS = {
    "0..1": lambda f: f / 255,
    "0..1 float16": lambda f: (f / 255).astype(np.float16),
    "0..1 overshooting": lambda f: overshoot(f / 255, 0.04),
    "-1..1": lambda f: (f / 127.5 - 1).astype(np.float32),
    "-1..1 overshooting": lambda f: overshoot(f / 127.5 - 1, 0.1),
    "0..255": lambda f: f.astype(np.float32),
    "0..255 overshooting": lambda f: overshoot(f.astype(float), 9),
    "int64": lambda f: f.astype(np.int64),
    "TCHW": lambda f: np.moveaxis(f, -1, 3),
    "CTHW": lambda f: np.moveaxis(f, -1, 2) / 255,
    "RGBA": rgba,
    "RGBA floats": lambda f: rgba(f) / 127.5 - 1,
}


@pytest.mark.parametrize("convert", SAVED_AS.values(), ids=SAVED_AS)
def test_ranges_and_layouts(bench, convert):
    assert both_ways(bench, bench.npz(frames=convert(bench.frames))) == 0


def test_grey_arrays(bench):
    grey = bench.frames[..., :1]
    bench.truth(frames=grey.repeat(3, axis=-1))
    for saved in (grey, grey[..., 0], np.moveaxis(grey, -1, 3)):
        assert both_ways(bench, bench.npz(frames=saved)) == 0


def test_the_range_is_decided_over_the_whole_file(bench):
    frames = bench.frames.copy()
    frames[:2] |= 128  # In -1..1, only the last context is ever negative.
    bench.truth(frames=frames)
    assert both_ways(bench, bench.npz(frames=frames / 127.5 - 1)) == 0
    frames[:2] %= 2  # In 0..255, only the last passes 1.
    bench.truth(frames=frames)
    assert both_ways(bench, bench.npz(frames=frames.astype(np.float32))) == 0


def test_a_bright_scene_is_not_taken_for_a_darker_one(bench):
    bright = bench.frames | 128
    bench.truth(frames=bright)
    assert both_ways(bench, bench.npz(frames=bright / 255)) == 0
    path = bench.npz(frames=bright / 127.5 - 1)
    assert "ambiguous what black and white are. Pass --pixel-range" in bench.refusal(path)
    assert ",pixel_range=" in bench.refusal("truth.npz", path)
    assert bench.error("frames", path, pixel_range=(-1, 1)) == 0
    assert bench.error("frames", "truth.npz", f"{path},pixel_range=-1..1") == 0
    assert bench.cli("score", "truth.npz", path, "--pixel-range", "-1..1").exit_code == 0


def test_an_outlier_does_not_turn_the_range(bench):
    path = bench.npz(frames=bench.frames / 255 - 0.4 * (bench.frames == 0))
    assert "ambiguous" in bench.refusal(path)
    assert bench.error("frames", path, pixel_range="0..1") == 0


def test_unusual_ranges_are_asked_for(bench):
    for frames, known in (
        (bench.frames / 51 - 2, "-2..3"),
        (bench.frames * np.uint16(257), "0..65535"),
    ):
        path = bench.npz(frames=frames)
        assert "model.npz (frames)" in bench.refusal(path)
        assert "far outside" in bench.refusal(path, pixel_range="0..1")
        assert bench.error("frames", path, pixel_range=known) == 0


def test_three_steps_and_three_channels(bench, capsys):
    frames = bench.frames[:, :, :3]
    bench.truth(frames=frames, states=None)
    assert bench.error("frames", bench.npz(frames=np.moveaxis(frames, -1, 3))) == 0
    path = bench.npz(frames=np.moveaxis(frames, -1, 2))
    assert "steps first; if not, give the layout CTHW" in capsys.readouterr().err
    assert bench.error("frames", path, layout="CTHW") == 0


def test_transparency_is_refused(bench):
    assert "transparent" in bench.refusal(bench.npz(frames=rgba(bench.frames, 100)))
    assert "frame_0.png has transparent" in bench.refusal(bench.images(rgba(bench.frames, 0)))


def test_another_size_needs_an_option(bench):
    for fit, rows in (("crop", (0, 8)), ("crop-centre", (4, 4))):
        path = bench.videos(np.pad(bench.frames, [(0, 0)] * 3 + [rows, (0, 0), (0, 0)]))
        assert "17×11 (height × width), and the truth's are 9×11" in bench.refusal(path)
        assert bench.error("frames", path, fit=fit) == 0
    ramp = np.broadcast_to(np.linspace(40, 200, 360)[:, None, None], (3, 2, 4, 360, 6, 3))
    bench.truth(frames=ramp.round().astype(np.uint8))
    taller = np.broadcast_to(np.linspace(40, 200, 368)[:, None, None], (3, 2, 4, 368, 6, 3))
    path = bench.npz(frames=taller.round().astype(np.uint8))
    assert "--fit resize" in bench.refusal(path)
    assert bench.error("frames", path, fit="resize") <= 1 < bench.error("frames", path, fit="crop")


def test_several_cameras(bench):
    wrist = bench.frames[:, :, :, :5, :6] // 2
    bench.truth(**{"frames.wrist": wrist})
    both = bench.npz(frames=bench.frames / 255, **{"frames.Wrist": wrist / 255})
    assert bench.error("frames", both) == 0
    record = bench.score(bench.images(wrist, "frames.wrist/{c}/{k}/{t}.png"))
    assert record.summary["models"]["model"]["capabilities"]["cameras"] == ["wrist"]
    assert record.metric("frames").value == 0
    assert "'side'" in bench.refusal(bench.npz(**{"frames.side": wrist}))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "name",
    ["{c}/{k}/frame_{t}.png", "{c:03}/branch_{k}/{t:04}.PNG", "{c}/{k}/ep7_{t}_cam0.bmp"],
)
def test_numbered_images(bench, name, first):
    frames = np.concatenate([bench.frames, 255 - bench.frames, bench.frames // 2], axis=2)
    bench.truth(frames=frames, states=None)
    path = bench.images(frames, name, first)
    for folder in [Path(path), *(p for p in Path(path).rglob("*") if p.is_dir())]:
        for stray in (".DS_Store", "._frame_1.png", "Thumbs.db", "preview.png"):
            (folder / stray).write_text("x")
    Path(path, "logs").mkdir()
    assert bench.error("frames", path) == bench.error("frames", path, path) == 0
    assert not is_lossy(bench.score(path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: (f / "1/frame_2.png").unlink(), "model/1/1 has a gap: frame 2 is missing"),
        (lambda f: (f / "1/frame_0.png").unlink(), "model/1/1 are numbered from 1"),
        (lambda f: (f / "1/frame_3.png").unlink(), "model/1/1 has 3 steps"),
        (lambda f: (f / "1/frame_02.png").touch(), "frame 2 twice"),
        (lambda f: (f / "1/true_2.png").touch(), "mixes names"),
        (lambda f: (f / "1").rename(f / "2"), "branch 1 is missing"),
        (lambda f: (f / "1").rename(f / "old"), "model/1 holds 1 clips; expected 2"),
        (lambda f: f.rename(f.with_name(".1")), "missing 1 of the suite's 3 contexts"),
        (
            lambda f: (f / "1/frame_1.png").write_bytes((f / "1/frame_1.png").read_bytes()[:200]),
            "frame_1.png is truncated",
        ),
        (lambda f: Image.new("RGB", (4, 4)).save(f / "1/frame_1.png"), "one size"),
    ],
)
def test_broken_folders(bench, change, cause):
    change(Path(bench.images(bench.frames), "1"))
    assert cause in bench.refusal("model")


def deep_png(path, pixels):
    """16-bit RGB, which Pillow cannot write."""
    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def test_kinds_of_png(bench):
    assert both_ways(bench, bench.images(rgba(bench.frames))) == 0
    assert both_ways(bench, bench.images(bench.frames, convert=lambda i: i.quantize(256))) == 0
    deep_png(Path("model/0/0/frame_1.png"), bench.frames[0, 0, 1] * np.uint16(257))
    assert both_ways(bench, "model") == 0
    deep_png(Path("model/0/0/frame_1.png"), bench.frames[0, 0, 1])
    assert "frame_1.png has 16 bits" in bench.refusal("model")
    grey = bench.frames[..., 0]
    bench.truth(frames=grey[..., None].repeat(3, axis=-1))
    assert both_ways(bench, bench.images(grey)) == 0
    assert both_ways(bench, bench.images(grey * np.uint16(257))) == 0


def flat_colours(bench):
    """One colour per frame, which any codec keeps well."""
    frames = np.broadcast_to(bench.frames[:, :, :, :1, :1], (3, 2, 4, 16, 16, 3)).copy()
    bench.truth(frames=frames)
    return frames


def test_jpeg_is_marked_lossy(bench):
    path = bench.images(flat_colours(bench), "{c}/{k}/{t}.JPG")
    assert both_ways(bench, path) <= 3
    assert is_lossy(bench.score(path))
    assert is_lossy(bench.score("truth.npz", path))


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("{c}/{k}.MP4", "libx264rgb", "rgb24"), ("{c}/clip_{k}.mkv", "ffv1", "bgr0")],
)
def test_lossless_video_of_an_odd_size(bench, name, codec, pixels):
    path = bench.videos(bench.frames, name, codec=codec, pixels=pixels)
    assert both_ways(bench, path) == 0
    assert not is_lossy(bench.score(path))


@pytest.mark.parametrize(("codec", "pixels"), [("libx264", "yuv420p"), ("libx264rgb", "rgb24")])
def test_one_lossy_video_marks_the_model(bench, codec, pixels):
    frames = flat_colours(bench)
    bench.videos(frames)
    bench.video(Path("model/2/1.mp4"), frames[2, 1], codec, pixels, qp=10)
    assert bench.error("frames", "model") <= 3
    assert is_lossy(bench.score("model"))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("tag", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114), (2, 0.299, 0.114)]
)
def test_colour_range_and_matrix(bench, tag, red, blue, full):
    """BT.709, BT.601 and untagged, encoded here by the standards' formulas."""
    rgb = flat_colours(bench) / 255
    luma = rgb @ [red, 1 - red - blue, blue]
    u, v = (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)
    scale, offset = ([255] * 3, [0, 128, 128]) if full else ([219, 224, 224], [16, 128, 128])
    yuv = (np.stack([luma, u, v], -1) * scale + offset).round().clip(0, 255).astype(np.uint8)
    tags = {"colorspace": tag, "color_range": 2 if full else 1}
    path = bench.videos(yuv, codec="libx264", pixels="yuv444p", tags=tags)
    assert bench.error("frames", path) <= 2
    assert bench.error("mean_frames", path) < 0.6


@pytest.mark.parametrize("name", ["1.mp4", "1.mkv"])
@pytest.mark.parametrize("share", [0, 0.5, 0.8])
def test_a_truncated_video(bench, name, share):
    bench.videos(bench.frames, "{c}/{k}" + name[1:])
    file = Path("model/2", name)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert str(file) in bench.refusal("model")


def test_a_playlist_under_a_videos_name_is_not_followed(bench):
    bench.videos(bench.frames)
    Path("model/0/1.mp4").write_text("ffconcat version 1.0\nfile 0.mp4\n")
    assert "1.mp4 is truncated, damaged or no video" in bench.refusal("model")
