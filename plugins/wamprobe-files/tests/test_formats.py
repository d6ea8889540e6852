"""Other formats, and files for each context or branch, give the result of the clean file."""

import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import hdf5plugin
import ml_dtypes
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

IDS = ["run-a_1", "run-a_10", "run-b_2"]
NAMES = np.array([["push left", "no-op"], ["no-op", "random-1"], ["random-2", "random-1"]])


def safetensors(stem, arrays):
    save_file({key: np.ascontiguousarray(a) for key, a in arrays.items()}, f"{stem}.safetensors")
    return f"{stem}.safetensors"


def hdf5(stem, arrays, group=""):
    with h5py.File(f"{stem}.h5", "w") as file:
        for key, array in arrays.items():
            file.create_dataset(group + key, data=array, compression="gzip")
    return f"{stem}.h5"


def pt(stem, arrays):
    import torch

    torch.save({key: torch.from_numpy(a.copy()) for key, a in arrays.items()}, f"{stem}.pt")
    return f"{stem}.pt"


def fingerprint(record):
    return record.summary["provenance"]["suite_fingerprint"]


def exact(record, *metrics):
    return all(record.metric(metric).value == 0 for metric in metrics)


@pytest.mark.parametrize("save", [safetensors, hdf5, pt, lambda s, a: hdf5(s, a, "data/")])
def test_containers(bench, save):
    arrays = {"states": bench.states, "frames": bench.frames, "context_ids": np.arange(3)}
    shuffled = save("model", {key: array[[2, 0, 1]] for key, array in arrays.items()})
    record = bench.score(shuffled, save("robot", arrays))
    assert exact(record, "states", "frames")
    assert fingerprint(record) == fingerprint(bench.score(shuffled, bench.npz(**arrays)))
    Path(shuffled).write_bytes(Path(shuffled).read_bytes()[:-200])
    assert f"{shuffled} is truncated or damaged" in bench.refusal(shuffled)


@pytest.mark.parametrize("suffix", ["npz", "npy", "h5", "safetensors"])
def test_a_git_lfs_pointer_is_named(bench, suffix):
    Path(f"states.{suffix}").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert f"states.{suffix} is a Git LFS pointer" in bench.refusal(f"states.{suffix}")


def test_hdf5_filters_and_links(bench):
    with h5py.File("parts.h5", "w") as file:
        file.create_dataset("pixels", data=bench.frames, **hdf5plugin.Zstd())
    with h5py.File("model.h5", "w") as file:
        file.create_dataset("raw", data=bench.states, **hdf5plugin.Blosc())
        file["states"], file["loop"] = h5py.SoftLink("/raw"), h5py.SoftLink("/")
        file["frames"] = h5py.ExternalLink("parts.h5", "pixels")
    assert exact(bench.score("model.h5"), "states", "frames")
    # This process has imported the filters, and the user's has not.
    script = (
        "import wamprobe_files._formats as f; f._open_leaf(f.Path('model.h5'), ['raw']).whole()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    Path("parts.h5").unlink()
    assert "(frames) links to an array or a file that is missing" in bench.refusal("model.h5")


def test_the_legacy_format_of_torch(bench):
    import torch

    arrays = {"states": torch.from_numpy(bench.states)}
    torch.save(arrays, "model.pt", _use_new_zipfile_serialization=False)
    assert bench.error("states", "model.pt") == 0


def test_bfloat16_and_text(bench):
    import torch

    states = bench.states.astype(ml_dtypes.bfloat16)
    bench.truth(states=states.astype(float), context_ids=IDS)
    assert bench.error("states", safetensors("model", {"states": states})) == 0
    tensor = torch.tensor(states[::-1].astype(np.float32), dtype=torch.bfloat16, requires_grad=True)
    torch.save({"states": tensor, "context_ids": IDS[::-1], "config": {"lr": 0.1}}, "model.pt")
    assert bench.error("states", "model.pt") == 0
    with h5py.File("model.hdf5", "w") as file:
        file["states"], file["context_ids"] = states[::-1].astype(float), IDS[::-1]
    assert bench.error("states", "model.hdf5") == 0


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_pickles_are_refused_with_the_line_that_saves_safely(bench):
    import torch

    Path("model.pkl").write_bytes(pickle.dumps({"states": Bomb()}))
    torch.save({"states": Bomb()}, "model.pt")
    np.save("states.npy", {"states": Bomb()})
    for path in ("model.pkl", "model.pt", "states.npy"):
        assert "numpy.savez(" in bench.refusal(path)
    assert not Path("unpickled").exists()


def scatter(root, pattern, arrays, labels=None):
    """Saves a file for each context, or each branch if the pattern has a `{k}`."""
    labels = np.tile(["0", "1"], (3, 1)) if labels is None else labels
    for c, k in np.ndindex(3, 2):
        index = (c, k) if "{k}" in pattern else c
        for key, array in arrays.items():
            path = Path(root, pattern.format(c=IDS[c], k=labels[c, k], key=key))
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".npz":
                np.savez(path, **{name: each[index] for name, each in arrays.items()})
            else:
                np.save(path, array[index])
    return root


@pytest.mark.parametrize(
    "pattern",
    [
        "{c}.npz",
        "{c}/{k}.npz",
        "{c}/{key}.npy",
        "{c}/{k}/{key}.npy",
        "{key}/{c}.npy",
        "{key}/{c}/{k}.npy",
    ],
)
def test_files_for_each_context_or_branch(bench, pattern):
    bench.truth(context_ids=IDS)
    path = scatter("model", pattern, {"states": bench.states, "frames": bench.frames})
    assert exact(bench.score(path), "states", "frames")
    clean = bench.npz(states=bench.states[::-1], frames=bench.frames[::-1], context_ids=IDS[::-1])
    assert exact(bench.score(clean, path), "states", "frames")


@pytest.mark.parametrize("pattern", ["{c}.npy", "{c}/{k}.npy", "{c}_{k}.npy", "{c}/prediction.npy"])
@pytest.mark.parametrize("key", ["states", "frames"])
def test_unnamed_files_go_by_their_shape(bench, pattern, key):
    bench.truth(context_ids=IDS)
    path = scatter("model", pattern, {key: getattr(bench, key)})
    Path(path, "checkpoint.pt").write_text("never opened")
    assert bench.error(key, path) == 0
    next(Path(path).rglob("*.npy")).unlink()
    assert "model" in bench.refusal(path)


def test_true_contexts_may_be_named_by_words(bench):
    groups = {
        f"{name}/states": a for name, a in zip(("lab", "hall", "yard"), bench.states, strict=True)
    }
    record = bench.score(bench.npz(states=bench.states[[1, 0, 2]]), hdf5("robot", groups))
    assert record.context_ids == ["hall", "lab", "yard"]
    assert exact(record, "states")


def test_groups_for_each_context_in_one_file(bench):
    bench.truth(context_ids=IDS)
    by_id = dict(zip(IDS[::-1], bench.states[::-1], strict=True))
    assert bench.error("states", bench.npz(**by_id)) == 0
    assert bench.error("states", hdf5("m", {f"data/{c}/states": a for c, a in by_id.items()})) == 0


def test_parts_follow_the_rows_of_the_other_arrays(bench):
    bench.truth(context_ids=IDS, returns=[[1, 0], [0, 2], [3, 0]])
    path = scatter("model", "{c}.npz", {"states": bench.states})
    np.save("model/scores.npy", [[5, 1], [1, 5], [1, 5]])
    assert bench.score(path).tables["model"].values["regret"].tolist() == [0, 0, 3]
    np.save("model/context_ids.npy", IDS[::-1])
    record = bench.score(path)
    assert record.tables["model"].values["regret"].tolist() == [1, 0, 0]
    assert exact(record, "states")


def test_a_lone_array_goes_by_its_shape(bench, capsys):
    np.save("out.npy", bench.frames)
    assert bench.error("frames", "out.npy") == 0
    assert "out.npy is taken to hold frames" in capsys.readouterr().err
    np.savez("out.npz", bench.states)
    assert bench.error("states", "out.npz") == 0
    bench.truth(latents=bench.states)
    assert "It has only 'arr_0'" in bench.refusal("out.npz")


def test_a_flat_folder_of_videos(bench, capsys):
    path = bench.videos(bench.frames, "take_{c}_{k}.mp4")
    clean = bench.npz(frames=bench.frames, context_ids=["take_0", "take_1", "take_2"])
    assert bench.error("frames", path, clean) == bench.error("frames", clean, path) == 0
    assert "taken as 2 branches of each context" in capsys.readouterr().err
    assert len(bench.score(path, f"{path},branches=1").context_ids) == 6


@pytest.mark.parametrize("pattern", ["{c}/{k}.mp4", "{c}_{k}.mp4"])
def test_clips_named_by_their_action(bench, pattern):
    bench.truth(context_ids=IDS, action_names=NAMES)
    for c, k in np.ndindex(3, 2):
        name = pattern.format(c=IDS[c], k=NAMES[c, k].replace(" ", "_").title())
        bench.video(Path("model", name), bench.frames[c, k])
    assert bench.error("frames", "model") == 0
    # Labels put the arrays in order, and must leave the clips alone.
    np.save("model/states.npy", bench.states[:, ::-1])
    np.save("model/action_names.npy", NAMES[:, ::-1])
    assert exact(bench.score("model"), "states", "frames")


def test_true_branches_named_by_their_action(bench):
    names = np.tile(["push", "pull"], (3, 1))
    path = scatter("robot", "{c}/{k}.npz", {"states": bench.states}, names)
    clean = bench.npz(states=bench.states, context_ids=IDS, action_names=names)
    assert bench.error("states", clean, path) == bench.error("states", path, path) == 0
    np.save("robot/returns.npy", np.ones((3, 2)))
    np.save("robot/context_ids.npy", IDS)
    assert "add action_names.npy" in bench.refusal(clean, path)


@pytest.mark.parametrize("milliseconds", [100, 1000 / 30, 125])
def test_gifs_whose_writer_merged_equal_frames(bench, milliseconds):
    shown = np.array([[[0] * 9, [0, 1, 2] + [3] * 6], [[0] * 8 + [1], [0, 0, 1, 1, 1, 2, 3, 3, 0]]])
    frames = np.array([bench.frames[0, 0][order] for order in shown])
    bench.npz("truth.npz", frames=frames)
    for c, k in np.ndindex(2, 2):
        Path(f"model/{c}").mkdir(parents=True, exist_ok=True)
        first, *rest = map(Image.fromarray, frames[c, k])
        first.save(f"model/{c}/{k}.gif", save_all=True, append_images=rest, duration=milliseconds)
    assert bench.error("frames", "model") == bench.error("frames", "truth.npz", "model") == 0


def test_named_true_clips_follow_the_names_in_each_contexts_file(bench):
    path = scatter("robot", "{c}.npz", {"action_names": NAMES})
    for c, k in np.ndindex(3, 2):
        bench.video(Path(path, IDS[c], f"{NAMES[c, k]}.mp4"), bench.frames[c, k])
    model = bench.npz(frames=bench.frames, context_ids=IDS, action_names=NAMES)
    assert bench.error("frames", model, path) == 0
