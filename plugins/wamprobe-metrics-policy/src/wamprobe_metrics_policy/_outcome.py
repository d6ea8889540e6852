"""What one action chunk does when it is executed."""

from wamprobe_core import Metric, MetricCard, Trial
from wamprobe_core.plugin import Result

from . import _chunks

_PREFIXES = "Also after 8, 16 and 32 steps, as far as the chunk reaches."


def _displacement(trial: Trial) -> Result:
    start = _chunks.effector_points(trial.task, trial.chunk.contexts.state)
    path = _chunks.effector_path(trial, _chunks.usual_sampling(trial))
    return _chunks.by_prefix(_chunks.distance(path, start[:, None]))


def _success(trial: Trial) -> Result:
    success = _chunks.executed(trial, _chunks.usual_sampling(trial)).success
    assert success is not None
    return _chunks.by_prefix(success[:, 0])


effector_displacement = Metric(
    MetricCard(
        name="effector_displacement",
        version=2,
        family="Actions",
        definition="Distance from the effector's position in the context to its position after "
        f"the model's action chunk is executed open-loop. {_PREFIXES}",
        requires=("actions", "simulator", "initial_state"),
        unit="position",
        range=(0, None),
        direction="none",
        interval="unbounded",
        misleads="It says how far the arm went, not whether it went the right way. It is the "
        "scale against which to read the endpoint distances.",
        reference_order=(),
    ),
    _displacement,
    skip=_chunks.lacks_effector,
    needs=_chunks.NEEDS,
)

chunk_task_success = Metric(
    MetricCard(
        name="chunk_task_success",
        family="Actions",
        definition="The task's own success test after the model's action chunk is executed "
        f"open-loop. {_PREFIXES}",
        requires=("actions", "simulator", "success"),
        unit="",
        range=(0, 1),
        direction="higher",
        misleads="Most tasks take many chunks, so a good policy may score 0. It is not the "
        "success rate of whole episodes, and a goal that is reached and left again does not count.",
        reference_order=(),
    ),
    _success,
    needs=_chunks.NEEDS,
)
