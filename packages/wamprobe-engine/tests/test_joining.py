"""How the results of a run's chunks become one column per key."""

import attrs
import numpy as np
import pytest

from wamprobe import Registry, UsageError, Values, evaluate
from wamprobe.testing import FINAL_ERROR, DotModel, DotTask


def run(compute, contexts=60):
    metric = attrs.evolve(FINAL_ERROR, compute=compute, example_priority=0)
    return evaluate(DotModel(), DotTask(), contexts, metrics=metric, registry=Registry([]))


def test_values_keep_their_order_and_reasons_are_counted_over_all_chunks():
    def compute(trial):
        index = trial.chunk.indices
        reasons = np.where(index < 10, "early", "late")
        return Values(np.where(index % 3, index, np.nan), reasons, notes={"first": int(index[0])})

    record = run(compute)
    values = record.tables["dot"].values["final_error"]
    assert values[~np.isnan(values)].tolist() == [index for index in range(60) if index % 3]
    entry = record.typed.models["dot"].metrics["final_error"]
    assert (entry.undefined, entry.reason, entry.notes) == (20, "late; early", {"first": 0})


def test_a_key_that_the_first_chunk_lacks_is_refused():
    def compute(trial):
        values = Values(np.ones(len(trial.chunk)))
        return {"": values, "late": values} if trial.chunk.indices[0] else values

    with pytest.raises(UsageError, match="'final_error/late' must be returned for every chunk"):
        run(compute)
