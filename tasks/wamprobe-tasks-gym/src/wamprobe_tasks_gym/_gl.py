"""Finding an OpenGL backend with which MuJoCo can draw, with or without a display."""

import functools
import os
import subprocess
import sys

from wamprobe_core import UsageError

_PACKAGES = {"osmesa": "libosmesa6", "egl": "libegl1 libegl-mesa0 libgl1-mesa-dri"}
_PROBE = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
context.free()
"""


def select_gl(required: bool = True) -> str | None:
    """Set `MUJOCO_GL` to a backend that works, and return its name.

    Call it before importing what reads that variable: MuJoCo, or a library on top of it. A
    user's own `MUJOCO_GL` is tried alone. If nothing works, the environment is left as it was,
    and the result is a `UsageError` that says what to install, or None if not `required`.
    """
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    backends = (chosen,) if chosen else _usual_backends()
    for backend in backends:
        if _failure(backend) is None:
            os.environ["MUJOCO_GL"] = backend
            return backend
    if not required:
        return None
    reasons = "; ".join(f"{backend}: {_failure(backend)}" for backend in backends)
    packages = _PACKAGES.get(chosen, _PACKAGES["osmesa"])
    install = f"install the system package (Debian, Ubuntu: apt install {packages})"
    if not chosen:
        raise UsageError(f"frames need OpenGL, and no backend works ({reasons}); {install}")
    remedy = f"unset it, or {install}" if chosen in _PACKAGES else "unset it"
    raise UsageError(f"MUJOCO_GL={chosen} cannot draw here ({reasons}); {remedy}")


def _usual_backends() -> tuple[str, ...]:
    if sys.platform == "darwin":
        return ("cgl",)
    if sys.platform == "win32":
        return ("glfw",)
    # EGL comes first because it uses a GPU where there is one.
    return ("egl", "osmesa", *(("glfw",) if os.environ.get("DISPLAY") else ()))


@functools.cache
def _failure(backend: str) -> str | None:
    """Why a backend cannot draw. It is tried in a child, as a failed one cannot be unloaded."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env={**os.environ, "MUJOCO_GL": backend},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
        )
    except subprocess.TimeoutExpired:
        return "it hangs"
    if child.returncode == 0:
        return None
    # Destructors complain after the real error, about the context that was never made.
    lines = child.stderr.partition("Exception ignored")[0].strip().splitlines()
    return lines[-1] if lines else f"exit status {child.returncode}"
