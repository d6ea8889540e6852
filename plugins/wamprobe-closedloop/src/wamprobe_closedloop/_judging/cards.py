"""What each metric of `judge-policies` means."""

from functools import partial

from wamprobe_core import MetricCard

_card = partial(
    MetricCard, family="Policies inside the model", requires=("success", "simulator"), unit=""
)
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
    definition="Pearson's correlation between the policies' imagined and true success rates. It "
    "is null if either is the same for all policies.",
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
    "with mean ranks for ties. It is null if either is the same for all policies.",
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
    "in true success to a policy that the model orders differently against it, or 0.",
    range=(0, 1),
    direction="lower",
    misleads=f"It is small for any model if the policies are of like skill. {_THESE_POLICIES}",
    reference_order=("oracle = 0",),
    aggregation=_ACROSS,
)

CARDS = (PEARSON, SPEARMAN, MMRV, OPTIMISM, FALSE_SUCCESS, IMAGINED, TRUE)
