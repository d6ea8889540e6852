"""What a run is made of, as digests that are taken before anything is redacted."""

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
from wamprobe_core.plugin import digest, parse_spec

from .._base.credentials import conceal, known_credentials
from .._base.plain import Plain
from .._base.redaction import is_access
from .._base.sources import file_digest, module_files, own_modules, with_written_imports
from .._record.record import SUMMARY, UNFINISHED
from .._record.summary import Provenance
from .plan import Plan
from .provenance import option_paths
from .session import Session

_SAMPLE_CONTEXTS = 2
_MOST_FILES = 100_000
_WEIGHTS = re.compile(r"\.(bin|ckpt|gguf|h5|msgpack|np[yz]|onnx|pb|pkl|pth?|safetensors)$")
_WRITTEN = re.compile(r"\.(log|out|err|lock|pyc|png|jpg|gif|mp4)$|tfevents")


@attrs.frozen(kw_only=True, eq=False)
class Identity(Plain):
    """Each digest is under the words that name it in a message."""

    digests: dict[str, str]
    """A change to one of these makes another run."""
    surroundings: dict[str, str]
    """A change to one of these may."""
    truth: list[Array]
    """A small sample of the candidates and their futures."""


def identify(
    session: Session, plan: Plan, provenance: Provenance, described: Mapping[str, Mapping[str, Any]]
) -> Identity:
    """`described` is each model's provenance before it was scrubbed."""
    evaluation = session.evaluation
    settings = [evaluation.kind, evaluation.samples, evaluation.nfe, evaluation.probe_contexts]
    metrics = [spec for spec in evaluation.metrics if isinstance(spec, str)]
    parts = {
        "the installed version of WAMProbe": provenance.distributions,
        "the task or seed": [attrs.asdict(plan.task), plan.fingerprint],
        "the number of contexts": plan.contexts,
        "the settings": [*settings, evaluation.contract, evaluation.settings],
        "the choice of models": [row.id for row in plan.rows],
        "the choice of metrics": [metrics, [(row.metrics, row.diagnoses) for row in plan.rows]],
    }
    surroundings = {}
    for entry in session.shown:
        source, model = entry.loaded.source, entry.predictor
        own = dict(described[model.id])
        if type(entry.loaded.model).__module__ in SCRIPT:
            del own["code_sha256"]  # The script must be edited to say that the run may continue.
        weights, others = _files_in_folders(source)
        parts[f"the code, options or weights of model {model.id!r}"] = [
            _options_and(own, source),
            attrs.asdict(model.capabilities),
            weights,
        ]
        surroundings[f"a file in a folder of model {model.id!r}"] = digest(others)
    parts["the chunking"] = [span.stop for span in plan.spans]
    chunk = Chunk.make(session.task, evaluation.seed, plan.spans[0][:_SAMPLE_CONTEXTS])
    truth = [chunk.candidates.actions, chunk.truth.states, chunk.truth.returns]
    return Identity(
        digests={name: digest(part) for name, part in parts.items()},
        surroundings=surroundings,
        truth=[array for array in truth if array is not None and array.size],
    )


SCRIPT = ("__main__", "__mp_main__")
"""The names under which the user's script runs, here and in a worker."""


def model_digest(source: Any) -> str:
    """Of a loaded model's options, the weights in their folders, and the user's modules."""
    modules = sorted(filter(None, map(file_digest, own_modules().values())))
    return digest([_options_and({}, source), _files_in_folders(source)[0], modules])


def source_stamp(spec: str) -> str:
    """A digest of what `NAME[,key=value...]` names, taken without loading it.

    It covers the options, their files and folders, and the user's files that its code imports.
    """
    name, options = parse_spec(spec)
    files = [path for path in option_paths(spec).values() if path.is_file()]
    code = [path for path in files if path.suffix == ".py"]
    for text in (name, *options.values()):
        if re.fullmatch(r".+\.py:[\w.]+", text):
            code.append(Path(text.rpartition(":")[0]).expanduser())
        elif re.fullmatch(r"[\w.]+:[\w.]+", text):
            code += module_files(Path.cwd(), re.split(r"[.:]", text)[0])
    stats = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path not in code]
    sources = sorted(filter(None, map(file_digest, with_written_imports(code))))
    return digest([_options_and({}, spec), stats, _files_in_folders(spec), sources])


def declared_digest(provenance: Mapping[str, Any]) -> str:
    """Of all that a model says of itself, but for credentials, users and hosts."""
    return digest(_options_and(provenance, None))


def _options_and(provenance: Mapping[str, Any], source: Any) -> list[Any]:
    """A server may come back elsewhere and a key be renewed; the model is still the same."""
    spec = source if isinstance(source, str) else ""
    name, options = parse_spec(spec)
    declared = {key: value for key, value in provenance.items() if (key, value) != ("source", spec)}
    kept = _without_access([options, declared], known_credentials([spec]))
    return [name.partition("://")[0], kept]


def _without_access(value: Any, credentials: list[str]) -> Any:
    if isinstance(value, Mapping):
        kept = {str(key): item for key, item in value.items() if not is_access(str(key))}
        return {key: _without_access(item, credentials) for key, item in kept.items()}
    if isinstance(value, list | tuple):
        return [_without_access(item, credentials) for item in value]
    if isinstance(value, str):
        # A value that is nothing but a `key` may be the name of some weights.
        return value if value in credentials else conceal(value, credentials)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return hashlib.sha256(value.tobytes()).hexdigest()
    return re.sub(
        r" at 0x[0-9a-fA-F]+", "", str(sorted(map(str, value)) if isinstance(value, set) else value)
    )


def _files_in_folders(source: Any) -> tuple[list[Any], list[Any]]:
    """The weights and the other files, at any depth. Sizes and times stand in for their hashes."""
    weights: list[Any] = []
    others: list[Any] = []
    for key, folder in option_paths(source).items():
        for path in itertools.islice(_walk(folder, set()), _MOST_FILES) if folder.is_dir() else ():
            status = path.stat()
            if status.st_size and not _WRITTEN.search(path.name):
                entry = key, str(path.relative_to(folder)), status.st_size, status.st_mtime_ns
                (weights if _WEIGHTS.search(path.name) else others).append(entry)
    return weights, others


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The files in order, through links, but for hidden ones and those of runs."""
    if folder.resolve() in seen or not os.access(folder, os.R_OK | os.X_OK):
        return
    seen.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            yield path
        elif path.is_dir() and not _is_run(path):
            yield from _walk(path, seen)


def _is_run(folder: Path) -> bool:
    marks = [[UNFINISHED], [SUMMARY, "results.jsonl"]]
    return any(all(os.path.exists(folder / name) for name in names) for names in marks)  # noqa: PTH110
