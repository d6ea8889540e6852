"""The layouts of recorded episodes, behind one interface."""

from pathlib import Path

from wamprobe_core import UsageError
from wamprobe_files import blame_file

from .dataset import Dataset, Episode, FrameReader, Keys

__all__ = ["Dataset", "Episode", "FrameReader", "open_dataset"]


def open_dataset(path: Path, keys: Keys) -> Dataset:
    """The data set at `path`. Without keys, the format's usual ones are read."""
    if (path / "meta" / "info.json").exists():
        from .lerobot import LeRobot

        return LeRobot(path, keys)
    with blame_file(path):
        inside = [path] if path.is_file() else list(path.iterdir())
    inside = [entry for entry in inside if not entry.name.startswith(".")]
    if files := [entry for entry in inside if entry.suffix.lower() in (".h5", ".hdf5")]:
        from .hdf5 import open_hdf5

        return open_hdf5(files, keys)
    for suffix in (".npz", ".json"):
        files = [entry for entry in inside if entry.suffix == suffix]
        if files := files or [file for entry in inside for file in entry.glob(f"[!.]*{suffix}")]:
            from .folder import Folder

            return Folder(path, files, keys)
    raise UsageError(
        f"{path} is no data set: it holds no meta/info.json, and no HDF5, .npz or .json file"
    )
