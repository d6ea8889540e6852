"""What the metrics mean, on tasks and on folders alike."""

import functools

from wamprobe_core import MetricCard

_card = functools.partial(
    MetricCard,
    family="EWMBench",
    aggregation="mean over branches (in EWMBench's layout, over trials), then over contexts",
    requires=("states",),
)
_score_card = functools.partial(_card, unit="", range=(0, 1), direction="higher")
_STEP_DEPENDENT = "It depends on the frame rate and on the model's stride."

SCENE = _score_card(
    name="scene_consistency",
    definition=(
        "For each predicted frame after the first: the cosine between its DINOv2 patch embeddings "
        "and those of the same patches in the previous frame, and in the first. Each is averaged "
        "over patches and floored at 0, and all are averaged. From EWMBench (arXiv 2505.09694)."
    ),
    requires=("frames",),
    misleads=(
        "It never looks at the truth: a frozen video scores 1, above the true future. Values are "
        "not comparable with EWMBench's published ones, which used a fine-tuned encoder, nor "
        f"across checkpoints or sizes. {_STEP_DEPENDENT}"
    ),
    reference_order=("copy-last = 1", "copy-last > oracle"),
    interval="unbounded",
)

DYNAMICS = _score_card(
    name="dynamic_consistency",
    definition=(
        "EWMBench's DYN: min(1, (0.007 VR / W_v + 0.003 AR / W_a) / 22.519). W_v and W_a are the "
        "Wasserstein distances between predicted and true speeds and changes of speed; VR and AR "
        "are the smaller range of each over the larger. A match scores 1, and a still prediction "
        "of motion or a lost hand 0. At a steady true speed it is min(1, 0.007 / W_v / 22.519). "
        "Positions are shares of the image's width and height, so it applies to image coordinates "
        "only."
    ),
    misleads=(
        "It ignores direction and position: motion the opposite way scores 1. Either term alone "
        "can earn the full score. A frozen model earns full credit where nothing truly moves. "
        f"{_STEP_DEPENDENT}"
    ),
    version=2,
    reference_order=("oracle = 1", "oracle > copy-last", "oracle >= noisy"),
)

MOVING_DYNAMICS = _score_card(
    name="dynamic_consistency_moving",
    definition="dynamic_consistency over the branches in which the truth moves.",
    misleads=(
        "Like dynamic_consistency it ignores direction. It does not see motion that a model "
        "invents where nothing moves."
    ),
    version=2,
    reference_order=("oracle = 1", "copy-last = 0"),
)


def _distance(name: str, samples: str) -> MetricCard:
    return _card(
        name=name,
        definition=f"The Wasserstein-1 distance between the predicted and true {samples}.",
        unit="position",
        range=(0, None),
        direction="lower",
        misleads=f"It ignores direction, position and the order of steps. {_STEP_DEPENDENT}",
        reference_order=("oracle >= noisy", "oracle >= copy-last"),
        interval="unbounded",
    )


VELOCITY = _distance("velocity_wasserstein", "speeds, as distances covered in one step")
ACCELERATION = _distance("acceleration_wasserstein", "signed changes of speed between steps")
FIELDS = {
    DYNAMICS: "score",
    MOVING_DYNAMICS: "score",
    VELOCITY: "velocity_distance",
    ACCELERATION: "acceleration_distance",
}
"""The field of `MotionScores` that each metric of motion averages."""
