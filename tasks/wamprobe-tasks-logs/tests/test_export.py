"""A model that runs elsewhere gets the numbers of a live one."""

import numpy as np
import pytest

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe_files import export, score

KEYS = ["borrowed_effect_gain", "logged_action_preference", "pixel_logged_action_preference"]


def predict(state, frames, actions):
    """States [...,T,D] and frames [...,T,H,W,3] that depend on every action."""
    states = state[..., None, :] + 0.7 * (actions - state[..., None, :])
    shade = np.abs(100 * states[..., 0, None, None, None])
    return states, (frames // 2 + shade).astype(np.uint8)


class Live:
    capabilities = ModelCapabilities("model", states=True, frames=True)

    def predict(self, batch):
        return Prediction(*predict(batch.state, batch.frames["front"], batch.actions))


@pytest.fixture
def log(arm, tmp_path):
    return f"log,path={arm.demos(tmp_path, [arm.record(number) for number in range(6)])},borrowed=3"


@pytest.fixture
def inputs(log, tmp_path):
    export(log, tmp_path / "suite", contexts=22)
    return {path.stem: np.load(path) for path in tmp_path.glob("suite/inputs/*.npy")}


def test_the_export_lists_episodes_rows_and_borrowed_actions(inputs, arm):
    assert inputs["action_names"][0].tolist() == ["logged", *(f"borrowed-{n}" for n in (1, 2, 3))]
    for label, rows, actions in zip(*map(inputs.get, ("episodes", "rows", "actions")), strict=True):
        assert np.array_equal(actions[0], arm.record(int(label[-1])).actions[rows[:-1]])


@pytest.mark.parametrize("saved", ["arrays", "reversed arrays", "videos"])
def test_scoring_files_pairs_with_a_live_run(saved, arm, log, inputs, tmp_path, capsys):
    states, frames = predict(inputs["state"][:, None], inputs["frames"][:, None], inputs["actions"])
    arrays = {"states": states, "frames": frames, "action_names": inputs["action_names"]}
    if saved == "reversed arrays":
        arrays = {key: array[:, ::-1] for key, array in arrays.items()}
    (folder := tmp_path / "model").mkdir()
    for context, branch in np.ndindex(frames.shape[:2]) if saved == "videos" else ():
        name = f"{inputs['context_ids'][context]}/{inputs['action_names'][context, branch]}.mp4"
        arm.write_video(folder / name, frames[context, branch])
        arrays.pop("frames", None)
    for key, array in (arrays | {"context_ids": inputs["context_ids"]}).items():
        np.save(folder / key, array)
    live = wamprobe.evaluate(Live(), log, 22, metrics=KEYS)
    (tmp_path / "demos.hdf5").unlink()
    stored = score(tmp_path / "suite", folder, metrics=KEYS)
    for key in KEYS:
        assert stored.metric(key) == live.metric(key) and live.metric(key).n == 6
    assert wamprobe.compare(live, stored) and ("Note" in capsys.readouterr().err) == (
        "rev" in saved
    )


@pytest.mark.parametrize("logged", [0, slice(1)], ids=["without the axis", "with the axis"])
def test_the_logged_branch_alone_is_scored(inputs, tmp_path, logged, capsys):
    np.savez(tmp_path / "whole.npz", states=inputs["actions"])
    np.savez(tmp_path / "logged.npz", states=inputs["actions"][:, logged])
    record = score(tmp_path / "suite", [tmp_path / "whole.npz", tmp_path / "logged.npz"])
    assert record.metric("state_fde", "logged") == record.metric("state_fde", "whole")
    assert "borrowed_effect_gain" in record.summary["models"]["whole"]["metrics"]
    assert "borrowed_effect_gain" in record.summary["models"]["logged"]["skipped"]
    assert "logged is scored on the logged branch alone" in capsys.readouterr().err


def test_clips_of_the_logged_branch_alone_are_scored(arm, inputs, tmp_path):
    for context, frames in zip(inputs["context_ids"], inputs["frames"], strict=True):
        clip = frames.repeat(inputs["actions"].shape[2], axis=0)
        arm.write_video(tmp_path / "model" / context / "logged.mp4", clip)
    assert score(tmp_path / "suite", tmp_path / "model").metric("psnr").n == 6


def test_a_suite_that_holds_no_effects_is_fitted_on_its_own_windows(arm, tmp_path, monkeypatch):
    log = arm.folder(tmp_path, [arm.record(number, 62) for number in range(12)], video=None)
    monkeypatch.setattr("wamprobe_tasks_logs._task.with_effects", lambda borrowed, *_: borrowed)
    suite = export(f"log,path={log}", tmp_path / "suite")
    assert not (suite / "truth" / "borrowed_effects.npy").exists()
    state, actions = (np.load(suite / "inputs" / f"{key}.npy") for key in ("state", "actions"))
    states = [state[:, None].repeat(actions.shape[1], axis=1)]
    for step in np.moveaxis(actions, 2, 0):
        states.append(arm.move(states[-1], step))
    np.savez(tmp_path / "suite" / "model.npz", states=np.stack(states[1:], axis=2))
    gain = score(suite, suite / "model.npz", metrics=KEYS[0]).metric(KEYS[0])
    assert gain.value == pytest.approx(1, abs=0.03)
