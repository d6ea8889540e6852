"""The cards of the findings that only frames can have."""

import functools

from wamprobe_core import FindingCard

from .._cards import SYMPTOMS, WIRING

_broken = functools.partial(FindingCard, limits={"looks_right": "partly"})
_garbled = functools.partial(_broken, hides=(*SYMPTOMS, *WIRING))

FRAMES_FLIPPED = _garbled(
    "frames-flipped",
    "Its frames are flipped, mirrored, rotated or transposed.",
    "Frames go in and come out upright, as rows by columns. Look for a flip in the preprocessing "
    "that the output does not undo; OpenGL renders bottom to top.",
)
FRAMES_MISPLACED = _garbled(
    "frames-misplaced",
    "Its frames are cropped, zoomed, shifted, or have bars or other tiles.",
    "Look for a crop, padding or tiling in the preprocessing that the output does not undo.",
)
CHANNELS_SWAPPED = _garbled(
    "channels-swapped",
    "It gives or expects frames in BGR.",
    "Frames go in and come out as RGB. Look for OpenCV, which reads and writes BGR.",
)
PIXEL_RANGE = _garbled(
    "pixel-range",
    "It gives or expects frames in another range of values.",
    "Frames go in as uint8; scale them as in training. Compare the smallest and largest value "
    "that comes out with its pixel_range, or with --pixel-range for files.",
)
BLANK_FRAMES = _garbled(
    "blank-frames",
    "Some frames are black or of one colour.",
    "Look for NaN or infinity before the conversion to uint8, as float16 often gives, and for "
    "clips that were padded or never finished.",
)
COLOUR_DRIFT = _broken(
    "colour-drift",
    "At some steps, the still scene is tinted or washed out by over 20 levels.",
    "Decode the true frames through the model's autoencoder alone. If they keep their colours, "
    "the drift comes from the rollout, its guidance or its noise schedule.",
)
INVENTS_CONTENT = _broken(
    "invents-content",
    "It paints over 5% or more of the still scene.",
    "Look at the worst clip in the report. Networks do this on scenes, actions or rollout "
    "lengths that they were not trained on.",
)
OBJECT_VANISHES = _broken(
    "object-vanishes",
    "30% or more of what moves is gone from the last frame.",
    "Look at the worst clip in the report. A model that is unsure where a thing goes fades it "
    "out, and actions that are far too large push it out of the picture.",
    hides=("weak-effect", "frozen-group", "ignores-actions"),
)
