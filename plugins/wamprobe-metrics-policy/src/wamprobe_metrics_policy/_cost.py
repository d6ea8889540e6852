"""Time and CUDA memory of one prediction."""

from functools import partial

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Setup, Trial, Values
from wamprobe_core.plugin import Cost, Need, Result, release_gpu_memory

from . import _chunks

TIMED_CONTEXTS = 8
"""The number of contexts that are timed. It is fixed, so timing does not grow with the run."""

_FIELDS = list(attrs.fields_dict(Cost))


def _measure(trial: Trial, nfe: int | None) -> Array:
    """[C,3]: the fields of `Cost`, NaN where absent and beyond the first contexts."""
    query = _chunks.single_branch(trial, 0, nfe)
    count = int((trial.chunk.indices < TIMED_CONTEXTS).sum())

    def calls() -> dict[str, Array]:
        release_gpu_memory()  # Else the memory that larger batches reserved would count.
        trial.model.time(query, range(1))  # The warm-up.
        costs = [trial.model.time(query, range(row, row + 1)) for row in range(count)]
        return {"costs": np.array([attrs.astuple(cost) for cost in costs], dtype=float)}

    costs = np.full((len(trial.chunk), len(_FIELDS)), np.nan)
    if count:
        question = trial.model.id, "costs", query.key
        costs[:count] = trial.chunk.cache.remember(question, calls)["costs"]
    return costs


def _time(trial: Trial) -> dict[str, tuple[int | None, Array]]:
    """The NFE and the costs, by the suffix of their key."""
    levels = {"": _chunks.usual_nfe(trial)}
    # A policy is timed at each NFE, so that speed can be weighed against NFE sensitivity.
    if trial.model.capabilities.actions and len(declared := _chunks.nfe_levels(trial)) > 1:
        levels |= {f"nfe-{nfe}": nfe for nfe in declared}
    return {suffix: (nfe, trial.shared(_measure, nfe)) for suffix, nfe in levels.items()}


def _cost(field: str, trial: Trial) -> Result:
    untimed = f"only the first {TIMED_CONTEXTS} contexts are timed"
    reason = np.where(
        trial.chunk.indices < TIMED_CONTEXTS, "the model used no CUDA memory", untimed
    )
    return {
        suffix: Values(costs[:, _FIELDS.index(field)], reason, notes={"batch_size": 1, "nfe": nfe})
        for suffix, (nfe, costs) in trial.shared(_time).items()
    }


def _lacks_model(setup: Setup) -> str | None:
    return None if setup.placement else "a reference model has no cost of its own"


def _lacks_cuda(setup: Setup) -> str | None:
    if not setup.placement:
        return _lacks_model(setup)
    if not setup.placement.cuda:
        return "the model has no PyTorch CUDA memory to read"
    if setup.placement.shared:
        return "another model's memory would count too (run or serve each on its own)"
    return None


_NEEDS = (Need(_time, probe=True),)
_LATENCY = MetricCard(
    name="latency",
    family="Cost",
    definition="Seconds for one prediction at batch size 1, with the device synchronised, after a "
    "warm-up call. A served model is timed on its server. For a policy, also at each NFE that is "
    "compared.",
    requires=("callable",),
    unit="s",
    range=(0, None),
    direction="lower",
    interval="unbounded",
    aggregation=f"mean over the first {TIMED_CONTEXTS} contexts",
    misleads="It depends on the hardware and on what else runs there, other workers included, and "
    "says little of the throughput of large batches.",
)


def _memory(kind: str, what: str) -> Metric:
    card = attrs.evolve(
        _LATENCY,
        name=f"peak_memory_{kind}",
        definition=f"The most memory that {what} during one prediction at batch size 1, weights "
        "included, summed over the devices in use.",
        unit="GiB",
        misleads="It is neither board memory nor energy. It counts all that PyTorch holds in the "
        "model's process, and nothing that other libraries hold.",
    )
    return Metric(card, partial(_cost, f"peak_{kind}"), _lacks_cuda, _NEEDS)


latency = Metric(_LATENCY, partial(_cost, "seconds"), _lacks_model, _NEEDS)
peak_memory_allocated = _memory("allocated", "PyTorch's CUDA tensors take")
peak_memory_reserved = _memory("reserved", "PyTorch's CUDA allocator holds")
