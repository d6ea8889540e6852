import itertools

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import wamprobe
from wamprobe import Chunk, RunRecord
from wamprobe.cli import main
from wamprobe.testing import DotModel, DotTask
from wamprobe_closedloop import closed_loop

COMMAND = (
    "closed-loop --task wamprobe.testing:DotTask --model wamprobe.testing:DotModel,gain=0.5 "
    "--contexts 6 --curve 8 --planner cem --steps 5 --prefix 3 --candidates 8 --batch-contexts 3"
)


def invoke(*more):
    return CliRunner().invoke(main, [*COMMAND.split(), *map(str, more)])


def test_the_saved_actions_replay_to_the_saved_return(tmp_path):
    result = invoke("--output", tmp_path)
    assert result.exit_code == 0, result.output
    assert "Planner cem: 5 steps, 8 candidates" in result.stdout
    record = RunRecord.load(tmp_path)
    contract = record.summary["settings"]["contract"]
    assert [contract[key] for key in ("steps", "prefix", "candidates")] == [5, 3, 8]
    task = DotTask()
    start = Chunk.make(task, 0, range(6)).contexts
    for table in record.tables.values():
        actions = np.array([e["actions"] for e in table.details["closed_loop_return"]])
        replayed = task.score(task.rollout(start, actions[:, None]).states, start.goal)
        assert_allclose(replayed[:, 0], table.values["closed_loop_return"], rtol=1e-12)


def test_workers_change_nothing(tmp_path):
    for workers in (1, 2):
        result = invoke("--output", tmp_path / str(workers), "--workers", workers)
        assert result.exit_code == 0, result.output
    assert (tmp_path / "1/results.jsonl").read_text() == (tmp_path / "2/results.jsonl").read_text()


class Fragile(DotModel):
    def __init__(self, calls):
        super().__init__(gain=0.5)
        self.calls, self.count = calls, itertools.count(1)

    def predict(self, batch):
        if next(self.count) > self.calls:
            raise ConnectionError
        return super().predict(batch)


@pytest.mark.parametrize("calls", [3, 6, 8, 11])
def test_a_broken_run_continues_to_the_same_record(tmp_path, calls):
    def run(model, **options):
        return closed_loop(model, DotTask(), 6, curve=8, batch_contexts=3, **options)

    with pytest.raises(wamprobe.ModelError):
        run(Fragile(calls), output=tmp_path)
    resumed, unbroken = Fragile(99), Fragile(99)
    assert run(resumed, output=tmp_path, continue_=True).results == run(unbroken).results
    assert next(resumed.count) < next(unbroken.count)


def test_a_slow_batch_says_where_it_is(tmp_path, monkeypatch):
    assert "step 3 of 5" not in invoke("--output", tmp_path / "quick").stderr
    monkeypatch.setattr("wamprobe._engine.journal.NOTE_EVERY", 0)
    assert "'dot': step 3 of 5" in invoke("--output", tmp_path / "slow").stderr
