"""Where a run's numbers come from: code, weights, software and hardware."""

import contextlib
import inspect
import json
import os
import platform
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from wamprobe_core.plugin import blame, sha256_of

from .._base.devices import gpu_name
from .._base.redaction import scrub
from .._base.specs import named_paths, parse_spec
from .._record.summary import Provenance
from .session import Session

_LIBRARIES = ("numpy", "scipy", "torch", "llvmlite", "jax", "mujoco", "gymnasium")


ModelDescription = tuple[dict[str, Any], Mapping[str, Any]]
"""What `describe_model` gives, and the model's own `provenance`. Neither is scrubbed yet."""


def describe_models(session: Session) -> dict[str, ModelDescription]:
    """Each model's description, by its id."""
    models = {}
    for entry in session.shown:
        with blame(f"the provenance of model {entry.row.id!r}"):
            loaded_from = describe_model(entry.loaded.source, entry.loaded.model)
        models[entry.row.id] = loaded_from, entry.predictor.provenance()
    return models


def describe(session: Session, models: Mapping[str, ModelDescription]) -> Provenance:
    """The provenance that only the process with the model can know, safe to publish."""
    plugins = {p.distribution: p.version for p in session.evaluation.registry.plugins}
    # For an install from Git, pip keeps the commit in this file.
    origin = metadata.distribution("wamprobe-engine").read_text("direct_url.json")
    return Provenance(
        suite_fingerprint=session.plan.fingerprint,
        distributions={"wamprobe-core": _version("wamprobe-core"), **plugins},
        commit=json.loads(origin or "{}").get("vcs_info", {}).get("commit_id"),
        models={
            id_: scrub({**loaded_from, **declared}, session.evaluation.specs)
            for id_, (loaded_from, declared) in models.items()
        },
        hardware=_hardware(),
        software={
            "python": platform.python_version(),
            "system": platform.system(),
            **{name: _version(name) for name in _LIBRARIES if name in ("scipy", *sys.modules)},
        },
    )


def describe_model(source: Any, adapter: Any) -> dict[str, Any]:
    """Digests of the code and files that an adapter was loaded from. Not yet scrubbed."""
    location = parse_spec(source)[0].rpartition(":")[0] if isinstance(source, str) else ""
    code = None
    with contextlib.suppress(OSError, TypeError):  # Defined in a notebook.
        file = location if location.endswith(".py") else inspect.getfile(type(adapter))
        code = sha256_of(Path(file).expanduser())
    paths = option_paths(source)
    return {
        "source": source if isinstance(source, str) else type(adapter).__name__,
        "code_sha256": code,
        "files": {
            key: {"sha256": sha256_of(path)} for key, path in paths.items() if path.is_file()
        },
    }


def option_paths(source: Any) -> dict[str, Path]:
    """The options of a model or task that name an existing file or folder, such as a checkpoint."""
    options = parse_spec(source)[1] if isinstance(source, str) else {}
    return named_paths({k: v for k, v in options.items() if k != "id"})


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def _hardware() -> dict[str, Any]:
    hardware: dict[str, Any] = {"machine": platform.machine(), "cpu_count": os.cpu_count()}
    with contextlib.suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        hardware["cpu"] = next(x for x in lines if x.startswith("model name")).split(":")[1].strip()
    if gpu := gpu_name():
        hardware["gpu"] = gpu
    return hardware
