"""What saved work came from, so that a resumed run never mixes two things."""

from typing import Any

import numpy as np

from .._api.chunk import Chunk
from .._api.trial import Trial
from .._base.options import parse_spec
from .._base.redaction import is_private
from .._base.storage import digest
from .._record.summary import Provenance
from .provenance import option_paths
from .session import Session

_SAMPLE_CONTEXTS = 2
_ROUNDING = 1e-6


def identify(session: Session, provenance: Provenance) -> dict[str, Any]:
    """Digests of the run's parts, and a small sample of the truth and of repeatable answers."""
    evaluation, plan = session.evaluation, session.plan
    settings = [evaluation.kind, evaluation.samples, evaluation.nfe, evaluation.probe_contexts]
    metrics = [spec for spec in evaluation.metrics if isinstance(spec, str)]
    parts = {
        "the installed version of WAMProbe": provenance.distributions,
        "the task or seed": [plan.task.to_dict(), plan.fingerprint],
        "the number of contexts": plan.contexts,
        "the settings": [*settings, evaluation.contract, evaluation.settings],
        "the choice of models": [row.id for row in plan.rows],
        "the choice of metrics": [metrics, [(row.metrics, row.diagnoses) for row in plan.rows]],
    }
    chunk = Chunk.make(session.task, evaluation.seed, plan.spans[0][:_SAMPLE_CONTEXTS])
    answers = {}
    for entrant in session.shown:
        source, model = entrant.loaded.source, entrant.predictor
        folders = [path for path in option_paths(source).values() if path.is_dir()]
        parts[f"the code, options or weights of model {model.id!r}"] = [
            _without_access(source) if isinstance(source, str) else None,
            model.capabilities.to_dict(),
            provenance.models[model.id],
            [_weights_in(folder) for folder in folders],
        ]
        if model.capabilities.deterministic_seed and model.setup.placement:
            answers[model.id] = model.ask(Trial(model, chunk, nfe=evaluation.nfe).query).arrays()
    parts["the chunking"] = [span.stop for span in plan.spans]
    truth = [chunk.candidates.actions, chunk.truth.states, chunk.truth.returns]
    return {
        "digests": {name: digest(part) for name, part in parts.items()},
        "truth": [array for array in truth if array is not None and array.size],
        "answers": answers,
    }


def _without_access(source: str) -> tuple[str, dict[str, str]]:
    """A server may come back elsewhere and a key be renewed; the model is still the same."""
    name, options = parse_spec(source)
    return name.partition("://")[0], {k: v for k, v in options.items() if not is_private(k)}


def what_changed(saved: dict[str, Any], current: dict[str, Any]) -> str | None:
    """The first difference, in words."""
    for name, value in current["digests"].items():
        if saved["digests"].get(name) != value:
            return f"{name} changed"
    if not all(map(_same, saved["truth"], current["truth"])):
        return "the task now gives other candidates or true futures"
    for model, arrays in current["answers"].items():
        if not all(_same(saved["answers"][model][name], array) for name, array in arrays.items()):
            return (
                f"model {model!r} now answers a saved sample differently, so its code, weights or "
                "hardware changed (or it ignores its seed; then declare deterministic_seed=False)"
            )
    return None


def _same(saved: Any, current: Any) -> bool:
    if saved.shape != current.shape:
        return False
    difference = np.nan_to_num(np.abs(saved.astype(np.float64) - current))
    if saved.dtype == np.uint8:  # Rounding may tip a rare pixel.
        return bool(difference.max() <= 1 and difference.mean() <= 1e-3)
    return bool(difference.max() <= _ROUNDING * np.nanmax(np.abs(saved)))


def _weights_in(folder: Any) -> list[tuple[str, int, int]]:
    """Sizes and times stand in for the hashes of a checkpoint folder, which may be huge."""
    suffixes = {".bin", ".ckpt", ".npy", ".npz", ".onnx", ".pt", ".pth", ".safetensors"}
    files = sorted(path for path in folder.glob("*") if path.suffix in suffixes)
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
