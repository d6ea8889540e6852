"""EWMBench's scene and dynamic consistency, as WAMProbe metrics and as plain functions."""

from wamprobe_metrics_ewmbench.dynamics import Motion, compare_motion
from wamprobe_metrics_ewmbench.hands import compare_hands
from wamprobe_metrics_ewmbench.scene import scene_consistency

__all__ = ["Motion", "compare_hands", "compare_motion", "scene_consistency"]
