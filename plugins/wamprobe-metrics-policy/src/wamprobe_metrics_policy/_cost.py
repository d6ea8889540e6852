"""Time and CUDA memory of one prediction."""

import functools
import sys

import attrs
import numpy as np

from wamprobe import Array, Cost, Metric, MetricCard, Result, Setup, Trial, Values

from . import _chunks

TIMED_CONTEXTS = 8
"""A fixed few, so that timing adds a constant to a run and not a share of it."""

_FIELDS = list(attrs.fields_dict(Cost))
_AGGREGATION = f"mean over the first {TIMED_CONTEXTS} contexts"


def _measure(trial: Trial, nfe: int | None, count: int) -> Array:
    """[count,3]: the fields of `Cost` for the chunk's first contexts, NaN where absent."""
    query = _chunks.single_branch(trial, _chunks.Sampling(0, nfe))

    def calls() -> dict[str, Array]:
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()  # Or what larger batches reserved would count.
        trial.model.cost(query, range(1))  # The warm-up.
        costs = [trial.model.cost(query, range(row, row + 1)) for row in range(count)]
        return {"costs": np.array([attrs.astuple(cost) for cost in costs], dtype=float)}

    return trial.shared(("policy costs", nfe), lambda: trial.model.remember(calls)["costs"])


def _values(trial: Trial, field: str, nfe: int | None) -> Values:
    timed = trial.chunk.indices < TIMED_CONTEXTS
    values = np.full(len(timed), np.nan)
    if timed.any():
        values[timed] = _measure(trial, nfe, int(timed.sum()))[:, _FIELDS.index(field)]
    reason = np.where(
        timed,
        "the model used no CUDA memory",
        f"only the first {TIMED_CONTEXTS} contexts are timed",
    )
    return Values(values, reason, notes={"batch_size": 1, "nfe": nfe})


def _cost(field: str, trial: Trial) -> Result:
    if trial.sample:
        return {}
    model = trial.model.capabilities
    result = {"": _values(trial, field, _chunks.usual_sampling(trial).nfe)}
    # A policy's speed at each NFE is what its NFE sensitivity is traded against.
    if model.actions and len(levels := _chunks.nfe_levels(model)) > 1:
        result.update({f"nfe-{nfe}": _values(trial, field, nfe) for nfe in levels})
    return result


def _lacks_model(setup: Setup) -> str | None:
    return "a reference model has no cost of its own" if setup.direct else None


def _lacks_cuda(setup: Setup) -> str | None:
    if setup.direct:
        return _lacks_model(setup)
    if not setup.cuda:
        return "the model has no PyTorch CUDA memory to read"
    if setup.shares_gpu:
        return "another model's memory would count too (run or serve each on its own)"
    return None


def _memory(kind: str, what: str) -> Metric:
    card = MetricCard(
        name=f"peak_memory_{kind}",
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
    return Metric(card, functools.partial(_cost, f"peak_{kind}"), skip=_lacks_cuda, probe=True)


latency = Metric(
    MetricCard(
        name="latency",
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
    probe=True,
)
peak_memory_allocated = _memory("allocated", "PyTorch's CUDA tensors take")
peak_memory_reserved = _memory("reserved", "PyTorch's CUDA allocator holds")
