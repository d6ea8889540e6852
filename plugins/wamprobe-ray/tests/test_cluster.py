"""A real cluster of two nodes on loopback."""

import tempfile
from pathlib import Path

import pytest

from wamprobe import ModelError, UsageError
from wamprobe.plugin import Evaluation, RunOptions, run_evaluation
from wamprobe.testing import FINAL_ERROR, DotTask

MODEL = '''
import os, signal, time
from pathlib import Path
from wamprobe.testing import DotModel

class Mortal(DotModel):
    """Kills its process once, at context 60, if the file `doom` exists."""

    def __init__(self, folder: str, fail: bool = False):
        super().__init__(0.7)
        self.folder, self.fail = Path(folder), fail

    def predict(self, batch):
        node = os.environ.get("RAY_RAYLET_PID", os.getppid())
        (self.folder / f"node-{node}").touch()
        time.sleep(0.05)
        if any(context.endswith("60") for context in batch.context_ids):
            if self.fail:
                raise RuntimeError("bad weights")
            if (self.folder / "doom").exists():
                (self.folder / "doom").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().predict(batch)

    def close(self):
        (self.folder / f"closed-{os.getpid()}").touch()
'''


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        # Without this file, Ray's head asks cloud metadata addresses which provider it runs on.
        Path(home, "ray_bootstrap_config.yaml").write_text("min_workers: 0\n")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
        nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
        try:
            nodes.add_node(**node)
            yield nodes
        finally:
            nodes.shutdown()


def on_ray(cluster, options=""):
    return f"ray,address={cluster.address}{options}"


def run(folder, executor, options=""):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(MODEL)
    model = f"{folder}/model.py:Mortal,folder={folder}{options}"
    evaluation = Evaluation(task=DotTask(), models=model, contexts=400, metrics=FINAL_ERROR)
    run_evaluation(evaluation, RunOptions(output=folder / "run", executor=executor))
    return (folder / "run" / "results.jsonl").read_bytes()


def test_a_killed_worker_changes_no_result(cluster, tmp_path):
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "doom").touch()
    results = run(tmp_path / "ray", on_ray(cluster))
    assert not (tmp_path / "ray" / "doom").exists()
    assert len(list(tmp_path.glob("ray/node-*"))) == 2
    assert list(tmp_path.glob("ray/closed-*"))
    assert results == run(tmp_path / "one", "local") == run(tmp_path / "two", "local,workers=2")
    assert results.count(b"\n") == 400


def test_a_models_error_arrives_with_its_traceback(cluster, tmp_path):
    with pytest.raises(ModelError, match="bad weights") as caught:
        run(tmp_path, on_ray(cluster, ",workers=1"), ",fail=true")
    assert "model.py" in caught.value.traceback_text


def test_gpus_that_the_cluster_lacks_are_refused(cluster, tmp_path):
    with pytest.raises(UsageError, match="no room"):
        run(tmp_path, on_ray(cluster, ",gpus=64"))
