"""The command as a process: it never dies without a word, and its work never outlives it."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the launcher forks only there")

MODEL = """
import ctypes, os, signal, time
from pathlib import Path
from wamprobe.testing import DotModel

class M(DotModel):
    def predict(self, batch):
        {action}

    def close(self):
        time.sleep(0.1)
        Path("closed").touch()
"""
WAIT = "Path('pid').write_text(str(os.getpid())); time.sleep(60)"


def start(folder, action):
    (folder / "m.py").write_text(MODEL.format(action=action))
    script = "from _wamprobe_launcher import launch; launch()"
    return subprocess.Popen(
        [sys.executable, "-c", script, "check", "--model", "m.py:M"],
        cwd=folder,
        env=os.environ | {"WAMPROBE_PLUGINS": ""},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("os._exit(0)", ["with the exit status 0"]),
        ("ctypes.string_at(0)", ["Segmentation fault", 'm.py", line 8']),
        ("os.kill(os.getpid(), signal.SIGKILL)", ["memory runs out"]),
    ],
)
def test_a_model_that_ends_the_process_has_failed(tmp_path, action, words):
    process = start(tmp_path, action)
    said = process.communicate()[1]
    assert process.returncode == 3
    assert all(text in said for text in words)


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_stops_the_work_once_and_in_order(tmp_path, send, stop):
    process = start(tmp_path, WAIT)
    wait_for(tmp_path / "pid", process)
    send(process.pid, stop)
    assert "Stopped" in process.communicate()[1]
    assert process.returncode == 128 + stop
    assert (tmp_path / "closed").exists()


def test_the_work_ends_with_a_killed_command(tmp_path):
    process = start(tmp_path, WAIT)
    wait_for(tmp_path / "pid", process)
    process.kill()
    assert process.communicate(timeout=30)[1] == ""  # The child has closed the pipe too.


def test_macos_does_not_fork():
    script = (
        "import os, sys, _wamprobe_launcher as launcher; sys.platform, os.fork = 'darwin', None; "
        "launcher._command = lambda: print('ran'); launcher.launch()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ran\n"


def test_ctrl_c_during_the_imports_prints_nothing(tmp_path):
    (tmp_path / "numpy.py").write_text("import time; open('importing', 'w'); time.sleep(60)")
    process = start(tmp_path, "pass")
    wait_for(tmp_path / "importing", process)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[1] == ""
    assert process.returncode == 130
