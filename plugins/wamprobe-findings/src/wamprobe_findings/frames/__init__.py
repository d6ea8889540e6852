"""The findings that rest on frames. Each camera is judged on its own."""

from wamprobe_core import Factory

_DIAGNOSES = {
    "blank-frames": ("blank:DIAGNOSIS", "black or constant frames"),
    "frame-layout": ("placement:DIAGNOSIS", "a wrong camera, flip, crop, colour order or range"),
    "frame-inputs": ("inputs:DIAGNOSIS", "input in another colour order or range"),
    "frame-looks": ("looks:DIAGNOSIS", "invented content, drifting colours and vanished things"),
    "frame-timing": ("timing:DIAGNOSIS", "late or early frames, and teacher forcing"),
    "frame-contexts": ("order:OF_CONTEXTS", "clips of other contexts"),
    "frame-branches": ("order:OF_BRANCHES", "clips of other branches"),
    "frame-leak": ("leak:DIAGNOSIS", "true frames handed in as predictions"),
    "true-frames": ("broken_truth:DIAGNOSIS", "cuts and repeats in recorded frames"),
}
_METRICS = {
    "frame-inputs": ("moving_error",),
    "frame-looks": ("background_change", "missing_content"),
}
"""The diagnoses that do not run for PSNR and SSIM alone, with the metrics that they explain."""


def factories() -> list[Factory]:
    return [
        Factory(name, f"{__name__}.{place}", summary, _METRICS.get(name, ("pixel",)))
        for name, (place, summary) in _DIAGNOSES.items()
    ]
