"""Would the model pick the right action? Its scores against the true returns, [C,K] each."""

from collections.abc import Callable
from functools import cached_property, partial

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, Trial, Values
from wamprobe_core.plugin import PREDICTION, Need, Scoring, hold_last, tie_levels

from ._dependence import blind_score
from ._effects import differences, divide, dot, length, masked_mean
from ._spaces import lacks_true_latents
from ._steps import last_steps


class Ranking:
    """The order of each context's branches by `values[C,K]`. Close neighbours tie."""

    def __init__(self, values: Array) -> None:
        contexts, branches = values.shape
        cells = tie_levels(values) + branches * np.arange(contexts)[:, None]
        sizes = np.bincount(cells.ravel(), minlength=values.size).reshape(values.shape)
        self.values = values
        self.above = branches - sizes.cumsum(axis=1).take(cells)
        """[C,K]: how many branches beat this one."""
        self.tied = sizes.take(cells)
        """[C,K]: how many share its rank, itself included."""
        self.varies = sizes[:, 0] < branches
        self.ranks = self.above + (self.tied - branches) / 2
        """[C,K]: average ranks, less their mean."""

    @cached_property
    def signs(self) -> Array:
        """[C,P]: 1 if a pair's first branch ranks lower, -1 if its second does, and 0 for a tie."""
        return np.asarray(
            np.sign(differences(self.above.astype(np.int16)[..., None]))[..., 0], float
        )


Measure = Callable[[Ranking, Ranking], Values]
"""From the true and the predicted ranking to a metric's values."""


def _lacks_end(trial: Trial) -> bool:
    """Whether some branch ends early, and the model predicts neither the end nor scores."""
    model = trial.setup.capabilities
    return not (model.terminated or model.scores or trial.scored.all())


def _rank_returns(chunk: Chunk) -> Ranking:
    assert chunk.truth.returns is not None
    return Ranking(chunk.truth.returns)


def _rank_cut_returns(trial: Trial) -> Ranking:
    """By the true returns until the first branch ends, for a model that `_lacks_end`."""
    truth, stride = trial.chunk.truth, trial.setup.capabilities.stride
    assert truth.returns is not None
    if "scorer" in trial.task.provides:
        score, goal = trial.chunk.task.using(Scoring).score, trial.query.goal
        cut = _until_first_end(trial, lambda n: score(truth.states[:, :, : n * stride], goal))
    elif (rewards := truth.rewards) is not None:
        cut = _until_first_end(trial, lambda n: rewards[:, :, : n * stride].sum(axis=2))
    else:
        cut = np.zeros(truth.returns.shape)
    return Ranking(np.where(trial.scored[:, :, -1].all(axis=1, keepdims=True), truth.returns, cut))


def _until_first_end(trial: Trial, score: Callable[[int], Array]) -> Array:
    """[C,K]: `score(n)` of the n steps that all branches of a context reach."""
    counts, scores = last_steps(trial).min(axis=1) + 1, np.zeros(trial.scored.shape[:2])
    for count in np.unique(counts[counts > 0]):
        scores[counts == count] = score(int(count))[counts == count]
    return scores


def _held_at_first_end(trial: Trial, futures: Array) -> Array:
    """`futures[C,K,S,...]` for a model's cost, over the same steps as the true returns."""
    shared = np.broadcast_to(trial.scored.all(axis=1, keepdims=True), trial.scored.shape)
    return hold_last(futures, shared) if _lacks_end(trial) else futures


def _rank_scores(trial: Trial) -> Ranking:
    if not _lacks_end(trial):
        return Ranking(trial.scores)
    if trial.setup.ranks_by_cost:  # cost() is called once, with the full number of steps.
        return Ranking(trial.score(trial.answer.map_steps(partial(_held_at_first_end, trial))))
    return Ranking(_until_first_end(trial, lambda steps: trial.score(trial.answer.first(steps))))


def _rank_true_futures(trial: Trial) -> Ranking:
    """By a planner's own cost of the true futures, which tells a bad cost from a bad predictor."""
    return Ranking(-trial.model.cost(trial.query, _held_at_first_end(trial, trial.true_latents)))


def _compute(measure: Measure, rank: Callable[[Trial], Ranking], trial: Trial) -> Values:
    if _lacks_end(trial):
        true = trial.shared(_rank_cut_returns)
        tie = "the true returns tie until a branch ends, and the model does not predict terminated"
    else:
        true, tie = trial.chunk.shared(_rank_returns), "the true returns are constant"
    reasons = np.array([tie, "the predicted scores are constant"], dtype=object)
    return attrs.evolve(measure(true, trial.shared(rank)), reason=reasons[true.varies.astype(int)])


def _cosine(left: Array, right: Array) -> Values:
    sizes = length(left) * length(right)
    return Values(divide(dot(left, right), sizes, sizes > 0).clip(-1, 1))


def _spearman(true: Ranking, predicted: Ranking) -> Values:
    return _cosine(true.ranks, predicted.ranks)


def _kendall(true: Ranking, predicted: Ranking) -> Values:
    return _cosine(true.signs, predicted.signs)


def _ndcg(true: Ranking, predicted: Ranking) -> Values:
    gains = true.values - true.values.min(axis=1, keepdims=True)
    discounts = np.append(0, np.cumsum(1 / np.log2(np.arange(gains.shape[1]) + 2)))
    best, achieved = (
        dot(gains, (discounts[order.above + order.tied] - discounts[order.above]) / order.tied)
        for order in (true, predicted)
    )
    return Values(np.minimum(1, divide(achieved, best, true.varies)))


def _pairwise_accuracy(true: Ranking, predicted: Ranking) -> Values:
    untied = dot(true.signs, true.signs)
    return Values(divide(untied + dot(true.signs, predicted.signs), 2 * untied, true.varies))


def _regret(true: Ranking, predicted: Ranking) -> Values:
    losses = np.where(true.above > 0, true.values.max(axis=1, keepdims=True) - true.values, 0.0)
    return Values(masked_mean(losses, predicted.above == 0), bounds=(0.0, float(losses.max())))


def _of_scores(card: MetricCard, measure: Measure, priority: int = 0) -> Metric:
    return Metric(card, partial(_compute, measure, _rank_scores), example_priority=priority)


def _of_cost(card: MetricCard, measure: Measure) -> Metric:
    requires = ("cost", "latents", "returns", "branches")
    card = attrs.evolve(card, requires=requires, reference_order=(), headline=False)
    compute = partial(_compute, measure, _rank_true_futures)
    return Metric(card, compute, lacks_true_latents, (PREDICTION, Need(_rank_true_futures)))


SCORES = (
    "Scores are the model's own, or its summed rewards, or minus its cost, or else the task's "
    "scorer on its predicted states. For a model that gives neither scores nor terminated, scores "
    "and returns run until the first branch truly ends."
)
_PERFECT = ("oracle = 1", "appearance-corrupted = 1", "oracle >= noisy", "oracle > wrong-direction")
_card = partial(
    MetricCard,
    requires=("ranking", "branches"),
    direction="higher",
    family="Choosing an action",
    question="chooses_well",
)
_SPEARMAN = _card(
    name="crc_spearman",
    definition="Spearman correlation of the candidates' scores with their true returns. Ties get "
    f"their average rank. {SCORES}",
    range=(-1, 1),
    misleads="It is unstable with few or tied candidates.",
    reference_order=_PERFECT,
)
_KENDALL = _card(
    name="crc_kendall_tau_b",
    definition=f"Kendall's tau-b of the candidates' scores with their true returns. {SCORES}",
    range=(-1, 1),
    misleads="It ignores how much the returns differ.",
    reference_order=_PERFECT,
)
_NDCG = _card(
    name="crc_ndcg",
    definition="Normalised discounted cumulative gain of the candidates, ordered by score. The "
    "gain is the return above the context's lowest, the discount is 1 / log2(rank + 1), and tied "
    f"scores share their discounts. {SCORES}",
    range=(0, 1),
    misleads="Chance is far above 0, and values compare only under the same shift of the returns.",
    reference_order=(*_PERFECT, "noisy > copy-last", "copy-last = action-agnostic"),
)
_PAIRWISE = _card(
    name="crc_pairwise_accuracy",
    definition="The share of pairs of candidates that the scores order rightly. A tie in score "
    f"earns half, and pairs that tie in return are left out. {SCORES}",
    range=(0, 1),
    misleads="Few pairs remain where most returns tie.",
    reference_order=(*_PERFECT, "noisy > copy-last", *blind_score(0.5)),
)
_REGRET = _card(
    name="top1_regret",
    definition="The return lost by taking the best-scored candidate. It is the best true return "
    f"minus the mean return of the candidates that tie for the best score. {SCORES}",
    unit="return",
    range=(0, None),
    direction="lower",
    misleads="It is only as good as the candidates, and 0 for every model where their returns tie.",
    reference_order=(
        *("oracle = 0", "appearance-corrupted = 0", "oracle >= noisy", "noisy > copy-last"),
        *("copy-last = action-agnostic", "oracle > wrong-direction"),
    ),
    headline=True,
)
_COST_SPEARMAN = attrs.evolve(
    _SPEARMAN,
    name="cost_spearman",
    definition="Spearman correlation of the true returns with minus the model's own cost of the "
    "true futures. It is the `crc_spearman` that the model would have with perfect dynamics.",
    misleads="A cost may rightly look further ahead than the task's return does.",
)
_COST_REGRET = attrs.evolve(
    _REGRET,
    name="cost_regret",
    definition="The return lost by taking the candidate whose true future has the model's lowest "
    "cost. It is the `top1_regret` that the model would have with perfect dynamics.",
)

METRICS = [
    _of_scores(_SPEARMAN, _spearman),
    _of_scores(_KENDALL, _kendall),
    _of_scores(_NDCG, _ndcg),
    _of_scores(_PAIRWISE, _pairwise_accuracy),
    _of_scores(_REGRET, _regret, priority=5),
]
COST_METRICS = [_of_cost(_COST_SPEARMAN, _spearman), _of_cost(_COST_REGRET, _regret)]
