"""Exported suites: what they hold, what they refuse, and how they are replaced."""

import json
import shutil
from importlib import resources
from pathlib import Path

import attrs
import filelock
import jsonschema
import numpy as np
import pytest

import wamprobe
from wamprobe import UsageError
from wamprobe.plugin import Session
from wamprobe.testing import DotModel, DotTask

DATA = Path(__file__).parent / "data"


def load(folder):
    return {file.stem: np.load(file) for file in Path(folder).glob("*.npy")}


def predict(bench, suite="suite", gain=0.5):
    inputs = load(f"{suite}/inputs")
    states = inputs["state"][:, None, None] + gain * inputs["actions"].cumsum(axis=2)
    return bench.npz(states=states, context_ids=inputs["context_ids"])


def edit_suite(change):
    data = json.loads(Path("suite/suite.json").read_text())
    change(data)
    Path("suite/suite.json").write_text(json.dumps(data))


class TwoCameras(DotTask):
    def __init__(self):
        super().__init__()
        self.spec = attrs.evolve(
            self.spec, cameras={"top": (16, 16), "wrist": (8, 12)}, chunk_size=2
        )


@pytest.mark.parametrize("apart", [1, 2])
def test_inputs_are_what_a_live_model_is_given(apart, bench):
    class Recorder(DotModel):
        def predict(self, batch):
            self.batch = batch
            return super().predict(batch)

    model = Recorder(
        cameras=("top", "wrist"), history=3, history_stride=apart, wants_goal_frames=True
    )
    task = TwoCameras()
    task.spec = attrs.evolve(task.spec, chunk_size=5)
    wamprobe.evaluate(model, task, 5, seed=3, registry=bench.registry)
    bench.export(
        TwoCameras(),
        seed=3,
        cameras=["top", "wrist"],
        history=3,
        history_stride=apart,
        goal_frames=True,
    )
    inputs, live = load("suite/inputs"), attrs.asdict(model.batch, recurse=False)
    assert inputs.pop("horizon") == live.pop("horizon")
    assert live.pop("nfe") is None
    for key in ("frames", "goal_frames"):
        live[key], live[f"{key}.wrist"] = live[key]["top"], live[key]["wrist"]
    assert inputs.keys() == live.keys()
    for key, array in inputs.items():
        per_branch = key in ("actions", "action_names")
        rows = array.reshape(20, *array.shape[2:]) if per_branch else array.repeat(4, axis=0)
        np.testing.assert_array_equal(rows, live[key], err_msg=key)
    assert load("suite/truth")["frames.wrist"].shape == (5, 4, 4, 8, 12, 3)
    assert bench.error("frames", "suite/truth", "suite") == 0


@pytest.mark.parametrize("suite", ["suite", "suite/truth", "suite/suite.json"])
def test_scoring_gives_the_values_ids_and_fingerprint_of_a_run(bench, suite):
    bench.export("dot,horizon=3", contexts=40, seed=7)
    live = wamprobe.evaluate(DotModel(-0.5), "dot,horizon=3", 40, 7, registry=bench.registry)
    stored = bench.score(predict(bench, gain=-0.5), suite)
    assert live.metric("regret").value > 0
    assert [{**row, "model": "dot"} for row in stored.results] == live.results
    for key in ("suite_fingerprint", "suite_checksum"):
        assert stored.summary["provenance"][key] == pytest.approx(live.summary["provenance"][key])


@pytest.mark.parametrize(("task", "seed"), [("dot", 1), ("dot,horizon=2", 0), ("dot,size=8", 0)])
def test_predictions_for_another_suite_are_refused(bench, task, seed):
    bench.export()
    bench.export(task, "other", seed=seed)
    assert "model.npz belongs to another suite" in bench.refusal(predict(bench, "other"), "suite")


def test_states_in_the_layout_of_observations(bench):
    bench.export()
    assert bench.error("states", predict(bench, gain=1), "suite", state_groups="observation") == 0


def test_changed_truth_does_not_pass_as_the_task(bench):
    bench.export()
    path = predict(bench)
    for name in ("frames", "initial_frame"):
        Path(f"suite/truth/{name}.npy").unlink()
    shutil.rmtree("suite/inputs")
    np.save("suite/truth/latents.npy", np.zeros((5, 4, 4, 1)))
    exported = bench.score(path, "suite").summary["provenance"]["suite_fingerprint"]
    assert exported == DotTask().fingerprint(0)
    np.save("suite/truth/noop.npy", np.zeros(5, int))
    assert "noop in suite/truth has changed" in bench.refusal(path, "suite")
    edit_suite(lambda data: data.pop("fingerprint"))
    assert bench.score(path, "suite").summary["provenance"]["suite_fingerprint"] != exported


TASK_FILE = """
import pathlib
from wamprobe.testing import DotTask
pathlib.Path("imported").touch()
"""


@pytest.mark.parametrize(
    "scorer",
    [
        {"task": "mine.py:DotTask", "options": {}},
        {"task": "mine:DotTask", "options": {}},
        {"task": "loader", "options": {"env": "mine.py:DotTask"}},
        {"task": "loader", "options": {"a": "1,env=mine.py:DotTask"}},
        {"task": "loader", "options": {"env=mine.py:DotTask,a": "1"}},
        {"task": "dot", "options": {"size": "8"}},
    ],
)
def test_a_suite_never_names_code_to_run(bench, scorer, capsys):
    class Loader:
        @wamprobe.hookimpl
        def wamprobe_tasks(self):
            return [wamprobe.Factory("loader", lambda env="", a="": wamprobe.load_task(env))]

    bench.registry.plugins += wamprobe.Registry([Loader()]).plugins[1:]
    Path("mine.py").write_text(TASK_FILE)
    bench.export()
    edit_suite(lambda data: data.update(scorer=scorer))
    own = bench.npz("own.npz", scores=-load("suite/truth")["returns"])
    models = bench.score([predict(bench), own], "suite").summary["models"]
    assert not Path("imported").exists()
    assert "no scorer" in models["model"]["skipped"]["regret"]
    assert models["own"]["metrics"]["regret"]["value"] > 0
    assert "--task" in capsys.readouterr().err


def test_the_user_can_name_the_scorer(bench):
    Path("mine.py").write_text(TASK_FILE)
    bench.export("mine.py:DotTask")
    path = predict(bench, gain=1)
    assert bench.error("regret", path, "suite", task="mine.py:DotTask") == 0
    assert "not the one that was exported" in bench.refusal(path, "suite", task="dot,size=8")


def test_no_secret_or_home_path_is_stored(bench):
    Path("mine.py").write_text(
        "import attrs\nfrom wamprobe.testing import DotTask\n"
        "def make(**options):\n    task = DotTask()\n"
        "    task.spec = attrs.evolve(task.spec, options=options)\n    return task\n"
    )
    assets = Path.home() / "private" / "scene.xml"
    bench.export(f"{Path.cwd()}/mine.py:make,token=hunter2-hunter2,assets={assets}")
    text = Path("suite/suite.json").read_text()
    assert "scene.xml" in text
    for private in ("hunter2", str(assets.parent), str(Path.cwd())):
        assert private not in text


def test_the_schema_describes_what_is_written(bench):
    schema = json.loads(resources.files("wamprobe_files").joinpath("suite.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    for folder in (bench.export(), DATA / "suite-1"):
        data = json.loads((folder / "suite.json").read_text())
        jsonschema.validate(data, schema)
        assert data["schema_version"] == 1
        assert data.keys() <= schema["properties"].keys()


def test_a_stored_suite_of_format_1_opens(bench):
    suite = DATA / "suite-1"
    path = predict(bench, suite, gain=0)
    record = bench.score([path, suite / "truth"], suite)
    moved = np.abs(np.load(suite / "inputs/actions.npy").cumsum(axis=2)).max(axis=(1, 2, 3))
    assert record.tables["model"].values["states"] == pytest.approx(moved)
    assert record.metric("frames", "truth").value == record.metric("regret", "truth").value == 0


def test_overwrite_removes_only_our_own_files(bench):
    bench.export(goal_frames=True)
    theirs = [Path("suite", name) for name in ("notes.txt", "inputs/mine.npy", "truth/a.npy")]
    for file in theirs:
        file.write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        bench.export()
    bench.export(contexts=2, frames=False, overwrite=True)
    assert all(file.read_text() == "mine" for file in theirs)
    assert not list(Path("suite").rglob("*frame*"))
    assert sorted(p.name for p in Path("suite").iterdir()) == [
        "inputs",
        "notes.txt",
        "suite.json",
        "truth",
    ]


@pytest.mark.parametrize(
    "name", ["suite.json", "truth/states.npy", "truth/latents.npy", "inputs/goal.npy"]
)
def test_a_users_file_is_never_replaced_or_adopted(bench, name):
    file = Path("suite", name)
    file.parent.mkdir(parents=True)
    file.write_text("{}")
    with pytest.raises(UsageError, match="not written by an export"):
        bench.export(overwrite=True)
    assert [p for p in Path("suite").rglob("*") if p.is_file()] == [file]
    assert file.read_text() == "{}"


def test_an_interrupted_simulation_leaves_the_old_suite(bench):
    class Stopped(TwoCameras):
        def make_contexts(self, indices, seeds):
            if 4 in indices:
                raise KeyboardInterrupt
            return super().make_contexts(indices, seeds)

    with pytest.raises(KeyboardInterrupt):
        bench.export(Stopped())
    assert not Path("suite").exists()
    bench.export()
    with pytest.raises(KeyboardInterrupt):
        bench.export(Stopped(), seed=1, overwrite=True)
    assert bench.error("states", predict(bench, gain=1), "suite") == 0


@pytest.mark.parametrize("last", ["inputs/goal.npy", "truth/returns.npy", "suite/suite.json"])
def test_an_export_that_stops_among_its_moves_never_looks_finished(bench, last, monkeypatch):
    def replace(self, target, original=Path.replace):
        if str(target).endswith(last):
            raise KeyboardInterrupt
        return original(self, target)

    bench.export(seed=1, goal_frames=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        bench.export(overwrite=True)
    for suite in ("suite", "suite/truth"):
        assert "unfinished" in bench.refusal("truth.npz", suite)
    bench.export(frames=False)
    assert bench.error("states", predict(bench, gain=1), "suite") == 0
    assert not list(Path("suite").rglob("*frame*"))


def test_a_second_export_to_one_folder_is_refused(bench):
    Path("suite/.exporting").mkdir(parents=True)
    with filelock.FileLock("suite/.exporting/lock"), pytest.raises(UsageError, match="another"):
        bench.export()


def test_a_suite_that_cannot_fit_the_disk_is_refused_at_once(bench):
    with pytest.raises(UsageError, match="GB free"):
        bench.export("dot,size=512,horizon=8", contexts=10**6)


def test_the_commands(bench):
    for name in ("", "-2"):
        done = bench.cli("export", "--task", "dot", "--contexts", "3", "--frame-size", "6x8")
        suite = f"runs/dot-suite-{DotTask().fingerprint(0)[:8]}{name}"
        assert done.stdout == f"Saved 3 contexts in {suite}\n"
    assert np.load(f"{suite}/truth/frames.npy").shape == (3, 4, 4, 6, 8, 3)
    assert bench.cli("score", suite, predict(bench, suite), "--output", "run").exit_code == 0
    assert wamprobe.RunRecord.load("run").summary["kind"] == "score"
    failed = bench.cli("export", "--task", "dot", "--camera", "tpo")
    assert (failed.exit_code, "did you mean 'top'" in failed.stderr) == (2, True)


@pytest.mark.parametrize("changed", [None, "model", "truth"])
def test_resuming_never_mixes_two_files(bench, changed, monkeypatch):
    def run(self, span, *more, original=Session.run):
        started.append(span.start)
        if span.start == stop:
            raise KeyboardInterrupt
        return original(self, span, *more)

    states = np.random.default_rng(0).normal(size=(40, 2, 1, 1))
    bench.npz("truth.npz", states=states)
    unbroken = bench.score(bench.npz(states=2 * states))
    monkeypatch.setattr(Session, "run", run)
    started, stop = [], 32
    with pytest.raises(KeyboardInterrupt):
        bench.score("model.npz", output="run")
    started, stop = [], None
    if changed:
        bench.npz(f"{changed}.npz", states=3 * states)
        assert "cannot be continued" in bench.refusal("model.npz", output="run", continue_=True)
    else:
        assert bench.score("model.npz", output="run", continue_=True).results == unbroken.results
        assert started == [32]


def test_a_suite_in_the_place_of_the_predictions_is_told_so(bench):
    bench.export("dot", contexts=4)
    with pytest.raises(wamprobe.UsageError, match="suite is a suite, so name it first"):
        bench.score("suite", predict(bench))
