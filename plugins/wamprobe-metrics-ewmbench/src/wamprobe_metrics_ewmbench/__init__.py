"""EWMBench's scene and dynamic consistency, as WAMProbe metrics and as plain functions."""

from wamprobe_core import Factory, hookimpl

from ._dynamics import MotionScores, compare_motion
from ._hands import compare_hands
from ._scene import scene_consistency

__all__ = ["MotionScores", "compare_hands", "compare_motion", "scene_consistency"]


@hookimpl
def wamprobe_metrics() -> list[Factory]:
    module = f"{__name__}._metrics"
    # A pack named after the score, so that asking for it brings its raw distances along.
    packs = ("ewmbench", "dynamic_consistency")
    scores = {
        "dynamic_consistency": "EWMBench's score for the distribution of speeds and their changes",
        "dynamic_consistency_moving": "The same over the branches that truly move",
    }
    distances = {
        "velocity_wasserstein": "Its raw distance between speeds",
        "acceleration_wasserstein": "Its raw distance between changes of speed",
    }
    return [
        Factory(
            "scene_consistency",
            f"{module}:scene_consistency",
            "How little DINOv2's patch embeddings change over a video (downloads the encoder)",
            packs=("ewmbench",),
            default=False,
        ),
        *(
            Factory(name, f"{module}:{name.upper()}", text, packs, default=name in distances)
            for name, text in (scores | distances).items()
        ),
    ]


@hookimpl
def wamprobe_commands() -> list[Factory]:
    summary = "Score videos and hand tracks in EWMBench's folder layout."
    return [Factory("score-ewmbench", f"{__name__}._command:score_ewmbench", summary)]
