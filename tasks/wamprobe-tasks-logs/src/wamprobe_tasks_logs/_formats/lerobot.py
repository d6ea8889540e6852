"""LeRobot v2.0, v2.1 and v3.0. The totals in `info.json` are never read, as they go stale."""

import functools
import io
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq
from PIL import Image

from wamprobe_core import Array, UsageError
from wamprobe_files import read_video_at, video_times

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

VERSIONS = ("v2.0", "v2.1", "v3.0")
_FIELD = re.compile(r"\{(\w+)(:0?\d?d)?\}")
_INDEX = "__index_level_0__"
_VIDEO_COLUMNS = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")


class LeRobot(Dataset):
    def __init__(self, root: Path, state_keys: Sequence[str], action_keys: Sequence[str]) -> None:
        self._root, self._info_file = root, root / "meta" / "info.json"
        with reading(self._info_file):
            self._info = info = json.loads(self._info_file.read_bytes())
            if (version := info["codebase_version"]) not in VERSIONS:
                raise UsageError(
                    f"{self._info_file} has the version {version}, not {' or '.join(VERSIONS)}"
                )
            self.format, self._joined = f"LeRobot {version}", version == "v3.0"
            self._chunk_size = 1 if self._joined else max(int(info["chunks_size"]), 1)
            self.fps = float(info["fps"])
            if not self.fps > 0:
                raise ValueError(f"its fps is {self.fps}")
            self._describe(dict(info["features"]), state_keys, action_keys)
        self._table = self._episode_table()
        self.numbers = self._table["episode_index"]
        self._tasks = self._task_table()

    def label(self, episode: int) -> str:
        return str(self.numbers[episode])

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        by_file = defaultdict(list)
        for episode in episodes:
            by_file[self._data_path(episode)].append(episode)
        columns = [*self._state_keys, *self._action_keys, "task_index"]
        found = {}
        for path, held in by_file.items():
            with reading(path):
                for episode, table in zip(held, self._rows(path, held, columns), strict=True):
                    states, actions = (
                        side_by_side([_numbers(table[key]) for key in keys], len(table))
                        for keys in (self._state_keys, self._action_keys)
                    )
                    where = f"{path}, episode {self.label(episode)},"
                    tasks = _numbers(table["task_index"])[:, 0].tolist()
                    if unknown := set(tasks) - self._tasks.keys():
                        raise UsageError(
                            f"{where} has the task {unknown.pop():g}, which meta lacks"
                        )
                    texts = [self._tasks[task] for task in tasks]
                    found[episode] = checked_episode(self, where, states, actions, texts)
        return [found[episode] for episode in episodes]

    def check_frames(self, episode: int, camera: str, rows: int) -> None:
        if (key := self._camera_keys[camera]) not in self._videos:
            return
        with reading(path := self._video_path(episode, key)):
            if not self._joined:
                check_count(path, len(video_times(path)), rows)
                return
            start, end = (self._table[f"videos/{key}/{n}"][episode] for n in _VIDEO_COLUMNS[2:])
            where = f"{path}, by the episode table's times for episode {self.label(episode)},"
            check_count(where, round((end - start) * self.fps), rows)

    def read_frames(self, episode: int, camera: str, rows: Sequence[int]) -> Array:
        if (key := self._camera_keys[camera]) not in self._videos:
            with reading(path := self._data_path(episode)):
                (table,) = self._rows(path, [episode], [key])
                cells = table[key].take(list(rows)).to_pylist()
                return np.array([_decode(cell["bytes"]) for cell in cells])
        with reading(path := self._video_path(episode, key)):
            start = self._table[f"videos/{key}/from_timestamp"][episode] if self._joined else 0
            return read_video_at(path, start + np.array(rows) / self.fps)

    def files(self, episode: int) -> list[Path]:
        return [self._data_path(episode), *(self._video_path(episode, k) for k in self._videos)]

    def _describe(
        self, features: dict[str, Any], state_keys: Sequence[str], action_keys: Sequence[str]
    ) -> None:
        self._camera_keys, self.cameras = {}, {}
        for key, feature in features.items():
            if feature["dtype"] in ("video", "image") and (size := _rgb_size(feature)):
                camera = re.sub(r"^observation\.(images\.)?", "", key)
                self._camera_keys[camera], self.cameras[camera] = key, size
        self._videos = [k for k in self._camera_keys.values() if features[k]["dtype"] == "video"]
        known = [k for k, f in features.items() if f["dtype"] not in ("video", "image", "string")]
        source = self._info_file
        usual = ("observation.state", "state")
        self._state_keys = choose_keys("state_key", state_keys, usual, known, source)
        usual = ("action", "actions")
        self._action_keys = choose_keys("action_key", action_keys, usual, known, source)
        self.state_names, self.action_names = (
            [name for key in keys for name in _names(key, features[key])]
            for keys in (self._state_keys, self._action_keys)
        )

    def _episode_table(self) -> dict[str, Array]:
        columns, files = ["episode_index", "length"], [self._root / "meta" / "episodes.jsonl"]
        if self._joined:
            columns += ["data/chunk_index", "data/file_index"]
            columns += [f"videos/{key}/{name}" for key in self._videos for name in _VIDEO_COLUMNS]
            with reading(folder := self._root / "meta" / "episodes"):
                files = sorted(folder.glob("chunk-*/file-*.parquet")) or [folder / "chunk-000"]
        parts = []
        for file in files:
            with reading(file):
                table = _read_table(file, dict.fromkeys(columns, "float64"))
                if empty := [name for name in columns if table[name].null_count]:
                    raise KeyError(empty[0])
                kinds = ("float64" if name.endswith("timestamp") else "int64" for name in columns)
                parts.append(
                    [table[n].cast(k).to_numpy() for n, k in zip(columns, kinds, strict=True)]
                )
        joined = dict(zip(columns, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        numbers, counts = np.unique(joined["episode_index"], return_counts=True)
        if (counts > 1).any():
            raise UsageError(f"{files[0]} lists the episode {numbers[counts.argmax()]} twice")
        return joined

    def _task_table(self) -> dict[int, str]:
        file = self._root / "meta" / ("tasks.parquet" if self._joined else "tasks.jsonl")
        with reading(file):
            # Some writers leave the texts as the nameless index of a data frame.
            texts = "task" if not self._joined or "task" in pq.read_schema(file).names else _INDEX
            table = _read_table(file, {"task_index": "float64", texts: "string"})
            pairs = zip(table["task_index"].to_pylist(), table[texts].to_pylist(), strict=True)
            return {index: str(text or "") for index, text in pairs}

    def _rows(self, path: Path, episodes: Sequence[int], columns: Sequence[str]) -> list[pa.Table]:
        """Each episode's rows in order. Only the row groups that may hold them are read."""
        numbers = self.numbers[list(episodes)]
        columns = list(dict.fromkeys([*columns, "episode_index", "frame_index"]))
        with pq.ParquetFile(path) as file:
            if missing := set(columns) - set(file.schema_arrow.names):
                raise KeyError(missing.pop())
            groups = _groups_holding(file.metadata, numbers)
            kept = [
                batch.filter(np.isin(_numbers(batch["episode_index"])[:, 0], numbers))
                for batch in file.iter_batches(4096, groups, columns, use_threads=False)
            ]
            table = pa.Table.from_batches(kept) if kept else file.schema_arrow.empty_table()
        owners, frames = (_numbers(table[name])[:, 0] for name in ("episode_index", "frame_index"))
        tables = []
        for episode, number in zip(episodes, numbers, strict=True):
            rows, length = np.flatnonzero(owners == number), self._table["length"][episode]
            if len(rows) != length:
                raise UsageError(
                    f"{path} has {len(rows)} rows of episode {number}, and the episode table "
                    f"says {length}"
                )
            rows = rows[frames[rows].argsort()]
            if (frames[rows] != np.arange(length)).any():
                raise UsageError(f"{path} skips or repeats a frame_index in episode {number}")
            tables.append(table.take(rows))
        return tables

    def _data_path(self, episode: int) -> Path:
        return self._path("data_path", episode, "data")

    def _video_path(self, episode: int, key: str) -> Path:
        return self._path("video_path", episode, f"videos/{key}", video_key=key)

    def _path(self, template_key: str, episode: int, columns: str, **fields: Any) -> Path:
        if self._joined:
            fields |= {n: int(self._table[f"{columns}/{n}"][episode]) for n in _VIDEO_COLUMNS[:2]}
        else:
            number = int(self.numbers[episode])
            fields |= {"episode_index": number, "episode_chunk": number // self._chunk_size}
        return _filled(self._root, template_key, str(self._info.get(template_key)), **fields)


@functools.lru_cache(maxsize=4096)
def _filled(root: Path, key: str, template: str, **fields: Any) -> Path:
    """Templates come from a downloaded file, so they may fill only known fields, inside `root`."""
    problem = f"{root / 'meta' / 'info.json'} has the {key} {template!r}, which"
    used = {match[1] for match in _FIELD.finditer(template)}
    if not used or used - set(fields) or {"{", "}"} & set(_FIELD.sub("", template)):
        raise UsageError(f"{problem} must use the fields {', '.join(fields)} and no others")
    try:
        relative = template.format(**fields)
    except ValueError as error:
        raise UsageError(f"{problem} cannot be filled: {error}") from None
    # Links are followed, as the hub's cache is made of them. Windows has the most separators.
    if PureWindowsPath(relative).anchor or ".." in PureWindowsPath(relative).parts:
        raise UsageError(f"{problem} leaves the data set: {relative}")
    return root / relative


def _read_table(file: Path, columns: dict[str, str]) -> pa.Table:
    """These columns alone. JSON has no types of its own, so it is read as the ones given."""
    if file.suffix == ".jsonl":
        options = pyarrow.json.ParseOptions(pa.schema(columns), unexpected_field_behavior="ignore")
        return pyarrow.json.read_json(file, parse_options=options)
    with pq.ParquetFile(file) as parquet:
        return parquet.read(list(columns))


def _groups_holding(metadata: pq.FileMetaData, numbers: Array) -> list[int]:
    paths = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    column = next(i for i, path in enumerate(paths) if path.split(".")[0] == "episode_index")
    spans = (
        metadata.row_group(g).column(column).statistics for g in range(metadata.num_row_groups)
    )
    return [
        group
        for group, span in enumerate(spans)
        if not (span and span.has_min_max) or ((span.min <= numbers) & (numbers <= span.max)).any()
    ]


def _numbers(column: Any) -> Array:
    """[N,D] from a column of numbers or of lists of them. An empty cell is NaN."""
    if not len(column):
        return np.zeros((0, 1))
    if not pa.types.is_nested(column.type):
        return np.asarray(column.to_numpy(zero_copy_only=False), float)[:, None]
    if len(pc.unique(pc.list_value_length(column).drop_null())) != 1:
        raise ValueError("the rows of a column differ in length")
    valid = column.is_valid().to_numpy(zero_copy_only=False)
    values = _numbers(pc.list_flatten(column)).reshape(valid.sum(), -1)
    filled = np.full((len(column), values.shape[1]), np.nan)
    filled[valid] = values
    return filled


def _names(key: str, feature: dict[str, Any]) -> list[str]:
    width, names = int(np.prod(feature["shape"])), feature.get("names") or []
    if isinstance(names, dict):  # Such as {"motors": [...]}, or {"x": 0, "y": 1}.
        nested = [name for value in names.values() if isinstance(value, list) for name in value]
        names = nested or list(names)
    names = np.ravel(names).tolist()
    return list(map(str, names)) if len(names) == width else column_names(key, width)


def _rgb_size(feature: dict[str, Any]) -> tuple[int, int] | None:
    """None for a depth map, or anything else that is no colour picture."""
    shape, info = list(feature["shape"]), feature.get("info") or feature.get("video_info") or {}
    if len(shape) != 3 or 3 not in (shape[0], shape[2]) or info.get("video.is_depth_map"):
        return None
    height, width = shape[:2] if shape[2] == 3 else shape[1:]
    return int(info.get("video.height", height)), int(info.get("video.width", width))


def _decode(encoded: bytes) -> Array:
    with Image.open(io.BytesIO(encoded), formats=("PNG", "JPEG")) as image:
        return np.asarray(image.convert("RGB"))
