"""The findings that rest on frames. Each camera is judged on its own."""

from wamprobe_core import Factory

_DIAGNOSES = {
    "frame-layout": ("stills:DIAGNOSIS", "pixel", "a wrong camera, flip, crop, colour or range"),
    "frame-timing": ("timing:DIAGNOSIS", "pixel", "late or early frames, and teacher forcing"),
    "frame-contexts": ("order:CONTEXTS", "pixel", "clips of other contexts"),
    "frame-branches": ("order:BRANCHES", "pixel", "clips of other branches"),
    "blank-frames": ("blank:DIAGNOSIS", "pixel", "black or constant frames"),
    "frame-leak": ("leak:DIAGNOSIS", "pixel", "true frames handed in as predictions"),
    "true-frames": ("broken_truth:DIAGNOSIS", "pixel", "cuts and repeats in recorded frames"),
    "looks-right-moves-wrong": ("looks_right:DIAGNOSIS", "motion", "good pixels, wrong motion"),
}


def factories() -> list[Factory]:
    return [
        Factory(name, f"{__name__}.{place}", summary, (pack,))
        for name, (place, pack, summary) in _DIAGNOSES.items()
    ]
