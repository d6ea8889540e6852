import os
import pty
import subprocess
import sys

SCRIPT = """
import os, sys
import numpy as np
import wamprobe

np.random.seed(1)
task = wamprobe.load_task("libero,suite=object")
contexts = task.make_contexts(np.array([0]), np.array([0]))
assert np.random.rand() == np.random.RandomState(1).rand()
assert "torch" not in sys.modules and "LIBERO_CONFIG_PATH" not in os.environ
try:
    task.render("wrist", (8, 8))
except wamprobe.UsageError as error:
    sys.exit(str(error))
"""


def test_a_first_use_at_a_terminal_without_opengl_asks_prints_and_writes_nothing(tmp_path):
    environment = {**os.environ, "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    environment.update(MUJOCO_GL="no-such-backend")
    environment.pop("LIBERO_CONFIG_PATH", None)
    screen, terminal = pty.openpty()
    try:
        child = subprocess.run(
            [sys.executable, "-c", SCRIPT],
            stdin=terminal,
            stdout=terminal,
            stderr=subprocess.PIPE,
            text=True,
            env=environment,
            cwd=tmp_path,
            timeout=300,
        )
        os.write(terminal, b".")
        assert os.read(screen, 1000) == b"."
    finally:
        os.close(screen)
        os.close(terminal)
    assert child.stderr.startswith("MUJOCO_GL=no-such-backend cannot draw here")
    # Importing matplotlib, as LIBERO does, makes an empty folder for its settings.
    assert {path.name for path in tmp_path.rglob("*")} <= {".config", "matplotlib"}
