"""The values per context, and `results.jsonl`, which holds one line per model and context."""

import hashlib
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from json.encoder import encode_basestring_ascii as quoted
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import orjson

from wamprobe_core import Array

_BLOCK = 4096
_GROUPS = ("metrics", "weights", "details")


@attrs.frozen(eq=False)
class ContextValues:
    """One model's per-context data by metric key. A probe's covers the first contexts only."""

    values: dict[str, Array]
    """[C], NaN where undefined."""
    weights: dict[str, Array] = attrs.field(factory=dict)
    """[C], for ratios of sums."""
    details: dict[str, list[Any]] = attrs.field(factory=dict)
    """JSON data per context."""
    branches: dict[str, Array] = attrs.field(factory=dict)
    """[C,K], for the metrics that have a value on each branch."""


def result_blocks(
    tables: Mapping[str, ContextValues], context_ids: Sequence[str], episodes: Sequence[str] | None
) -> Iterator[bytes]:
    """The file in pieces: model by model, contexts in order."""
    count = len(context_ids)
    labels = {"context_id": context_ids, **({"episode": episodes} if episodes else {})}
    for model, table in tables.items():
        parts: list[Mapping[str, Any]] = [table.values, table.weights, table.details]
        groups = dict(zip(_GROUPS, parts, strict=True))
        ends = {len(column) for group in groups.values() for column in group.values()}
        edges = sorted({*range(0, count, _BLOCK), count, *ends})
        for start, stop in itertools.pairwise(edges):
            yield _lines(model, labels, groups, slice(start, stop))


def _lines(
    model: str,
    labels: Mapping[str, Sequence[str]],
    groups: Mapping[str, Mapping[str, Any]],
    rows: slice,
) -> bytes:
    # Encoding whole columns is several times faster than a dict per line.
    cells = [[quoted(label).encode() for label in column[rows]] for column in labels.values()]
    template = f'{{"model": {quoted(model)}' + "".join(f', "{key}": \0' for key in labels)
    for group, columns in groups.items():
        present = {key: column[rows] for key, column in columns.items() if len(column) > rows.start}
        if present or group == "metrics":
            template += (
                f', "{group}": {{' + ", ".join(f"{quoted(key)}: \0" for key in present) + "}"
            )
        cells += map(_encoded, present.values())
    between = f"{template}}}\n".encode().split(b"\0")  # JSON itself holds no such byte.
    line = [piece for text in between for piece in (text, b"")]
    pieces = line * len(cells[0])
    for position, column in enumerate(cells):
        pieces[2 * position + 1 :: len(line)] = column
    return b"".join(pieces)


def _encoded(column: Array | Sequence[Any]) -> list[bytes]:
    """Each entry as JSON. NaN in an array becomes null."""
    if not isinstance(column, np.ndarray):
        return [json.dumps(item, allow_nan=False).encode() for item in column]
    numbers = np.ascontiguousarray(column, np.float64)
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def read_results(
    path: Path, sha256: str
) -> tuple[dict[str, ContextValues], list[str], list[str] | None]:
    """The tables, the context ids and the episodes. An altered file raises a `ValueError`."""
    tables: dict[str, ContextValues] = {}
    digest, ids, episodes = hashlib.sha256(), [], []
    with path.open("rb") as file:
        for line in file:
            digest.update(line.rstrip(b"\r\n") + b"\n")  # Git may have changed the line ends.
        if digest.hexdigest() != sha256:
            raise ValueError(f"{path.name} is not the file that its summary was written for")
        file.seek(0)
        for model, rows in itertools.groupby(map(_decoded, file), lambda row: row["model"]):
            groups: dict[str, Any] = {name: defaultdict(list) for name in _GROUPS}
            for row in rows:
                if not tables:
                    ids.append(row["context_id"])
                    episodes.append(row.get("episode"))
                for group, columns in groups.items():
                    for key, value in row.get(group, {}).items():
                        columns[key].append(value)
            values, weights = (
                {key: np.array(column, dtype=np.float64) for key, column in groups[group].items()}
                for group in ("metrics", "weights")
            )
            tables[model] = ContextValues(values, weights, dict(groups["details"]))
    return tables, ids, None if None in episodes else episodes


def _decoded(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:  # It refuses the lone surrogates that a file name may hold.
        return json.loads(line)
