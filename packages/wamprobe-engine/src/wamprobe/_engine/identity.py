"""What must stay the same for a run to be continued. Code may change, and secrets count too."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array, Chunk
from wamprobe_core.plugin import digest

from .._base.specs import parse_spec
from .._base.storage import sampled_digest
from .._record.record import SUMMARY, UNFINISHED
from .._record.summary import Provenance
from .first_answers import FirstAnswers
from .plan import Plan
from .provenance import ModelDescription, option_paths
from .session import Session

_SAMPLE_CONTEXTS = 2
_MOST_LISTED = 100_000
_MOST_READ = 200
"""The number of a folder's files whose bytes are sampled. The rest are known by name and size."""
_CODE_OR_LOG = re.compile(r"\.(py|pyc|ipynb|sh|log|out|err|lock)$|tfevents")


@attrs.frozen(kw_only=True, eq=False)
class Identity:
    """The settings, data and models of a run."""

    digests: dict[str, str]
    """The digest of each part, keyed by how a message names that part."""
    truth: list[Array]
    """A small sample of the candidates and their futures."""
    hardware: str
    """A digest of the processors and servers. On others, answers may be rounded differently."""
    answers: list[FirstAnswers] = attrs.field(factory=list)
    """The models' first answers, which are added once the run has them."""


def identify(
    session: Session, plan: Plan, provenance: Provenance, models: Mapping[str, ModelDescription]
) -> Identity:
    evaluation = session.evaluation
    settings = [evaluation.kind, evaluation.samples, evaluation.nfe, evaluation.probe_contexts]
    metrics = [spec for spec in evaluation.metrics if isinstance(spec, str)]
    used = [(row.metrics, row.diagnoses) for row in plan.rows]
    versions = {name: metric.card.version for name, metric in session.metric_set.metrics.items()}
    parts: dict[str, Any] = {
        "the version of WAMProbe": provenance.distributions["wamprobe-core"],
        "the task, its data or the seed": [attrs.asdict(plan.task), plan.fingerprint],
        "the files that the task's options name": _named_files(evaluation.task, {}),
        "the number of contexts": plan.contexts,
        "the settings": [*settings, evaluation.contract, evaluation.settings],
        "the choice of models": [row.id for row in plan.rows],
        "the choice of metrics": [metrics, used, versions],
    }
    hardware = [provenance.hardware.get("cpu"), provenance.hardware.get("gpu")]
    for entry in session.shown:
        model, (loaded_from, declared) = f"model {entry.row.id!r}", models[entry.row.id]
        parts[f"the capabilities of {model}"] = attrs.asdict(entry.predictor.capabilities)
        server = declared.get("server")
        if isinstance(server, Mapping) and "model_digest" in server:
            # The server's digest identifies its model, so its address and token may change.
            parts[f"the options, files or provenance of {model}"] = server["model_digest"]
            hardware.append(server.get("gpu"))
        else:
            parts |= model_identity(entry.loaded.source, declared, loaded_from["files"], model)
    parts["the chunking"] = [span.stop for span in plan.spans]
    chunk = Chunk.make(session.task, evaluation.seed, plan.spans[0][:_SAMPLE_CONTEXTS])
    truth = [chunk.candidates.actions, chunk.truth.states, chunk.truth.returns]
    return Identity(
        digests={name: digest(part) for name, part in parts.items()},
        truth=[array for array in truth if array is not None and array.size],
        hardware=digest(hardware),
    )


def model_identity(
    source: Any, provenance: Mapping[str, Any], hashed: Mapping[str, Any], model: str = ""
) -> dict[str, Any]:
    """A model's options, the files that they name, and its `provenance`, as JSON data.

    `hashed` has the digests of the files that were read in full.
    """
    options = parse_spec(source) if isinstance(source, str) else type(source).__name__
    return {
        f"the options of {model}": options,
        f"the files that the options of {model} name": _named_files(source, hashed),
        f"the provenance of {model}": _comparable(provenance),
    }


def _comparable(value: Any) -> Any:
    """JSON data that is equal for equal values, in any process."""
    if isinstance(value, Mapping):
        return {str(key): _comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return hashlib.sha256(value.tobytes()).hexdigest()
    text = str(sorted(map(str, value)) if isinstance(value, set | frozenset) else value)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _named_files(source: Any, hashed: Mapping[str, Any]) -> dict[str, Any]:
    """The content of what each option names."""
    named: dict[str, Any] = {}
    for key, path in option_paths(source).items():
        if path.is_dir():
            files = list(itertools.islice(_walk(path, set()), _MOST_LISTED))
            sizes = [(file.relative_to(path).as_posix(), file.stat().st_size) for file in files]
            read = files[:: len(files) // _MOST_READ + 1]
            if files:
                named[key] = [sizes, [sampled_digest(file) for file in read]]
        elif path.is_file() and not _CODE_OR_LOG.search(path.name):
            named[key] = hashed.get(key) or sampled_digest(path)
    return named


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The readable files in order, through links, without hidden ones, code, logs and runs."""
    if folder.resolve() in seen or not os.access(folder, os.X_OK):
        return
    seen.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir() and not _is_run(path):
            yield from _walk(path, seen)
        elif path.is_file() and os.access(path, os.R_OK) and not _CODE_OR_LOG.search(path.name):
            yield path


def _is_run(folder: Path) -> bool:
    marks = [[UNFINISHED], [SUMMARY, "results.jsonl"]]
    return any(all(os.path.exists(folder / name) for name in names) for names in marks)  # noqa: PTH110
