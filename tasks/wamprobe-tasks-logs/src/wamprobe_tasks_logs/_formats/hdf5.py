"""HDF5: a group per episode, as robomimic and LIBERO write, or stable-worldmodel's flat columns."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (it registers the filters that stable-worldmodel compresses with)
import numpy as np

from wamprobe_core import Array, UsageError
from wamprobe_files import natural_order

from .dataset import (
    Dataset,
    Episode,
    check_count,
    checked_episode,
    choose_keys,
    column_names,
    reading,
    side_by_side,
)

_DEMO_STATES = (
    "ee_pos,ee_ori,gripper_states",
    "robot0_eef_pos,robot0_eef_quat,robot0_gripper_qpos",
    "state",
)


def open_hdf5(files: Sequence[Path], states: Sequence[str], actions: Sequence[str]) -> Dataset:
    files = sorted(files, key=lambda path: natural_order(path.name))
    with _opened(files[0]) as file:
        is_flat = "ep_len" in file
    if is_flat and len(files) > 1:
        raise UsageError(f"{files[0].parent} holds several HDF5 data sets; name one file")
    return Columns(files[0], states, actions) if is_flat else Demos(files, states, actions)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    with reading(path), h5py.File(path, "r", locking=False) as file:
        yield file


class _Arrays(Dataset):
    """Cameras, states and actions as arrays whose first axis is the row."""

    def _describe(
        self,
        path: Path,
        arrays: Mapping[str, Any],
        states: tuple[Sequence[str], Sequence[str]],
        actions: tuple[Sequence[str], Sequence[str]],
    ) -> None:
        """`states` and `actions` are each the keys that were given, and the usual ones."""
        shapes = {k: a.shape for k, a in arrays.items() if a.shape and a.dtype.kind in "fiub"}
        self.cameras = {
            key: shape[1:3] if shape[3] == 3 else shape[2:]
            for key, shape in shapes.items()
            if len(shape) == 4 and 3 in (shape[1], shape[3]) and arrays[key].dtype == np.uint8
        }
        known = [key for key, shape in shapes.items() if len(shape) <= 2]
        self._state_keys = choose_keys("state_key", *states, known, path)
        self._action_keys = choose_keys("action_key", *actions, known, path)
        self.state_names, self.action_names = (
            [name for key in keys for name in column_names(key, int(np.prod(shapes[key][1:])))]
            for keys in (self._state_keys, self._action_keys)
        )

    def _vectors(self, arrays: Mapping[str, Any], rows: slice) -> tuple[Array, Array]:
        actions = side_by_side([arrays[key][rows] for key in self._action_keys], 0)
        return side_by_side([arrays[key][rows] for key in self._state_keys], len(actions)), actions


class Demos(_Arrays):
    """`data/demo_N`, in one file or in several."""

    def __init__(
        self, files: Sequence[Path], states: Sequence[str], actions: Sequence[str]
    ) -> None:
        self._files, self._demos = files, []
        for path in files:
            with _opened(path) as file:
                if "data" not in file or not len(file["data"]):
                    raise UsageError(f"{path} has neither demos in data/ nor the column ep_len")
                self._demos += [(path, name) for name in sorted(file["data"], key=natural_order)]
        self.numbers = np.arange(len(self._demos))
        with self._demo(0) as demo:
            arrays = _demo_arrays(demo)
            self._describe(files[0], arrays, (states, _DEMO_STATES), (actions, ["actions"]))
            self.format = "LIBERO HDF5" if _is_libero(demo) else "robomimic HDF5"

    def label(self, episode: int) -> str:
        path, name = self._demos[episode]
        return name if len(self._files) == 1 else f"{path.stem}/{name}"

    def files(self, episode: int) -> list[Path]:
        return [self._demos[episode][0]]

    def splits(self) -> Mapping[str, Sequence[int]]:
        masks: dict[str, set[tuple[Path, str]]] = {}
        for path in self._files:
            with _opened(path) as file:
                for split, names in file.get("mask", {}).items():
                    masks.setdefault(split, set()).update((path, name) for name in names.asstr()[:])
        return {
            split: [number for number, demo in enumerate(self._demos) if demo in mask]
            for split, mask in masks.items()
        }

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        return [self._read(episode) for episode in episodes]

    def check_frames(self, episode: int, camera: str, rows: int) -> None:
        with self._demo(episode) as demo:
            check_count(f"{self._where(episode)} {camera}", len(_demo_arrays(demo)[camera]), rows)

    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        with self._demo(episode) as demo:
            frames = _channels_last(_demo_arrays(demo)[camera][list(rows)])
            # LIBERO stores what OpenGL drew, bottom row first. robomimic turns its frames upright.
            convention = demo.parent.attrs.get("macros_image_convention", "opengl")
            return frames[:, ::-1] if _is_libero(demo) and convention == "opengl" else frames

    def _read(self, episode: int) -> Episode:
        with self._demo(episode) as demo:
            states, actions = self._vectors(_demo_arrays(demo), slice(None))
            if _observes_after_acting(demo):
                actions = np.vstack([actions[1:], np.full_like(actions[:1], np.nan)])
            facts = json.loads(demo.parent.attrs.get("problem_info", "{}"))
            facts |= json.loads(demo.attrs.get("ep_meta", "{}"))
            text = "".join(facts.get("language_instruction") or facts.get("lang") or "").strip('"')
            return checked_episode(self, self._where(episode), states, actions, text)

    def _where(self, episode: int) -> str:
        return "{}, {},".format(*self._demos[episode])

    @contextlib.contextmanager
    def _demo(self, episode: int) -> Iterator[h5py.Group]:
        path, name = self._demos[episode]
        with _opened(path) as file:
            yield file["data"][name]


class Columns(_Arrays):
    """One array per column, with all episodes joined."""

    format = "stable-worldmodel HDF5"

    def __init__(self, path: Path, states: Sequence[str], actions: Sequence[str]) -> None:
        self._path = path
        with _opened(path) as file:
            self._lengths, self._starts = (file[k][:].astype(int) for k in ("ep_len", "ep_offset"))
            arrays = {key: a for key, a in _datasets(file).items() if not key.startswith("ep_")}
            usual = ("state", "proprio", "observation")
            self._describe(path, arrays, (states, usual), (actions, ["action"]))
            ends = self._starts + self._lengths
            order = self._starts.argsort(kind="stable")
            if (self._starts[order] < np.r_[0, ends[order][:-1]]).any():
                raise UsageError(f"{path} has episodes that overlap, by ep_offset and ep_len")
            for key in (*self._state_keys, *self._action_keys, *self.cameras):
                if len(arrays[key]) < ends.max(initial=0):
                    raise UsageError(
                        f"{path} has {len(arrays[key])} rows of {key}, and ep_offset and ep_len "
                        f"reach row {ends.max()}"
                    )
        self.numbers = np.arange(len(self._lengths))

    def label(self, episode: int) -> str:
        return str(episode)

    def files(self, episode: int) -> list[Path]:
        return [self._path]

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        with _opened(self._path) as file:
            return [
                checked_episode(
                    self,
                    f"{self._path}, episode {episode},",
                    *self._vectors(file, slice(start, start + self._lengths[episode])),
                    "",
                )
                for episode, start in zip(episodes, self._starts[list(episodes)], strict=True)
            ]

    def check_frames(self, episode: int, camera: str, rows: int) -> None:
        """Opening the file has checked every column's length."""

    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        with _opened(self._path) as file:
            return _channels_last(file[camera][self._starts[episode] + np.array(rows)])


def _datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    return {key: item for key, item in group.items() if isinstance(item, h5py.Dataset)}


def _demo_arrays(demo: h5py.Group) -> dict[str, h5py.Dataset]:
    return _datasets(demo) | (_datasets(demo["obs"]) if "obs" in demo else {})


def _channels_last(frames: Array) -> Array:
    return frames if frames.shape[3] == 3 else frames.transpose(0, 2, 3, 1)


def _is_libero(demo: h5py.Group) -> bool:
    return "obs/agentview_rgb" in demo or "obs/joint_states" in demo


def _observes_after_acting(demo: h5py.Group) -> bool:
    """LIBERO's own script saves `obs[t]` after action t, and some re-renderings save it before.

    `states[t]`, which is the time and then the joints, is from before the action in both.
    """
    if "obs/joint_states" not in demo or "states" not in demo or len(demo["states"]) < 2:
        return _is_libero(demo)
    seen = demo["obs/joint_states"][:-1]
    joints = demo["states"][:, 1 : 1 + seen.shape[1]]
    return bool(np.abs(seen - joints[1:]).sum() < np.abs(seen - joints[:-1]).sum())
