"""What each metric of `closed-loop` and of `judge-policies` means."""

from functools import partial

from wamprobe_core import MetricCard

_BETTER = tuple(
    f"{good} > {bad}"
    for good in ("oracle", "noisy")
    for bad in ("copy-last", "wrong-direction", "action-agnostic")
)
_NEEDS = ("returns", "simulator")
_control = partial(MetricCard, family="Control", question="controls", requires=_NEEDS)
_control_return = partial(_control, unit="return", range=(None, None), interval="unbounded")
_control_share = partial(_control, range=(0, 1), direction="higher")

RETURN = _control_return(
    name="closed_loop_return",
    definition="The return of an episode that the model controlled: the task's scorer on its "
    "states, or else the sum of its rewards.",
    direction="higher",
    misleads="It depends on the candidates, the scorer and the budget.",
    reference_order=_BETTER,
    headline=True,
)
LENGTH = _control(
    name="episode_length",
    question=None,
    definition="The steps that an episode lasted, until the environment ended it or the cap did.",
    unit="steps",
    range=(1, None),
    interval="unbounded",
    direction="none",
    misleads="An episode may end in a failure or in a success, so read it with the return.",
)
GAP = _control_return(
    name="closed_loop_oracle_gap",
    definition="The return of the same planner on simulator futures, minus the model's return.",
    direction="lower",
    misleads="That planner is greedy, not optimal, so the gap can be negative.",
    reference_order=("oracle = 0", *_BETTER),
)
SUCCESS = _control_share(
    name="closed_loop_success",
    definition="The share of contexts whose gap is at most the task's fixed tolerance.",
    misleads="It is no general notion of success, as it only compares with the simulator's "
    "planner. It is null where that planner does no better than random.",
    reference_order=("oracle = 1", *_BETTER),
)
TASK_SUCCESS = _control_share(
    name="task_success",
    definition="The share of episodes that pass the task's own success test at their last step. "
    "Where the contract ends an episode at its first success, any step counts.",
    requires=(*_NEEDS, "success"),
    misleads="Contexts that are solved at the start inflate it, so the tasks generate none. On a "
    "hard task it is near 0 for every model.",
    reference_order=tuple(claim.replace(">", ">=") for claim in _BETTER),
    headline=True,
)
REGRET = _control(
    name="exploitation_regret",
    definition="The best true return among many candidates at the start, minus that of the one "
    "that the model scores highest. The value is at the most candidates, and the curve starts "
    "at 4.",
    unit="return",
    range=(0, None),
    direction="lower",
    misleads="It grows for a blind model too, as the best candidate gets better. It uses the "
    "task's candidates, and an optimiser such as cem can find worse errors.",
    reference_order=("oracle = 0", *_BETTER),
)
OVERESTIMATE = _control_return(
    name="exploitation_overestimate",
    definition="The predicted return of the candidate that the model scores highest, minus its "
    "true return. The value is at the most candidates, and the curve starts at 4.",
    direction="none",
    misleads="A pessimistic model is below 0 however badly it chooses, so read how the curve "
    "rises, and read it with exploitation_regret.",
    reference_order=("oracle = 0",),
)

_judging = partial(MetricCard, family="Policies inside the model", requires=("simulator",))
_outcome = partial(_judging, range=(0, 1), direction="none")
_return = partial(_outcome, unit="return", range=(None, None), interval="unbounded")
_agreement = partial(_judging, question="chooses_well", aggregation="computed across policies")
_correlation = partial(
    _agreement, range=(-1, 1), direction="higher", reference_order=("oracle = 1",)
)
_THESE_POLICIES = "The interval resamples contexts, so it does not cover the choice of policies."

TRUE = _outcome(
    name="true_success",
    definition="The share of episodes in which a policy succeeds in the simulator, at any step.",
    misleads="It describes the policies and not the model. Contexts that a reader doubts are "
    "left out, as they are of imagined_success.",
)
IMAGINED = _outcome(
    name="imagined_success",
    definition="The share of episodes in which a policy succeeds inside the model, at any step. "
    "The task's own test judges the predicted states, or those that are read from its frames.",
    misleads="Higher is not better. It should equal true_success.",
    against=TRUE.name,
)
OPTIMISM = _outcome(
    name="optimism",
    definition="The imagined minus the true success rate, over all policies and paired by context.",
    range=(-1, 1),
    misleads="False successes and false failures cancel, so read it with false_success.",
    reference_order=("oracle = 0",),
)
FALSE_SUCCESS = _outcome(
    name="false_success",
    definition="The share of the episodes that truly fail which the model shows as successes.",
    direction="lower",
    misleads="A model in which nothing ever succeeds scores 0.",
    reference_order=("oracle = 0",),
    aggregation="ratio of sums over contexts",
)
PEARSON = _correlation(
    name="policy_pearson",
    definition="Pearson's correlation between the policies' imagined and true success rates, or "
    "mean returns. It is null if either is the same for all policies.",
    misleads="It is blind to a model that overstates every policy, and one useless policy among "
    f"good ones makes it high. {_THESE_POLICIES}",
    headline=True,
)
SPEARMAN = _correlation(
    name="policy_spearman",
    definition="Spearman's correlation between the policies' imagined and true success rates, "
    "or mean returns, with mean ranks for ties. It is null if either is the same for all policies.",
    misleads=f"Policies of nearly equal skill change places by chance. {_THESE_POLICIES}",
)
MMRV = _agreement(
    name="policy_mmrv",
    definition="The mean maximum rank violation. For each policy, it takes the largest difference "
    "in true success, or return, to a policy that the model orders differently against it, or 0.",
    range=(0, 1),
    direction="lower",
    misleads=f"It is small for any model if the policies are of like skill. {_THESE_POLICIES}",
    reference_order=("oracle = 0",),
)
TRUE_RETURN = _return(
    name="true_return",
    definition="A policy's return in the simulator, on a task without a success test.",
    misleads="It describes the policies and not the model.",
)
IMAGINED_RETURN = _return(
    name="imagined_return",
    definition="A policy's return inside the model: the task's scorer on the predicted states, or "
    "else the sum of the predicted rewards, up to the predicted end of the episode.",
    misleads="It should equal true_return. A model that does not predict `terminated` plays every "
    "episode up to the cap.",
    against=TRUE_RETURN.name,
)
RETURN_OPTIMISM = _return(
    name="return_optimism",
    definition="The imagined minus the true return, over all policies and paired by context.",
    misleads="Errors of opposite signs cancel, so read it with each policy's returns.",
    reference_order=("oracle = 0",),
)

OF_SUCCESS = OPTIMISM, IMAGINED, TRUE
OF_RETURN = RETURN_OPTIMISM, IMAGINED_RETURN, TRUE_RETURN
"""These stand in for `OF_SUCCESS` on a task without a success test."""
CARDS = (
    *(RETURN, LENGTH, GAP, SUCCESS, TASK_SUCCESS, REGRET, OVERESTIMATE),
    *(PEARSON, SPEARMAN, MMRV, OPTIMISM, FALSE_SUCCESS, IMAGINED, TRUE, *OF_RETURN),
)
