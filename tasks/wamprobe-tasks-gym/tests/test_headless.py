"""Processes with and without OpenGL. What a process has loaded stays, so each case gets its own."""

import os
import subprocess
import sys

import pytest

import wamprobe
from wamprobe_tasks_gym import _gl, select_gl

ROLL_OUT = """
import sys, wamprobe
for name in sys.argv[1:]:
    task = wamprobe.load_task(name)
    chunk = wamprobe.Chunk.make(task, 0, range(1))
    chunk.truth
    try:
        chunk.history_frames(wamprobe.View(next(iter(task.spec.cameras)), (16, 16)))
    except wamprobe.UsageError as error:
        print(error)
"""


def python(*arguments, **variables):
    chosen = {"MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY"}
    inherited = {key: value for key, value in os.environ.items() if key not in chosen}
    child = subprocess.run(
        [sys.executable, "-c", *arguments], env=inherited | variables, capture_output=True
    )
    assert (child.returncode, child.stderr.decode()) == (0, "")
    return child.stdout.decode().splitlines()


def test_the_plugin_loads_no_simulator():
    heavy = "{'mujoco', 'gymnasium', 'pymunk', 'PIL'}"
    assert python(f"import sys, wamprobe_tasks_gym; print({heavy} & set(sys.modules))") == ["set()"]


def test_drawing_needs_no_setup_and_prints_nothing():
    assert python(ROLL_OUT, "fetch-push", "pusht", "gym,id=Reacher-v5", "gym,id=CartPole-v1") == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have OpenGL")
def test_without_opengl_states_work_and_frames_name_the_package(tmp_path):
    for module in ("OpenGL", "cv2"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    reacher, own, pusht = python(
        ROLL_OUT, "reacher", "gym,id=Reacher-v5", "pusht", PYTHONPATH=str(tmp_path)
    )
    assert "apt install libosmesa6" in reacher and reacher == own
    assert "apt install libgl1" in pusht


def test_a_cuda_number_is_not_taken_for_an_egl_number():
    script = "import os, wamprobe_tasks_gym as gym; print(gym.select_gl())"
    (backend,) = python(script)
    draw = f"{script}; import mujoco; mujoco.GLContext(8, 8).free()"
    assert python(draw, CUDA_VISIBLE_DEVICES="63") == [backend]


def test_a_users_backend_is_not_replaced(monkeypatch):
    monkeypatch.setattr(_gl, "_failure", {"egl": "no display", "osmesa": None}.get)
    monkeypatch.setenv("MUJOCO_GL", "egl")
    assert select_gl(required=False) is None
    with pytest.raises(wamprobe.UsageError, match=r"MUJOCO_GL=egl .*no display.* libegl1"):
        select_gl()
    assert os.environ["MUJOCO_GL"] == "egl"


def test_a_mistyped_backend_is_one_message():
    load = "import wamprobe\ntry: wamprobe.load_task('reacher')\n"
    (message,) = python(f"{load}except wamprobe.UsageError as e: print(e)", MUJOCO_GL="osmessa")
    assert "MUJOCO_GL=osmessa" in message
