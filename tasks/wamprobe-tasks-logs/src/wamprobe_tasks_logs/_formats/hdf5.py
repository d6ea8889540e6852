"""HDF5 with a group per episode, a file per episode, or flat columns for all episodes."""

import contextlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (it registers the filters that stable-worldmodel compresses with)
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_files import blame_file, natural_order

from .dataset import Dataset, Episode, FrameReader, Keys, decoded, spare_frames

_SHORTENED = re.compile(r"^(obs|observations?)/(images/)?|/rgb$")
_PICTURES = (b"\xff\xd8\xff", b"\x89PN")
_TWO_ARMS = ("qpos", "action", "joint_action/vector")
"""ALOHA and RoboTwin store the left arm's joints and gripper in these, and then the right's."""
_ALIGNED_ON = 20


def open_hdf5(files: Sequence[Path], keys: Keys) -> Dataset:
    files = sorted(files, key=lambda path: natural_order(path.name))
    with _opened(files[0]) as file:
        is_flat, is_grouped = "ep_len" in file, bool(_demo_names(file))
    if is_flat and len(files) > 1:
        raise UsageError(f"{files[0].parent} holds several HDF5 data sets; name one file")
    return Columns(files[0], keys) if is_flat else Demos(files, is_grouped, keys)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    with blame_file(path), h5py.File(path, "r", locking=False) as file:
        yield file


class Demos(Dataset):
    """`data/demo_N`, as robomimic and LIBERO write, or one file each, as ALOHA and RoboTwin do."""

    def __init__(self, files: Sequence[Path], is_grouped: bool, keys: Keys) -> None:
        self._files, self._grouped = files, is_grouped
        self._demos = [] if is_grouped else [(path, "/") for path in files]
        for path in files if is_grouped else ():
            with _opened(path) as file:
                if not (names := _demo_names(file)):
                    raise UsageError(f"{path} has no demos in data/, unlike the other files")
            self._demos += [(path, f"data/{name}") for name in names]
        label = "{file}" if not is_grouped else "{file}/{demo}" if len(files) > 1 else "{demo}"
        self.labels = [label.format(file=p.stem, demo=Path(name).name) for p, name in self._demos]
        self.numbers = np.arange(len(self._demos))
        self._after: dict[Path, bool] = {}
        with _opened(files[0]) as file:
            arrays = _arrays(demo := file[self._demos[0][1]])
            self.cameras, widths = _contents(arrays)
            robots = [key[:-8] for key in widths if re.fullmatch(r"robot\d_eef_pos", key)]
            self._robots = len(robots)
            poses = ",".join(f"{r}_eef_pos,{r}_eef_quat,{r}_gripper_qpos" for r in robots)
            usual = ("ee_pos,ee_ori,gripper_states", poses, "state", "qpos", "joint_action/vector")
            self.choose_keys(files[0], widths, keys, (usual, ["actions", "action"]))
            self.format = "LIBERO HDF5" if _is_libero(demo) else "robomimic HDF5"
            if not self._grouped:
                self.format = "HDF5 with a file per episode"
                # Their writers give RGB to OpenCV's encoder, which expects BGR.
                self.bgr = any(arrays[camera].ndim < 3 for camera in self.cameras)
            settings = json.loads(demo.parent.attrs.get("env_args", "{}")).get("env_kwargs", {})
            self.fps = float(settings.get("control_freq") or demo.attrs.get("fps", 0)) or None

    def data_file(self, episode: int) -> Path:
        return self._demos[episode][0]

    def column_names(self, key: str, width: int) -> list[str]:
        if key in _TWO_ARMS and not self._grouped and width in (14, 16):
            joints = [*(f"joint_{n}" for n in range(width // 2 - 1)), "gripper"]
            return [f"{side}_{joint}" for side in ("left", "right") for joint in joints]
        names = super().column_names(key, width)
        if key == "actions" and width == 7 * self._robots:
            names[6::7] = [f"robot{robot}_gripper" for robot in range(self._robots)]
        return names

    def splits(self) -> Mapping[str, Sequence[int]]:
        numbers = {demo: number for number, demo in enumerate(self._demos)}
        splits: dict[str, list[int]] = {}
        for path in self._files:
            with _opened(path) as file:
                for split, names in file.get("mask", {}).items():
                    listed = (numbers.get((path, f"data/{n}"), -1) for n in names.asstr()[:])
                    splits.setdefault(split, []).extend(listed)
        return splits

    def read_file(self, path: Path, episodes: Sequence[int]) -> Iterator[Episode]:
        with _opened(path) as file:
            demos = [file[self._demos[episode][1]] for episode in episodes]
            if _is_libero(demos[0]) and path not in self._after:
                self._after[path] = _observes_after_acting(demos[0].parent)
                self.remarks = [
                    f"Its observations were saved after each action in {sum(self._after.values())} "
                    f"of {len(self._after)} files, and are realigned there."
                ]
            # If observations follow their actions, the action taken at each is in the next row.
            first_rows = dict.fromkeys(self._action_keys, int(self._after.get(path, False)))
            for episode, demo in zip(episodes, demos, strict=True):
                arrays = _arrays(demo)
                rows = {key: arrays[key][first_rows.get(key, 0) :] for key in self.used_keys}
                facts = json.loads(demo.parent.attrs.get("problem_info", "{}"))
                facts |= json.loads(demo.attrs.get("ep_meta", "{}"))
                text = "".join(facts.get("language_instruction") or facts.get("lang") or "")
                yield self.checked(episode, rows, [text.strip('"')])

    def open_frames(self, episode: Episode, camera: str) -> tuple[FrameReader, int]:
        path, group = self._demos[episode.index]
        with _opened(path) as file:
            frames = _arrays(file[group])[camera]
            _pictures(frames, [0])
            spare = spare_frames(f"{self.where(episode.index)} {camera}", len(frames), episode)
            # LIBERO stores what OpenGL drew, bottom row first. robomimic turns its frames upright.
            convention = file[group].parent.attrs.get("macros_image_convention", "opengl")
            is_flipped = _is_libero(file[group]) and convention == "opengl"
            return partial(_read_frames, path, group, camera, 0, is_flipped), spare


class Columns(Dataset):
    """One array per column, with all episodes joined."""

    format = "stable-worldmodel HDF5"

    def __init__(self, path: Path, keys: Keys) -> None:
        self._path = path
        with _opened(path) as file:
            self._lengths, self._starts = (file[k][:].astype(int) for k in ("ep_len", "ep_offset"))
            arrays = {key: a for key, a in _arrays(file).items() if not key.startswith("ep_")}
            cameras, widths = _contents(arrays)
            # Beside the view, which is `pixels`, it may store a picture of the goal.
            order = sorted(cameras, key=lambda name: name != "pixels")
            self.cameras = {name: cameras[name] for name in order if not name.startswith("goal")}
            usual = ("state", "proprio", "observation")
            self.choose_keys(path, widths, keys, (usual, ["action"]))
            ends, rising = self._starts + self._lengths, self._starts.argsort(kind="stable")
            if (self._starts[rising] < np.r_[0, ends[rising][:-1]]).any():
                raise UsageError(f"{path} has episodes that overlap, by ep_offset and ep_len")
            for key in (*self.used_keys, *self.cameras):
                if len(arrays[key]) < ends.max(initial=0):
                    raise UsageError(
                        f"{path} has {len(arrays[key])} rows of {key}, and ep_offset and ep_len "
                        f"reach row {ends.max()}"
                    )
        self.numbers = np.arange(len(self._lengths))
        self.labels = list(map(str, range(len(self._lengths))))

    def data_file(self, episode: int) -> Path:
        return self._path

    def read_file(self, path: Path, episodes: Sequence[int]) -> Iterator[Episode]:
        with _opened(path) as file:
            arrays = _arrays(file)
            for episode in episodes:
                rows = slice(self._starts[episode], self._starts[episode] + self._lengths[episode])
                yield self.checked(
                    episode, {key: arrays[key][rows] for key in self.used_keys}, [""]
                )

    def open_frames(self, episode: Episode, camera: str) -> tuple[FrameReader, int]:
        """Opening the file has checked every column's length."""
        first = self._starts[episode.index]
        return partial(_read_frames, self._path, "/", camera, first, False), 0


def _read_frames(
    path: Path, group: str, camera: str, first: int, is_flipped: bool, rows: Sequence[int]
) -> Array:
    with _opened(path) as file:
        frames = _pictures(_arrays(file[group])[camera], first + np.array(rows))
    return frames[:, ::-1] if is_flipped else frames


def _demo_names(file: h5py.File) -> list[str]:
    data = file["data"] if isinstance(file.get("data"), h5py.Group) else {}
    return sorted((name for name in data if isinstance(data[name], h5py.Group)), key=natural_order)


def _arrays(group: h5py.Group, prefix: str = "") -> dict[str, h5py.Dataset]:
    """Every array that has rows, by its path without prefixes such as `obs/`."""
    found: dict[str, h5py.Dataset] = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group) and name != "next_obs" and prefix.count("/") < 3:
            found |= _arrays(item, f"{prefix}{name}/")
        elif isinstance(item, h5py.Dataset) and item.shape and len(item):
            found[_SHORTENED.sub("", prefix + name)] = item
    return found


def _contents(
    arrays: Mapping[str, h5py.Dataset],
) -> tuple[dict[str, tuple[int, int]], dict[str, int]]:
    """The size of each camera, and the width of each array that could be a state or an action."""
    cameras, widths = {}, {}
    for key, array in arrays.items():
        is_encoded = array.ndim < 3 and _encoded(array[0]).startswith(_PICTURES)
        is_raw = array.ndim == 4 and 3 in array.shape[1::2] and array.dtype == np.uint8
        if is_encoded or is_raw:
            height, width = _pictures(array, [0]).shape[1:3]
            cameras[key] = height, width
        elif array.ndim < 3 and array.dtype.kind in "fiub":
            widths[key] = math.prod(array.shape[1:])
    return cameras, widths


def _encoded(cell: Array | bytes) -> bytes:
    return cell if isinstance(cell, bytes) else np.asarray(cell).tobytes()


def _pictures(array: h5py.Dataset, rows: Sequence[int] | Array) -> Array:
    """[N,H,W,3] from pixels in either order of axes, or from a JPEG or PNG file in each row."""
    if array.ndim < 3:
        return np.array([decoded(_encoded(array[row])) for row in rows])
    if array.dtype != np.uint8:
        raise UsageError(
            f"{array.file.filename} holds {array.name} as {array.dtype}, and its first episode "
            "as uint8; convert it, or leave it out with episodes="
        )
    frames = np.asarray(array[list(rows)])
    return frames if frames.shape[3] == 3 else frames.transpose(0, 2, 3, 1)


def _is_libero(demo: h5py.Group) -> bool:
    return "obs/agentview_rgb" in demo or "obs/joint_states" in demo


def _observes_after_acting(data: h5py.Group) -> bool:
    """LIBERO's own script saves `obs[t]` after action t, and some re-renderings save it before.

    In both, `states[t]` (the time, then the joints) is from before the action. Differences between
    rows are compared with it, as a replay drifts from the recorded joints.
    """
    before = after = 0.0
    for demo in (data[name] for name in _demo_names(data.file)[:_ALIGNED_ON]):
        if "obs/joint_states" in demo and "states" in demo:
            seen = np.diff(demo["obs/joint_states"][:-1], axis=0)
            joints = np.diff(demo["states"][:, 1 : 1 + seen.shape[1]], axis=0)
            before += np.abs(seen - joints[:-1]).sum()
            after += np.abs(seen - joints[1:]).sum()
    return after <= before
