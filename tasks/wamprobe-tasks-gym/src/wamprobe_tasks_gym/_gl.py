"""Finding an OpenGL backend with which MuJoCo can draw, with or without a display."""

import functools
import os
import subprocess
import sys

from wamprobe_core import UsageError

_PACKAGES = {"osmesa": "libosmesa6", "egl": "libegl1 libegl-mesa0 libgl1-mesa-dri"}
_BACKENDS = {"darwin": ["cgl"], "win32": ["glfw"]}
_PROBE = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
context.free()
"""
# Prints EGL's number for this process's first CUDA device, or else for any device that works.
_FIND_DEVICE = """
import ctypes as c, os
from mujoco import egl
find = c.CDLL("libEGL.so.1").eglGetProcAddress
find.restype = c.c_void_p
query = c.CFUNCTYPE(c.c_uint, c.c_void_p, c.c_int, c.c_void_p)(find(b"eglQueryDeviceAttribEXT"))
EGL_CUDA_DEVICE_NV, cuda, devices = 0x323A, c.c_ssize_t(), egl.EGL.eglQueryDevicesEXT()
is_ours = [bool(query(d, EGL_CUDA_DEVICE_NV, c.byref(cuda))) and not cuda.value for d in devices]
for number in sorted(range(len(devices)), key=lambda number: not is_ours[number]):
    os.environ["MUJOCO_EGL_DEVICE_ID"] = str(number)
    if egl.create_initialized_egl_device_display() != egl.EGL.EGL_NO_DISPLAY:
        print(number)
        break
"""


def select_gl(required: bool = True) -> str | None:
    """Set `MUJOCO_GL` to a backend that works, and return its name.

    Call it before importing what reads that variable: MuJoCo, or a library on top of it. A
    user's own `MUJOCO_GL` is tried alone. If nothing works, the environment is left as it was,
    and the result is a `UsageError` that says what to install, or None if not `required`.
    """
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    # EGL comes first because it uses a GPU where there is one.
    on_linux = ["egl", "osmesa", "glfw"] if os.environ.get("DISPLAY") else ["egl", "osmesa"]
    backends = [chosen] if chosen else _BACKENDS.get(sys.platform, on_linux)
    for backend in backends:
        if _failure(backend) is None:
            os.environ["MUJOCO_GL"] = backend
            # EGL ignores CUDA_VISIBLE_DEVICES, and numbers the GPUs in an order of its own.
            needs_device = backend == "egl" and os.environ.get("CUDA_VISIBLE_DEVICES")
            if needs_device and "MUJOCO_EGL_DEVICE_ID" not in os.environ:
                number = _in_child(_FIND_DEVICE, backend).stdout.strip()
                os.environ.update({"MUJOCO_EGL_DEVICE_ID": number} if number.isdigit() else {})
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


@functools.cache
def _in_child(script: str, backend: str) -> subprocess.CompletedProcess[str]:
    """A backend is tried in a child process, as one that has failed cannot be unloaded."""
    try:
        return subprocess.run(
            [sys.executable, "-P", "-c", script],
            env={**os.environ, "MUJOCO_GL": backend},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=120,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess([], returncode=1, stdout="", stderr="it hangs")


def _failure(backend: str) -> str | None:
    """Why a backend cannot draw, or None if it can."""
    child = _in_child(_PROBE, backend)
    if child.returncode == 0:
        return None
    # Destructors complain after the real error, about the context that was never made.
    lines = child.stderr.partition("Exception ignored")[0].strip().splitlines()
    return lines[-1] if lines else f"exit status {child.returncode}"
