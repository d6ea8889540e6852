"""The `policy` pack: what a model costs, and how steady its actions are."""

from wamprobe_core import Factory, hookimpl

from ._chunks import legal_actions
from ._clipping import clipped_actions, clipped_share

__all__ = ["clipped_actions", "clipped_share", "legal_actions"]

_METRICS = {
    "cost": {
        "latency": "Seconds per prediction.",
        "peak_memory_allocated": "Peak CUDA memory in use.",
        "peak_memory_reserved": "Peak CUDA memory held by the allocator.",
    },
    "sensitivity": {
        "seed_action_rms": "How much the seed changes the actions.",
        "seed_gripper_flips": "How often the seed flips the gripper.",
        "seed_endpoint_distance": "How far the seed moves the effector's endpoint.",
        "nfe_action_rms": "How much the sampler's step count changes the actions.",
        "nfe_gripper_flips": "How often the sampler's step count flips the gripper.",
        "nfe_endpoint_distance": "How far the sampler's step count moves the effector's endpoint.",
    },
    "clipping": {"clipped_actions": "How often the actions pass the task's limits."},
    "outcome": {
        "effector_displacement": "How far one action chunk moves the effector.",
        "chunk_task_success": "Whether one action chunk solves the task.",
    },
}


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    return [
        Factory(name, f"{__name__}._{module}:{name}", summary, packs=("policy",))
        for module, metrics in _METRICS.items()
        for name, summary in metrics.items()
    ]
