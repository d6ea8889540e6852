"""Predictions of another shape than the truth's: the refusal, and the options that it offers."""

import re
import shlex

import numpy as np
import pytest


def offered(message):
    return re.findall(r"pass (.*)$", message, re.MULTILINE)


@pytest.fixture
def clips(bench):
    """[3,2,9,8,10,3], from the initial frame on."""
    clips = np.random.default_rng(0).integers(0, 256, (3, 2, 9, 8, 10, 3), np.uint8)
    bench.npz("truth.npz", frames=clips[:, :, 1:], initial_frame=clips[:, 0, 0])
    return clips


@pytest.mark.parametrize(
    ("length", "hints"),
    [
        (4, ["--drop-first --steps 3", "--stride 2", "--steps 4"]),
        (5, ["--drop-first --stride 2", "--drop-first --steps 4", "--steps 5"]),
        (9, ["--drop-first", "--steps 8"]),
        (11, ["--drop-first 3", "--drop-first --steps 8", "--steps 8"]),
        (17, ["--drop-first 9", "--drop-first --every 2", "--drop-first --steps 8", "--steps 8"]),
    ],
)
def test_both_lengths_are_printed_and_every_offered_option_fits(bench, clips, length, hints):
    path = bench.npz(frames=clips[:, :, np.arange(length) % 9])
    message = bench.refusal(path)
    assert f"model.npz (frames) has {length} steps, and the truth has 8" in message
    assert offered(message) == hints
    for number, hint in enumerate(hints):
        words = [*shlex.split(hint), "truth.npz", path, "--output", f"run{number}"]
        assert bench.cli("score", *words).exit_code == 0, hint


def test_several_given_frames_are_dropped(bench, clips):
    path = bench.npz(frames=clips[:, :, [0, 0, *range(9)]])
    assert bench.error("frames", path, drop_first=3) == 0
    assert bench.error("frames", f"{path},drop_first=3") == 0
    assert "with these options, 10 are expected" in bench.refusal(path, drop_first=2)
    assert "whole number" in bench.refusal(f"{path},drop_first=some")


def test_with_several_sets_a_hint_follows_the_one_path(bench, clips):
    paths = [bench.npz("a.npz", frames=clips[:, :, 1:]), bench.npz("b.npz", frames=clips)]
    hint = offered(bench.refusal(paths))[0]
    assert hint == "b.npz,drop_first=1"
    assert bench.score([paths[0], hint]).metric("frames", "b").value == 0


@pytest.mark.parametrize(("axis", "tile"), [(4, "2/2"), (3, "2/2x1")])
def test_truth_and_prediction_side_by_side(bench, clips, capsys, axis, tile):
    true = clips[:, :, 1:]
    path = bench.npz(frames=np.concatenate([true, true ^ 1], axis))
    message = bench.refusal(path)
    assert "side by side" in message
    assert offered(message)[0] == f"--tile {tile}"
    assert bench.error("frames", path, tile=tile) == 1
    assert bench.error("frames", f"{path},tile={tile}", f"{path},tile=1{tile[1:]}") == 1
    bench.score(path, fit="crop")
    assert f"pass --tile {tile} instead" in capsys.readouterr().err
    assert "counted from 1" in bench.refusal(path, tile="0/3")


def test_smaller_frames_can_only_be_resized(bench, clips):
    message = bench.refusal(bench.npz(frames=clips[:, :, 1:, :4, :5]))
    assert "4×5 (height × width), and the truth's are 8×10" in message
    assert offered(message) == ["--fit resize"]


def test_a_border_of_the_predictions_is_cropped(bench, clips):
    sides = [(0, 0)] * 3 + [(3, 1), (4, 2), (0, 0)]
    path = bench.npz(frames=np.pad(clips[:, :, 1:], sides))
    assert bench.error("frames", f"{path},border=3,2,1,4") == 0
    assert bench.error("frames", path, border=(3, 2, 1, 4)) == 0
    assert "10×14 (height × width)" in bench.refusal(path, border=1)
    assert "a border is" in bench.refusal(path, border="1,2,3")


def test_a_truth_of_the_same_size_loses_the_same_border(bench, clips):
    captioned = clips[:, :, 1:].copy()
    captioned[:, :, :, :2] = 0
    record = bench.score(bench.npz(frames=captioned), border="2,0")
    assert record.metric("frames").value == 0
    assert record.summary["task"]["cameras"] == {"main": [4, 10]}
    assert "nothing is left" in bench.refusal("model.npz", border=4)
