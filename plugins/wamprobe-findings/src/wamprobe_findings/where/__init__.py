"""Where a model's error lies. It is description, so it needs no correction to confirm it."""

from wamprobe_core import Factory, FindingCard

INACCURATE = FindingCard(
    "inaccurate",
    "Its accuracy falls short. It says from which step, in which group, column or camera, and on "
    "which kind of branch. A part is named if its error is surely twice that of the rest.",
    "Look at the worst contexts in the report, and at the training data there.",
    kind="where",
)
FAILS_IN_REGION = FindingCard(
    "fails-in-region",
    "Its error is at least twice as high in one episode, or where one column of the start is "
    "beyond a value. Shuffled errors give as clear a split at most once in a hundred times. "
    "Where accuracy is unsure, it also names a step, column or kind of branch that stands out.",
    "See whether the training data holds such starts, and what happens there, such as contact.",
    kind="where",
)


def factories() -> list[Factory]:
    return [Factory("where", f"{__name__}._diagnosis:DIAGNOSIS", "where the error lies")]
