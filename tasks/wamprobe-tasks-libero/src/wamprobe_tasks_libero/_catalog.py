"""LIBERO's files: scenes, instructions, stored initial states and 3D assets."""

import importlib.util
import os
import pickle
import re
import runpy
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_core.plugin import suggest

SUITES = ("spatial", "object", "goal", "10")
ASSETS_VARIABLE = "WAMPROBE_LIBERO_ASSETS"
HOW_TO_GET_ASSETS = (
    "Download them (0.4 GB) with\n"
    "  hf download lerobot/libero-assets --repo-type dataset --local-dir ~/.cache/libero/assets\n"
    f"or name the folder that holds them, with the option assets=DIR or with {ASSETS_VARIABLE}"
)


class Problem:
    """Task number `task` of a suite, in LIBERO's own order."""

    def __init__(self, suite: str | int, task: int) -> None:
        self.suite = re.sub(r"^libero[-_]", "", str(suite).lower()).replace("long", "10")
        if self.suite not in SUITES:
            raise UsageError(f"LIBERO has no suite {suite!r}; {suggest(self.suite, SUITES)}")
        root, folder = _package(), f"libero_{self.suite}"
        # Run by path, since importing its package would import torch.
        listing = runpy.run_path(str(root / "benchmark" / "libero_suite_task_map.py"))
        names = listing["libero_task_map"][folder]
        if task not in range(len(names)):
            raise UsageError(f"{folder} has the tasks 0 to {len(names) - 1}, not {task!r}")
        self.instruction = re.sub(r"^[A-Z_]+SCENE\d+_", "", names[task]).replace("_", " ")
        """The wording of the demonstrations, which differs from that of the scene files."""
        self.scene_file = root / "bddl_files" / folder / f"{names[task]}.bddl"
        self.initial_states = read_array(
            root / "init_files" / folder / f"{names[task]}.pruned_init"
        )
        """[50, 1 + nq + nv]: time, joint positions and joint velocities."""


def find_assets(folder: str | Path | None) -> Path:
    """The named folder, else one of the two places where LIBERO itself keeps its assets."""
    if named := folder or os.environ.get(ASSETS_VARIABLE):
        places = [Path(named).expanduser(), Path(named).expanduser() / "assets"]
        problem = f"{named} does not hold LIBERO's 3D assets: it has no folder 'scenes'"
    else:
        places = [_package() / "assets", Path.home() / ".cache" / "libero" / "assets"]
        problem = "LIBERO's 3D assets are not installed"
    for place in places:
        if (place / "scenes").is_dir():
            return place.resolve()
    raise UsageError(f"{problem}. {HOW_TO_GET_ASSETS}")


def read_array(path: Path) -> Array:
    """A NumPy array that `torch.save` wrote. A pickle that names anything else is refused."""
    with zipfile.ZipFile(path) as archive, archive.open("archive/data.pkl") as file:
        try:
            return np.array(_ArrayUnpickler(file).load(), dtype=np.float64)
        except pickle.UnpicklingError as error:
            raise UsageError(f"{path} is no plain array: {error}") from None


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "numpy.core.multiarray", "_reconstruct":
                return np.empty(0).__reduce__()[0]  # The same function, wherever NumPy keeps it.
            case ("numpy", "ndarray" | "dtype") | ("_codecs", "encode"):
                return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def _package() -> Path:
    """The folder of `libero.libero`, found without importing it."""
    spec = importlib.util.find_spec("libero")
    if spec is None or not spec.submodule_search_locations:
        raise UsageError("LIBERO is not installed; run: pip install hf-libero==0.1.6")
    return Path(spec.submodule_search_locations[0]) / "libero"
