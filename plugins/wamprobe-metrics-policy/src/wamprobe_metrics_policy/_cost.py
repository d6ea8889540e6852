"""Time and CUDA memory of one prediction."""

import functools

import attrs
import numpy as np

from wamprobe_core import Array, Metric, MetricCard, ModelCapabilities, Setup, Trial, Values
from wamprobe_core.plugin import Cost, Need, Result, release_gpu_memory

from . import _chunks

TIMED_CONTEXTS = 8
"""The number of contexts that are timed. It is fixed, so timing does not grow with the run."""

_FIELDS = list(attrs.fields_dict(Cost))
_AGGREGATION = f"mean over the first {TIMED_CONTEXTS} contexts"


def _levels(model: ModelCapabilities, nfe: int | None) -> dict[str, int | None]:
    """The NFE to time, by the suffix of its key."""
    levels = {"": (nfe or max(model.nfe)) if model.nfe else None}
    # A policy is timed at each NFE, so that speed can be weighed against NFE sensitivity.
    if model.actions and len(declared := _chunks.nfe_levels(model)) > 1:
        levels.update({f"nfe-{nfe}": nfe for nfe in declared})
    return levels


def _measure(trial: Trial, nfe: int | None) -> Array:
    """[C,3]: the fields of `Cost`, NaN where absent and beyond the first contexts."""
    query = _chunks.single_branch(trial, _chunks.Sampling(0, nfe))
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


def _time(trial: Trial) -> dict[int | None, Array]:
    """The costs by NFE. One sample of a stochastic model is enough."""
    levels = {} if trial.sample else _levels(trial.model.capabilities, trial.query.nfe)
    return {nfe: _measure(trial, nfe) for nfe in dict.fromkeys(levels.values())}


_TIMING = Need(_time, probe=True)


def _values(trial: Trial, field: str, nfe: int | None) -> Values:
    timed = trial.chunk.indices < TIMED_CONTEXTS
    values = _TIMING(trial)[nfe][:, _FIELDS.index(field)]
    reason = np.where(
        timed,
        "the model used no CUDA memory",
        f"only the first {TIMED_CONTEXTS} contexts are timed",
    )
    return Values(values, reason, notes={"batch_size": 1, "nfe": nfe})


def _cost(field: str, trial: Trial) -> Result:
    if trial.sample:
        return {}
    levels = _levels(trial.model.capabilities, trial.query.nfe)
    return {suffix: _values(trial, field, nfe) for suffix, nfe in levels.items()}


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


def _memory(kind: str, what: str) -> Metric:
    card = MetricCard(
        name=f"peak_memory_{kind}",
        family="Cost",
        definition=f"The most memory that {what} during one prediction at batch size 1, weights "
        "included, summed over the devices in use.",
        requires=("callable",),
        unit="GiB",
        range=(0, None),
        direction="lower",
        interval="unbounded",
        aggregation=_AGGREGATION,
        misleads="It is neither board memory nor energy. It counts all that PyTorch holds in the "
        "model's process, and nothing that other libraries hold.",
        reference_order=(),
    )
    return Metric(
        card, functools.partial(_cost, f"peak_{kind}"), skip=_lacks_cuda, needs=(_TIMING,)
    )


latency = Metric(
    MetricCard(
        name="latency",
        family="Cost",
        definition="Seconds for one prediction at batch size 1, with the device synchronised, "
        "after a warm-up call. A served model is timed on its server. For a policy, also at each "
        "NFE that is compared.",
        requires=("callable",),
        unit="s",
        range=(0, None),
        direction="lower",
        interval="unbounded",
        aggregation=_AGGREGATION,
        misleads="It depends on the hardware and on what else runs there, other workers included, "
        "and says little of the throughput of large batches.",
        reference_order=(),
    ),
    functools.partial(_cost, "seconds"),
    skip=_lacks_model,
    needs=(_TIMING,),
)
peak_memory_allocated = _memory("allocated", "PyTorch's CUDA tensors take")
peak_memory_reserved = _memory("reserved", "PyTorch's CUDA allocator holds")
