"""What each closed-loop metric means."""

from wamprobe_core import MetricCard

_NEEDS = ("returns", "simulator")
_CONTROLS = tuple(
    f"{good} > {bad}"
    for good in ("oracle", "noisy")
    for bad in ("copy-last", "wrong-direction", "action-agnostic")
)

RETURN = MetricCard(
    name="closed_loop_return",
    family="Control",
    question="controls",
    definition="The return of an episode that the model controlled: the task's scorer on its "
    "states, or else the sum of its rewards.",
    requires=_NEEDS,
    unit="return",
    range=(None, None),
    direction="higher",
    misleads="It depends on the candidates, the scorer and the budget.",
    reference_order=_CONTROLS,
    interval="unbounded",
    headline=True,
)
LENGTH = MetricCard(
    name="episode_length",
    family="Control",
    definition="The steps that an episode lasted, until the environment ended it or the cap did.",
    requires=_NEEDS,
    unit="steps",
    range=(1, None),
    interval="unbounded",
    direction="none",
    misleads="An episode may end in a failure or in a success, so read it with the return.",
    reference_order=(),
)
GAP = MetricCard(
    name="closed_loop_oracle_gap",
    family="Control",
    question="controls",
    definition="The return of the same planner on simulator futures, minus the model's return.",
    requires=_NEEDS,
    unit="return",
    range=(None, None),
    direction="lower",
    misleads="That planner is greedy, not optimal, so the gap can be negative.",
    reference_order=("oracle = 0", *_CONTROLS),
    interval="unbounded",
)
SUCCESS = MetricCard(
    name="closed_loop_success",
    family="Control",
    question="controls",
    definition="The share of contexts whose gap is at most the task's fixed tolerance.",
    requires=_NEEDS,
    unit="",
    range=(0, 1),
    direction="higher",
    misleads="It is no general notion of success, as it only compares with the simulator's "
    "planner. It is null where that planner does no better than random.",
    reference_order=("oracle = 1", *_CONTROLS),
)
TASK_SUCCESS = MetricCard(
    name="task_success",
    family="Control",
    question="controls",
    definition="The share of episodes that pass the task's own success test at their last step. "
    "Where the contract ends an episode at its first success, any step counts.",
    requires=(*_NEEDS, "success"),
    unit="",
    range=(0, 1),
    direction="higher",
    misleads="Contexts that are solved at the start inflate it, so the tasks generate none. On a "
    "hard task it is near 0 for every model.",
    reference_order=tuple(claim.replace(">", ">=") for claim in _CONTROLS),
    headline=True,
)
REGRET = MetricCard(
    name="exploitation_regret",
    family="Control",
    question="controls",
    definition="The best true return among many candidates at the start, minus that of the one "
    "that the model scores highest. The value is at the most candidates, and the curve starts "
    "at 4.",
    requires=_NEEDS,
    unit="return",
    range=(0, None),
    direction="lower",
    misleads="It grows for a blind model too, as the best candidate gets better. It uses the "
    "task's candidates, and an optimiser such as cem can find worse errors.",
    reference_order=("oracle = 0", *_CONTROLS),
)
OVERESTIMATE = MetricCard(
    name="exploitation_overestimate",
    family="Control",
    question="controls",
    definition="The predicted return of the candidate that the model scores highest, minus its "
    "true return. The value is at the most candidates, and the curve starts at 4.",
    requires=_NEEDS,
    unit="return",
    range=(None, None),
    direction="none",
    misleads="A pessimistic model is below 0 however badly it chooses, so read how the curve "
    "rises, and read it with exploitation_regret.",
    reference_order=("oracle = 0",),
    interval="unbounded",
)

CARDS = (RETURN, LENGTH, GAP, SUCCESS, TASK_SUCCESS, REGRET, OVERESTIMATE)
