"""What each metric of `judge-policies` means."""

from functools import partial

from wamprobe_core import MetricCard

_card = partial(MetricCard, family="Policies inside the model", requires=("simulator",), unit="")
_THESE_POLICIES = "The interval resamples contexts, so it does not cover the choice of policies."
_ACROSS = "computed across policies"

TRUE = _card(
    name="true_success",
    definition="The share of episodes in which a policy succeeds in the simulator, at any step.",
    range=(0, 1),
    direction="none",
    misleads="It describes the policies and not the model. Contexts that a reader doubts are "
    "left out, as they are of imagined_success.",
    reference_order=(),
)
IMAGINED = _card(
    name="imagined_success",
    definition="The share of episodes in which a policy succeeds inside the model, at any step. "
    "The task's own test judges the predicted states, or those that are read from its frames.",
    range=(0, 1),
    direction="none",
    misleads="Higher is not better. It should equal true_success.",
    reference_order=(),
    against=TRUE.name,
)
OPTIMISM = _card(
    name="optimism",
    definition="The imagined minus the true success rate, over all policies and paired by context.",
    range=(-1, 1),
    direction="none",
    misleads="False successes and false failures cancel, so read it with false_success.",
    reference_order=("oracle = 0",),
)
FALSE_SUCCESS = _card(
    name="false_success",
    definition="The share of the episodes that truly fail which the model shows as successes.",
    range=(0, 1),
    direction="lower",
    misleads="A model in which nothing ever succeeds scores 0.",
    reference_order=("oracle = 0",),
    aggregation="ratio of sums over contexts",
)
PEARSON = _card(
    name="policy_pearson",
    question="chooses_well",
    definition="Pearson's correlation between the policies' imagined and true success rates, or "
    "mean returns. It is null if either is the same for all policies.",
    range=(-1, 1),
    direction="higher",
    misleads="It is blind to a model that overstates every policy, and one useless policy among "
    f"good ones makes it high. {_THESE_POLICIES}",
    reference_order=("oracle = 1",),
    aggregation=_ACROSS,
    headline=True,
)
SPEARMAN = _card(
    name="policy_spearman",
    question="chooses_well",
    definition="Spearman's correlation between the policies' imagined and true success rates, "
    "or mean returns, with mean ranks for ties. It is null if either is the same for all policies.",
    range=(-1, 1),
    direction="higher",
    misleads=f"Policies of nearly equal skill change places by chance. {_THESE_POLICIES}",
    reference_order=("oracle = 1",),
    aggregation=_ACROSS,
)
MMRV = _card(
    name="policy_mmrv",
    question="chooses_well",
    definition="The mean maximum rank violation. For each policy, it takes the largest difference "
    "in true success, or return, to a policy that the model orders differently against it, or 0.",
    range=(0, 1),
    direction="lower",
    misleads=f"It is small for any model if the policies are of like skill. {_THESE_POLICIES}",
    reference_order=("oracle = 0",),
    aggregation=_ACROSS,
)
_return_card = partial(_card, unit="return", range=(None, None), interval="unbounded")
TRUE_RETURN = _return_card(
    name="true_return",
    definition="A policy's return in the simulator, on a task without a success test.",
    direction="none",
    misleads="It describes the policies and not the model.",
    reference_order=(),
)
IMAGINED_RETURN = _return_card(
    name="imagined_return",
    definition="A policy's return inside the model: the task's scorer on the predicted states, or "
    "else the sum of the predicted rewards, up to the predicted end of the episode.",
    direction="none",
    misleads="It should equal true_return. A model that does not predict `terminated` plays every "
    "episode up to the cap.",
    reference_order=(),
    against=TRUE_RETURN.name,
)
RETURN_OPTIMISM = _return_card(
    name="return_optimism",
    definition="The imagined minus the true return, over all policies and paired by context.",
    direction="none",
    misleads="Errors of opposite signs cancel, so read it with each policy's returns.",
    reference_order=("oracle = 0",),
)

CARDS = (
    *(PEARSON, SPEARMAN, MMRV, OPTIMISM, FALSE_SUCCESS, IMAGINED, TRUE),
    *(RETURN_OPTIMISM, IMAGINED_RETURN, TRUE_RETURN),
)


def of_outcome(by_success: bool) -> tuple[MetricCard, MetricCard, MetricCard]:
    """The cards of the optimism, the imagined outcome and the true one."""
    return (
        (OPTIMISM, IMAGINED, TRUE)
        if by_success
        else (RETURN_OPTIMISM, IMAGINED_RETURN, TRUE_RETURN)
    )
