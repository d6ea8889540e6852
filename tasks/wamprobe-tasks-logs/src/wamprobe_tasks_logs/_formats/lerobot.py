"""LeRobot v2.0, v2.1 and v3.0. The totals in `info.json` are never read, as they go stale."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

from wamprobe_core import Array, UsageError
from wamprobe_files import blame_file, video_times

from .dataset import Dataset, Episode, FrameReader, Keys, decoded, read_video_rows

VERSIONS = ("v2.0", "v2.1", "v3.0")
_FIELD = re.compile(r"\{(\w+)(:0?\d?d)?\}")
_ORDER = re.compile(r"timestamp|(\w+_)?index")
_INDEX = "__index_level_0__"
_VIDEO_COLUMNS = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")


class LeRobot(Dataset):
    fps: float

    def __init__(self, root: Path, keys: Keys) -> None:
        self._root, self._info_file = root, root / "meta" / "info.json"
        with blame_file(self._info_file):
            self._info = info = json.loads(self._info_file.read_bytes())
            if (version := info["codebase_version"]) not in VERSIONS:
                raise UsageError(f"{root} is LeRobot {version}, not {' or '.join(VERSIONS)}")
            self.format, self._joined = f"LeRobot {version}", version == "v3.0"
            self._chunk_size = 1 if self._joined else max(int(info["chunks_size"]), 1)
            self.fps = float(info["fps"])
            if not self.fps > 0:
                raise ValueError(f"its fps is {self.fps}")
            self._read_features(dict(info["features"]), keys)
        self._table = self._episode_table()
        self.numbers = self._table["episode_index"]
        self.labels = list(map(str, self.numbers.tolist()))
        self._tasks = self._task_table()
        self._found: dict[int, Path] = {}
        self._video_times: dict[Path, Array] = {}

    def data_file(self, episode: int) -> Path:
        return self._found.get(self.numbers[episode]) or self._path("data_path", episode, "data")

    def video_files(self, episode: int) -> list[Path]:
        return [self._video_path(episode, key) for key in self._videos]

    def read_episodes(self, episodes: Sequence[int]) -> list[Episode]:
        try:
            return super().read_episodes(episodes)
        except UsageError:
            if not self._joined or self._found:
                raise
        # Converters have written wrong file indices. LeRobot does not notice, as it reads them all.
        for path in sorted(self._root.glob("data/chunk-*/file-*.parquet")):
            (numbers,) = _read_numbers(path, ["episode_index"])
            self._found |= dict.fromkeys(np.unique(numbers).astype(int).tolist(), path)
        return super().read_episodes(episodes)

    def column_names(self, key: str, width: int) -> list[str]:
        names = self._info["features"][key].get("names") or []
        if isinstance(names, dict):  # Such as {"motors": [...]}, or {"x": 0, "y": 1}.
            nested = [name for value in names.values() if isinstance(value, list) for name in value]
            are_numbered = all(isinstance(value, int) for value in names.values())
            names = nested or (sorted(names, key=names.__getitem__) if are_numbered else [*names])
        names = np.ravel(names).tolist()
        return list(map(str, names)) if len(names) == width else super().column_names(key, width)

    def read_file(self, path: Path, episodes: Sequence[int]) -> Iterator[Episode]:
        columns = [*self.used_keys, "task_index"]
        for episode, arrays in zip(episodes, self._rows(path, episodes, columns), strict=True):
            tasks = arrays["task_index"][:, 0].tolist()
            if unknown := set(tasks) - self._tasks.keys():
                raise UsageError(f"{self.where(episode)} has the unlisted task {unknown.pop():g}")
            times = np.arange(len(tasks)) / self.fps
            if "timestamp" in arrays and (np.diff(arrays["timestamp"][:, 0]) > 0).all():
                times = arrays["timestamp"][:, 0]
            found = self.checked(episode, arrays, [self._tasks[t] for t in tasks])
            yield attrs.evolve(found, times=times)

    def open_frames(self, episode: Episode, camera: str) -> tuple[FrameReader, int]:
        index, key = episode.index, self._camera_keys[camera]
        if key not in self._videos:
            return functools.partial(self._read_pictures, index, key), 0
        if (path := self._video_path(index, key)) not in self._video_times:
            self._video_times[path] = video_times(path)
        times, half = self._video_times[path], 0.5 / self.fps
        wanted, start = np.asarray(episode.times), 0.0
        if self._joined:
            chunks, files, starts, ends = (self._table[f"videos/{key}/{n}"] for n in _VIDEO_COLUMNS)
            shared = (chunks == chunks[index]) & (files == files[index])
            if len(times) < (rows := self._table["length"][shared].sum()):
                raise UsageError(f"{path} has {len(times)} frames, and its episodes {rows} rows")
            start = starts[index]
            # Writers disagree on whether an episode ends at its last frame or after it.
            end = max(ends[index], start + wanted[-1]) + 2 * half
            end = starts[shared & (starts > start)].min(initial=end)
            times = times[(start - half <= times) & (times < end - half)]
        if spare := len(times) - len(wanted):
            nearest = np.searchsorted((times[1:] + times[:-1]) / 2, start + wanted)
            if spare < 0 or np.abs(times[nearest] - start - wanted).max() > half:
                raise UsageError(
                    f"{path} has {len(times)} frames, and episode {episode.label} has "
                    f"{len(wanted)} rows, some of them with no frame at their timestamp"
                )
            times = times[nearest]
        return functools.partial(read_video_rows, path, times), spare

    def _read_pictures(self, episode: int, key: str, rows: Sequence[int]) -> Array:
        with blame_file(path := self.data_file(episode)):
            (found,) = self._rows(path, [episode], [key], rows)
            return np.array(list(map(decoded, found[key])))

    def _read_features(self, features: dict[str, Any], keys: Keys) -> None:
        self._camera_keys, self.cameras = {}, {}
        for key, feature in features.items():
            if feature["dtype"] in ("video", "image") and (size := _rgb_size(feature)):
                camera = re.sub(r"^observation\.(images\.)?", "", key)
                self._camera_keys[camera], self.cameras[camera] = key, size
        self._videos = [k for k in self._camera_keys.values() if features[k]["dtype"] == "video"]
        widths = {
            key: int(np.prod(feature["shape"]))
            for key, feature in features.items()
            if feature["dtype"] not in ("video", "image", "string") and not _ORDER.fullmatch(key)
        }
        usual = ("observation.state", "state"), ("action", "actions")
        self.choose_keys(self._info_file, widths, keys, usual)

    def _episode_table(self) -> dict[str, Array]:
        columns, files = ["episode_index", "length"], [self._root / "meta" / "episodes.jsonl"]
        if self._joined:
            columns += ["data/chunk_index", "data/file_index"]
            columns += [f"videos/{key}/{name}" for key in self._videos for name in _VIDEO_COLUMNS]
            folder = self._root / "meta" / "episodes"
            files = sorted(folder.glob("chunk-*/file-*.parquet")) or [folder / "chunk-000"]
        parts = [_read_numbers(file, columns) for file in files]
        joined = dict(zip(columns, np.hstack(parts), strict=True))
        joined |= {n: a.astype(int) for n, a in joined.items() if not n.endswith("timestamp")}
        numbers, counts = np.unique(joined["episode_index"], return_counts=True)
        if (counts > 1).any():
            raise UsageError(f"{files[0]} lists the episode {numbers[counts.argmax()]} twice")
        return joined

    def _task_table(self) -> dict[int, str]:
        file = self._root / "meta" / ("tasks.parquet" if self._joined else "tasks.jsonl")
        with blame_file(file):
            # Some writers leave the texts as the nameless index of a data frame.
            texts = "task" if not self._joined or "task" in pq.read_schema(file).names else _INDEX
            table = _read_table(file, {"task_index": "float64", texts: "string"})
            pairs = zip(table["task_index"].to_pylist(), table[texts].to_pylist(), strict=True)
            return {index: str(text or "") for index, text in pairs}

    def _rows(
        self,
        path: Path,
        episodes: Sequence[int],
        columns: Sequence[str],
        rows: Sequence[int] | None = None,
    ) -> Iterator[dict[str, Array]]:
        """Each episode's sorted `rows`, or all. Only the row groups that may hold them are read."""
        wanted = {"episode_index": self.numbers[list(episodes)]}
        wanted |= {} if rows is None else {"frame_index": np.array(rows)}
        with pq.ParquetFile(path) as file:
            known = set(file.schema_arrow.names)
            columns = [*{*columns, "episode_index", "frame_index"} | ({"timestamp"} & known)]
            if missing := set(columns) - known:
                raise KeyError(missing.pop())
            groups, kept = _groups_holding(file.metadata, wanted), []
            size = 4096 if rows is None else 64  # Pictures are large.
            for batch in file.iter_batches(size, groups, columns, use_threads=False):
                fits = [np.isin(_cells(batch[name])[:, 0], v) for name, v in wanted.items()]
                if len(own := np.flatnonzero(np.all(fits, axis=0)).astype(np.int64)):
                    places = pa.Array.from_buffers(pa.int64(), len(own), [None, pa.py_buffer(own)])
                    kept.append(batch.take(places))
            table = pa.Table.from_batches(kept) if kept else file.schema_arrow.empty_table()
        found = {name: _cells(table[name].combine_chunks()) for name in columns}
        owners, frames = found["episode_index"][:, 0], found["frame_index"][:, 0]
        for episode, number in zip(episodes, wanted["episode_index"], strict=True):
            own = np.flatnonzero(owners == number)
            expected = wanted.get("frame_index", np.arange(self._table["length"][episode]))
            if len(own) != len(expected):
                raise UsageError(
                    f"{path} has {len(own)} rows of episode {number}, and the episode table "
                    f"says {len(expected)}"
                )
            own = own[frames[own].argsort()]
            if (frames[own] != expected).any():
                raise UsageError(f"{path} skips or repeats a frame_index in episode {number}")
            yield {name: array[own] for name, array in found.items()}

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
    numbered = {name for name, value in fields.items() if isinstance(value, int)}
    used = _FIELD.findall(template)
    is_known = all(name in (numbered if digits else fields) for name, digits in used)
    if not (used and is_known) or {"{", "}"} & set(_FIELD.sub("", template)):
        raise UsageError(f"{problem} must use the fields {', '.join(fields)} and no others")
    relative = template.format(**fields)
    # Links are followed, as the hub's cache is made of them. Windows paths split at both / and \.
    if PureWindowsPath(relative).anchor or ".." in PureWindowsPath(relative).parts:
        raise UsageError(f"{problem} leaves the data set: {relative}")
    return root / relative


def _read_table(file: Path, columns: dict[str, str]) -> pa.Table:
    """Read only these columns. Their given types apply to JSON, which declares none."""
    if file.suffix == ".jsonl":
        options = pyarrow.json.ParseOptions(pa.schema(columns), unexpected_field_behavior="ignore")
        return pyarrow.json.read_json(file, parse_options=options)
    with pq.ParquetFile(file) as parquet:
        return parquet.read(list(columns))


def _read_numbers(file: Path, columns: Sequence[str]) -> Array:
    """[len(columns),N]. All must be filled, and all but timestamps must be whole numbers."""
    with blame_file(file):
        table = _read_table(file, dict.fromkeys(columns, "float64"))
        numbers = np.hstack([_cells(table[name].combine_chunks()) for name in columns]).T
        for name, values in zip(columns, numbers, strict=True):
            if np.isnan(values).any() or (not name.endswith("timestamp") and (values % 1).any()):
                raise KeyError(name)
    return numbers


def _groups_holding(metadata: pq.FileMetaData, wanted: dict[str, Array]) -> list[int]:
    """The row groups whose statistics allow one of the `wanted` values in each of these columns."""
    names = [metadata.schema.column(i).path.split(".")[0] for i in range(metadata.num_columns)]

    def may_hold(group: int, name: str, values: Array) -> bool:
        span = metadata.row_group(group).column(names.index(name)).statistics
        return not (span and span.has_min_max) or any((span.min <= values) & (values <= span.max))

    groups = range(metadata.num_row_groups)
    return [group for group in groups if all(may_hold(group, *item) for item in wanted.items())]


def _cells(column: pa.Array) -> Array:
    """[N,D] from numbers or lists of them, with NaN for an empty cell; [N] from pictures' files.

    PyArrow's own conversions to and from NumPy are avoided, as they take 0.3 s to import pandas.
    """
    if not len(column):
        return np.zeros((0, 1))
    if pa.types.is_struct(column.type):
        return np.array(column.field("bytes").to_pylist(), object)
    if not pa.types.is_nested(column.type):
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        is_plain = is_number and not column.null_count
        return np.array(np.from_dlpack(column) if is_plain else column.to_pylist(), float)[:, None]
    lengths = _cells(pc.list_value_length(column))[:, 0]
    if len(set(lengths[valid := ~np.isnan(lengths)].tolist())) != 1:
        raise ValueError("the rows of a column differ in length")
    values = _cells(pc.list_flatten(column)).reshape(valid.sum(), -1)
    filled = np.full((len(column), values.shape[1]), np.nan)
    filled[valid] = values
    return filled


def _rgb_size(feature: dict[str, Any]) -> tuple[int, int] | None:
    """A colour camera's height and width, or None for a depth map or any other feature."""
    shape, info = list(feature["shape"]), feature.get("info") or feature.get("video_info") or {}
    if len(shape) != 3 or 3 not in (shape[0], shape[2]) or info.get("video.is_depth_map"):
        return None
    height, width = shape[:2] if shape[2] == 3 else shape[1:]
    return int(info.get("video.height", height)), int(info.get("video.width", width))
