"""Would the model pick the right action? Its scores against the true returns, [C,K] each."""

import functools
from collections.abc import Callable
from typing import Self

import attrs
import numpy as np

from wamprobe_core import Array, Chunk, Metric, MetricCard, Setup, Trial, Values
from wamprobe_core.plugin import Scoring, hold_last, tie_levels

from ._dependence import blind_score
from ._effects import differences, divide, dot, length, masked_mean
from ._steps import last_steps


@attrs.frozen(eq=False)
class Ranking:
    """The order of each context's branches. Values tie with a close enough neighbour."""

    above: Array
    """[C,K]: how many branches beat this one."""
    tied: Array
    """[C,K]: how many share its rank, itself included."""
    signs: Array
    """[C,P]: 1 if a pair's first branch is better, -1 if its second is, and 0 for a tie."""
    varies: Array
    """[C]"""

    @classmethod
    def of(cls, values: Array) -> Self:
        rows = np.arange(len(values))[:, None]
        levels = tie_levels(values)
        cells = levels + rows * values.shape[1]
        sizes = np.bincount(cells.ravel(), minlength=values.size).reshape(values.shape)
        above = values.shape[1] - sizes.cumsum(axis=1).take(cells)
        signs = np.sign(differences(levels)).astype(np.float64)
        return cls(above, sizes.take(cells), signs, sizes[:, 0] < values.shape[1])

    @property
    def centred_ranks(self) -> Array:
        """[C,K]: average ranks, less their mean."""
        return np.asarray(self.above + (self.tied - self.above.shape[1]) / 2)


def _lacks_end(trial: Trial) -> bool:
    """Whether some branch ends early, and the model predicts neither the end nor scores."""
    model = trial.setup.capabilities
    return not (model.terminated or model.scores or trial.scored.all())


def _returns(trial: Trial) -> Array:
    """The true returns [C,K]. For a model that `_lacks_end`, they run until the first end."""
    truth, stride = trial.chunk.truth, trial.setup.capabilities.stride
    assert truth.returns is not None
    if not _lacks_end(trial):
        return truth.returns
    if "scorer" in trial.task.provides:
        scorer, goal = trial.chunk.task.using(Scoring), trial.query.goal
        cut = _until_first_end(
            trial, lambda n: scorer.score(truth.states[:, :, : n * stride], goal)
        )
    elif (rewards := truth.rewards) is not None:
        cut = _until_first_end(trial, lambda n: rewards[:, :, : n * stride].sum(axis=2))
    else:
        cut = np.zeros(truth.returns.shape)
    return np.where(trial.scored[:, :, -1].all(axis=1, keepdims=True), truth.returns, cut)


def _until_first_end(trial: Trial, score: Callable[[int], Array]) -> Array:
    """[C,K]: `score(n)` of the n steps that all branches of a context reach."""
    counts, scores = last_steps(trial).min(axis=1) + 1, np.zeros(trial.scored.shape[:2])
    for count in np.unique(counts[counts > 0]):
        scores[counts == count] = score(int(count))[counts == count]
    return scores


def held_at_first_end(trial: Trial, futures: Array) -> Array:
    """`futures[C,K,S,...]` for a model's cost, over the same steps as `true_ranking`."""
    shared = np.broadcast_to(trial.scored.all(axis=1, keepdims=True), trial.scored.shape)
    return hold_last(futures, shared) if _lacks_end(trial) else futures


def true_ranking(trial: Trial) -> Ranking:
    return (
        trial.shared(_rank_cut_returns) if _lacks_end(trial) else trial.chunk.shared(_rank_returns)
    )


def _rank_cut_returns(trial: Trial) -> Ranking:
    return Ranking.of(trial.shared(_returns))


def _rank_returns(chunk: Chunk) -> Ranking:
    assert chunk.truth.returns is not None
    return Ranking.of(chunk.truth.returns)


def _rank_scores(trial: Trial) -> Ranking:
    if not _lacks_end(trial):
        return Ranking.of(trial.scores)
    score, answer = functools.partial(trial.model.scores, trial.query), trial.answer
    if trial.setup.ranks_by_cost:  # cost() is called once, with the full number of steps.
        return Ranking.of(score(answer.map_steps(functools.partial(held_at_first_end, trial))))
    return Ranking.of(_until_first_end(trial, lambda steps: score(answer.first(steps))))


def _rankings(trial: Trial) -> tuple[Ranking, Ranking]:
    return true_ranking(trial), trial.shared(_rank_scores)


def _constant(trial: Trial) -> str:
    if _lacks_end(trial):
        return "the true returns tie until a branch ends, and the model does not predict terminated"
    return "the true returns are constant"


def _correlation(
    trial: Trial, true: Ranking, predicted: Ranking, left: Array, right: Array
) -> Values:
    cosine = divide(dot(left, right), length(left) * length(right), true.varies & predicted.varies)
    reasons = np.array([_constant(trial), "the predicted scores are constant"], dtype=object)
    return Values(cosine.clip(-1, 1), reasons[true.varies.astype(int)])


def spearman(trial: Trial, ranking: Ranking | None = None) -> Values:
    """The rank correlation of the returns with `ranking`, by default the model's scores."""
    true, predicted = true_ranking(trial), ranking or trial.shared(_rank_scores)
    return _correlation(trial, true, predicted, true.centred_ranks, predicted.centred_ranks)


def _kendall(trial: Trial) -> Values:
    true, predicted = _rankings(trial)
    return _correlation(trial, true, predicted, true.signs, predicted.signs)


def _ndcg(trial: Trial) -> Values:
    returns = trial.shared(_returns)
    gains = returns - returns.min(axis=1, keepdims=True)
    discounts = np.append(0, np.cumsum(1 / np.log2(np.arange(gains.shape[1]) + 2)))
    true, predicted = _rankings(trial)
    best, achieved = (
        dot(gains, (discounts[order.above + order.tied] - discounts[order.above]) / order.tied)
        for order in (true, predicted)
    )
    return Values(np.minimum(1, divide(achieved, best, true.varies)), _constant(trial))


def _pairwise_accuracy(trial: Trial) -> Values:
    true, predicted = _rankings(trial)
    credit = (1 + true.signs * predicted.signs) / 2
    return Values(masked_mean(credit, true.signs != 0), _constant(trial))


def regret(trial: Trial, ranking: Ranking | None = None) -> Values:
    """The return lost by taking the top of `ranking`, by default the model's scores."""
    returns = trial.shared(_returns)
    true, predicted = true_ranking(trial), ranking or trial.shared(_rank_scores)
    losses = np.where(true.above > 0, returns.max(axis=1, keepdims=True) - returns, 0.0)
    return Values(masked_mean(losses, predicted.above == 0), bounds=(0.0, float(losses.max())))


def _one_branch(setup: Setup) -> str | None:
    return setup.lacks(["branches"])


SCORES = (
    "Scores are the model's own, or its summed rewards, or minus its cost, or else the task's "
    "scorer on its predicted states. For a model that gives neither scores nor terminated, scores "
    "and returns run until the first branch truly ends."
)
_PERFECT = ("oracle = 1", "appearance-corrupted = 1", "oracle >= noisy", "oracle > wrong-direction")
_card = functools.partial(
    MetricCard,
    requires=("ranking",),
    unit="",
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

METRICS = [
    Metric(_SPEARMAN, spearman, _one_branch),
    Metric(_KENDALL, _kendall, _one_branch),
    Metric(_NDCG, _ndcg, _one_branch),
    Metric(_PAIRWISE, _pairwise_accuracy, _one_branch),
    Metric(_REGRET, regret, _one_branch, example_priority=5),
]
