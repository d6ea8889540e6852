"""Several sampled futures: on an axis, or in one file or folder per seed."""

from pathlib import Path

import numpy as np
import pytest

OFFSETS = np.array([1, 2, 6, 7])
"""Each sample's error. The metric of the tests gives their mean."""


def sampled(array, axis):
    return np.stack([array + np.uint8(offset) for offset in OFFSETS], axis)


@pytest.fixture(autouse=True)
def _dark_frames(bench):
    bench.frames //= 2
    bench.truth()


@pytest.mark.parametrize("key", ["states", "frames"])
def test_an_axis_after_the_branches(bench, key):
    path = bench.npz(**{key: sampled(getattr(bench, key), 2)[::-1]}, context_ids=[2, 1, 0])
    record = bench.score(path, samples=4)
    assert record.metric(key).value == pytest.approx(4)
    assert record.summary["models"]["model"]["capabilities"]["stochastic"]
    assert "samples: 5" in bench.refusal(path, samples=5)
    assert "--samples" in bench.refusal(path)


def test_a_recording_needs_no_axis_for_its_one_branch(bench):
    bench.npz("truth.npz", states=bench.states[:, 0])
    for states, axis in ((bench.states[:, 0], 1), (bench.states[:, :1], 2)):
        path = bench.npz(states=sampled(states, axis))
        assert bench.error("states", path, samples=4) == pytest.approx(4)


def test_an_axis_in_the_file_of_each_context(bench):
    Path("model").mkdir()
    for context, states in enumerate(sampled(bench.states, 2)[:, :, :3]):
        np.save(f"model/{context}.npy", states)
    assert bench.error("states", "model", samples=3) == pytest.approx(3)


@pytest.mark.parametrize("kind", ["npz", "videos"])
def test_a_file_or_folder_for_each_seed(bench, kind):
    Path("model").mkdir()
    for seed, frames in enumerate(sampled(bench.frames, 0)):
        if kind == "npz":
            bench.npz(f"model/seed_{seed}.npz", frames=frames)
        else:
            bench.videos(frames, root=f"model/seed_{seed}")
    record = bench.score(["model", "truth.npz,samples=1"], samples=4)
    assert [record.metric("frames", name).value for name in ("model", "truth")] == [4, 0]
    assert "each of the 5 samples" in bench.refusal("model", samples=5)
    assert "one number of samples" in bench.refusal(["model", "truth.npz,samples=2"], samples=4)


def test_seeds_must_hold_the_same_keys(bench):
    Path("model").mkdir()
    bench.npz("model/seed1.npz", frames=bench.frames)
    bench.npz("model/seed2.npz", states=bench.states)
    assert "differ in their keys" in bench.refusal("model", samples=2)
