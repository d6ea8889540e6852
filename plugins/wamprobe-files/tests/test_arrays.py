"""Sets of arrays as people save them: the clean result, or a message with the file and cause."""

import io
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

IDS = np.array(["ep-a", "ep-b", "ep-c"])


def folder(name, suffix=".npy", **arrays):
    Path(name).mkdir()
    for key, array in arrays.items():
        with Path(name, key + suffix).open("wb") as file:
            np.save(file, array)
    return name


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
@pytest.mark.parametrize("container", ["savez", "savez_compressed", "folder"])
def test_containers_and_memory_orders(bench, container, dtype, order):
    shuffled = [2, 0, 1]
    arrays = {
        "states": np.asarray(bench.states[shuffled], dtype, order),
        "frames": np.asarray(bench.frames[shuffled], order=order),
        "context_ids": shuffled,
    }
    if container == "folder":
        path = folder("model", **arrays)
    else:
        path = bench.npz(save=getattr(np, container), **arrays)
    assert bench.error("states", path) == bench.error("frames", path) == 0
    in_order = bench.npz("in-order.npz", frames=bench.frames, context_ids=[0, 1, 2])
    assert bench.error("frames", in_order, path) == 0


def test_the_values_are_those_in_the_file(bench):
    offsets = np.array([0.5, 2.0, 0.25])
    record = bench.score(bench.npz(states=bench.states + offsets[:, None, None, None]))
    assert record.context_ids == ["0", "1", "2"]
    assert record.tables["model"].values["states"] == pytest.approx(offsets)


def test_upper_case_names_and_stray_files(bench):
    folder("MODEL", ".NPY", States=bench.states)
    for stray in (".DS_Store", "._States.npy", "Thumbs.db", "log.txt"):
        Path("MODEL", stray).write_text("x")
    assert bench.error("states", "MODEL", bench.npz("TRUTH.NPZ", STATES=bench.states)) == 0
    assert "states twice" in bench.refusal(bench.npz(states=bench.states, States=bench.states))


@pytest.mark.parametrize(
    ("true_ids", "ids"),
    [
        (IDS, IDS.astype("S")),
        (IDS.astype("S"), IDS),
        (np.array([7, 30, 5]), np.array(["007", "030", "005"])),
        (np.array(["7", "30", "5"]), np.array([7.0, 30.0, 5.0])),
    ],
)
def test_rows_are_matched_by_id(bench, true_ids, ids):
    bench.truth(context_ids=true_ids)
    assert bench.error("states", bench.npz(states=bench.states[::-1], context_ids=ids[::-1])) == 0


@pytest.mark.parametrize(
    ("rows", "ids", "cause"),
    [
        ([0, 2], IDS[[0, 2]], "missing 1 of the suite's 3 contexts, such as 'ep-b'"),
        ([0, 1], IDS[:2], "--contexts 2"),
        ([0, 1, 1], IDS[[0, 1, 1]], "'ep-b' 2 times"),
        ([0, 1, 2], np.array([0, 1, 2]), "another suite"),
        ([0, 1], IDS, "expected [contexts: 3"),
        ([0, 1], None, "expected [contexts: 3"),
        ([0, 1, 2], IDS.astype(object), "object array"),
        ([0, 1, 2], IDS[:, None], "one id per context"),
    ],
)
def test_missing_doubled_and_foreign_contexts(bench, rows, ids, cause):
    bench.truth(context_ids=IDS)
    named = {} if ids is None else {"context_ids": ids}
    message = bench.refusal(bench.npz(states=bench.states[rows], **named))
    assert "model.npz" in message
    assert cause in message


def test_the_first_contexts_on_request(bench):
    for named in ({}, {"context_ids": [0, 1]}):
        path = bench.npz(states=bench.states[:2], **named)
        assert bench.score(path, contexts=2).context_ids == ["0", "1"]


@pytest.mark.parametrize("key", ["context_id", "ids", "contextIds"])
def test_ids_under_another_name_are_not_passed_over(bench, key):
    assert "'context_ids'" in bench.refusal(
        bench.npz(states=bench.states[::-1], **{key: [2, 1, 0]})
    )


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled(bench, capsys):
    bomb = np.array([Bomb()], dtype=object)
    assert "model.npz (states) is an object array" in bench.refusal(bench.npz(states=bomb))
    assert bench.error("states", bench.npz(states=bench.states, config=bomb)) == 0
    assert "not read from model.npz: config" in capsys.readouterr().err
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("keep", [0, 5, 100, -1])
def test_truncated_files(bench, keep):
    for file in (
        Path(bench.npz(states=bench.states)),
        Path(folder("m", states=bench.states), "states.npy"),
    ):
        file.write_bytes(file.read_bytes()[:keep])
        assert f"{file} is truncated" in bench.refusal(file.parts[0])
        assert f"{file} is truncated" in bench.refusal("truth.npz", file.parts[0])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_in_an_archive(bench, save):
    file = Path(bench.npz(save=save, frames=bench.frames.repeat(4, axis=2)))
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    assert "model.npz (frames) is truncated or damaged" in bench.refusal(file, every=4)


@pytest.mark.parametrize("directory_agrees", [False, True])
def test_an_absurd_size_is_refused_without_allocating(bench, directory_agrees):
    header = io.BytesIO()
    shape = (10**6, 2, 4, 4000, 4000, 3)
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile("huge.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("frames.npy", header.getvalue())
        archive.filelist[0].file_size += directory_agrees * int(np.prod(shape))
    for message in (bench.refusal("huge.npz"), bench.refusal("truth.npz", "huge.npz")):
        assert "huge.npz (frames)" in message
        assert "claims" in message


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_compressed_archive_is_never_held_whole(bench, order, monkeypatch):
    monkeypatch.setattr("wamprobe_files._stored_task._CHUNK_BYTES", 2**20)
    ids = np.arange(96)
    latents = np.broadcast_to(ids.astype(np.float32)[:, None, None, None], (96, 2, 1, 2**16))
    bench.npz("truth.npz", np.savez_compressed, latents=latents)
    path = bench.npz(save=np.savez_compressed, latents=latents[order], context_ids=ids[order])
    bench.score(path, contexts=2)  # Imports are not counted.
    tracemalloc.start()
    error, peak = bench.error("latents", path), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error == 0
    assert peak < latents.nbytes


def test_wrong_numbers_and_shapes_name_the_file(bench):
    broken = bench.states.copy()
    broken[1, 0, 2, 1] = np.nan
    bench.npz("nan.npz", states=broken)
    assert "nan.npz (states) holds nan in context 1" in bench.refusal("truth.npz", "nan.npz")
    assert "Reshape" in bench.refusal(bench.npz(states=bench.states.reshape(6, 4, 3)))
    assert "bfloat16" in bench.refusal(bench.npz(states=np.zeros((3, 2, 4, 3), "V2")))
    assert "holds no predictions" in bench.refusal(bench.npz(arr_0=bench.states[..., :2]))
    assert "no file or folder 'absent.npz'" in bench.refusal("absent.npz,id=a")


@pytest.mark.parametrize(
    ("steps", "flags", "options"),
    [
        ([0, 0, 1, 2, 3], "--drop-first", {"drop_first": True}),
        ([1, 3], "--stride 2", {"stride": 2}),
        ([0, 1, 3], "--drop-first --stride 2", {"drop_first": True, "stride": 2}),
        ([3, 0, 3, 1, 3, 2, 0, 3], "--every 2", {"every": 2}),
        ([2, 3, 0, 3, 1, 3, 2, 0, 3], "--drop-first --every 2", {"drop_first": True, "every": 2}),
        ([0, 1, 2, 3, 0, 0], "--steps 4", {"steps": 4}),
        ([0, 1, 2], "--steps 3", {"steps": 3}),
    ],
)
@pytest.mark.parametrize("kind", ["states", "frames", "videos", "images"])
def test_another_length_needs_the_option_that_the_message_names(bench, kind, steps, flags, options):
    metric = "states" if kind == "states" else "frames"
    array = getattr(bench, metric)[:, :, steps]
    path = bench.npz(**{kind: array}) if kind == metric else getattr(bench, kind)(array)
    message = bench.refusal(path)
    assert "model" in message
    assert f"pass {flags}\n" in f"{message}\n"
    assert bench.error(metric, path, **options) == 0


def test_states_of_the_right_length_beside_clips_with_the_conditioning_frame(bench):
    path = bench.npz(states=bench.states, frames=bench.frames[:, :, [3, 0, 1, 2, 3]])
    assert bench.error("states", path, drop_first=True) == 0
    assert bench.error("frames", f"{path},drop_first=true") == 0


def test_fewer_steps_are_another_suite_without_returns(bench):
    bench.truth(returns=np.ones((3, 2)))
    path = bench.npz(states=bench.states, scores=np.ones((3, 2, 1)))
    whole, cut = bench.score(path).summary, bench.score(path, steps=2).summary
    assert "regret" in whole["models"]["model"]["metrics"]
    assert "regret" in cut["models"]["model"]["skipped"]
    assert whole["provenance"]["suite_fingerprint"] != cut["provenance"]["suite_fingerprint"]


def test_latents_against_true_latents(bench):
    latents = np.random.default_rng(1).normal(size=(3, 2, 4, 2, 5))
    bench.npz(states=bench.states, latents=latents + 0.5)
    skipped = bench.score("model.npz").summary["models"]["model"]["skipped"]
    assert skipped["latents"] == "the truth holds no latents"
    bench.truth(latents=latents)
    assert bench.error("latents", "model.npz") == pytest.approx(0.5)
    assert "one encoder" in bench.refusal(bench.npz(latents=latents[..., :4]))
    strided = bench.npz("strided.npz", latents=latents[:, :, 1::2])
    assert bench.error("latents", strided, stride=2) == 0
    bench.truth(latents=latents[:, :, 1::2])
    assert bench.error("latents", strided, stride=2) == 0
    assert "one latent per 2 actions" in bench.refusal(bench.npz(latents=latents))


def test_what_the_truth_lacks_is_skipped(bench):
    path = bench.npz(states=bench.states, frames=bench.frames)
    for key in ("states", "frames"):
        bench.truth(**{key: None})
        assert bench.score(path).summary["models"]["model"]["skipped"][key].endswith(f"no {key}")


def test_two_files_with_one_stem(bench):
    paths = [f"{name}/out.npz" for name in ("lr=1,seed=2", "b")]
    for path in paths:
        Path(path).parent.mkdir()
        bench.npz(path, states=bench.states)
    assert f"{paths[0]} and {paths[1]} both have the id 'out'" in bench.refusal(paths)
    assert list(bench.score([f"{paths[0]},id=1", paths[1]]).tables) == ["1", "out"]
    assert "did you mean 'stride'" in bench.refusal(f"{paths[1]},strde=2")
