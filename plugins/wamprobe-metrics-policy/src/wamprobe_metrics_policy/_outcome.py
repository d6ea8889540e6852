"""What one action chunk does when it is executed."""

import numpy as np

from wamprobe_core import Metric, Trial
from wamprobe_core.plugin import Result

from . import _chunks
from ._chunks import NEEDS, USUAL

_PREFIXES = "Also after 8, 16 and 32 steps, as far as the chunk reaches."


def _displacement(trial: Trial) -> Result:
    start = _chunks.effector(trial.task, trial.chunk.contexts.state)
    moves = _chunks.effector_path(trial, USUAL(trial)) - start[:, None]
    return _chunks.by_prefix(np.linalg.norm(moves, axis=-1))


def _success(trial: Trial) -> Result:
    success = _chunks.executed(trial, USUAL(trial)).success
    assert success is not None
    return _chunks.by_prefix(success[:, 0])


_DISPLACEMENT = _chunks.distance_card(
    name="effector_displacement",
    version=2,
    definition="Distance from the effector's position in the context to its position after the "
    f"model's action chunk is executed open-loop. {_PREFIXES}",
    requires=("actions", "simulator", "initial_state"),
    unit="position",
    direction="none",
    misleads="It says how far the arm went, not whether it went the right way. It is the scale "
    "against which to read the endpoint distances.",
)
_SUCCESS = _chunks.action_card(
    name="chunk_task_success",
    definition="The task's own success test after the model's action chunk is executed open-loop. "
    f"{_PREFIXES}",
    requires=("actions", "simulator", "success"),
    range=(0, 1),
    direction="higher",
    misleads="Most tasks take many chunks, so a good policy may score 0. It is not the success "
    "rate of whole episodes, and a goal that is reached and left again does not count.",
)
effector_displacement = Metric(_DISPLACEMENT, _displacement, _chunks.lacks_effector, NEEDS)
chunk_task_success = Metric(_SUCCESS, _success, needs=NEEDS)
