"""The effect of an action is the difference between two branches' final futures.

Every action-dependence metric needs only three inner products per pair of branches, so states,
frames and latents share one implementation. Axes: C contexts, K branches, P pairs, D features.
"""

import functools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from wamprobe_core import Array

ROUNDING = 1e-6
"""The relative size below which a difference is taken for rounding."""
_NEGLIGIBLE = 1e-4
"""The share of the true separation above which a length is never taken for rounding."""
_BLOCK = 8192


@functools.cache
def pairs(branches: int) -> tuple[Array, Array]:
    """The first and second branch [P] of each pair."""
    first, second = np.triu_indices(branches, 1)
    return first, second


def dot(left: Array, right: Array) -> Array:
    """Inner products along the last axis."""
    return np.asarray(np.einsum("...d,...d->...", left, right))


def length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def differences(finals: Array) -> Array:
    """[C,P,D] from `finals[C,K,D]`. D comes first in memory, as NumPy is slow on a short axis."""
    branches, columns = finals.shape[1], np.ascontiguousarray(finals.transpose(2, 0, 1))
    result = columns.repeat(np.arange(branches)[::-1], axis=2)
    result -= columns.take(pairs(branches)[1], axis=2)
    return result.transpose(1, 2, 0)


def divide(top: Array, bottom: Array, where: Array, otherwise: float = np.nan) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, otherwise), where=where))


def masked_mean(values: Array, counted: Array) -> Array:
    """Means [C] of the counted `values[C,N]`; NaN where none count."""
    weights = counted.astype(np.float64)
    count = dot(weights, weights)
    return divide(dot(values, weights), count, count > 0)


@attrs.frozen(eq=False, slots=False)
class Effects:
    """How predicted effects `dp` compare with true effects `dy`. The products are [C,P]."""

    dp_dp: Array
    dy_dy: Array
    dp_dy: Array
    zero: Array
    """[C]: the longest length that counts as zero."""

    @classmethod
    def of(cls, dp: Array, dy: Array, zero: Array) -> Self:
        """From any predicted and true effects [C,P,D]."""
        return cls(dot(dp, dp), dot(dy, dy), dot(dp, dy), zero)

    @classmethod
    def between(cls, predicted: Array, true: Array, zero: Array) -> Self:
        """From final futures [C,K,D], with an effect for each pair of branches."""
        return cls.of(differences(predicted), differences(true), zero)

    @classmethod
    def between_wide(cls, predicted: Array, true: Array, zero: Array) -> Self:
        """The same in one pass, for a large D. It is exact for uint8."""
        contexts, branches, width = true.shape
        gram = np.zeros((contexts, 2 * branches, 2 * branches))
        for context in range(contexts):
            for start in range(0, width, _BLOCK):
                part = context, slice(None), slice(start, start + _BLOCK)
                rows = np.array([predicted[part], true[part]], dtype=np.float64)
                if true.dtype != np.uint8:
                    rows -= rows[:, :1].copy()  # A shared offset would swamp small differences.
                rows = rows.reshape(2 * branches, -1)
                gram[context] += rows @ rows.T
        i, j = pairs(branches)

        def products(block: Array) -> Array:
            return np.asarray(block[:, i, i] + block[:, j, j] - block[:, i, j] - block[:, j, i])

        dp_dp = np.maximum(products(gram[:, :branches, :branches]), 0)
        dy_dy = np.maximum(products(gram[:, branches:, branches:]), 0)
        return cls(dp_dp, dy_dy, products(gram[:, :branches, branches:]), zero)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The effects on the parts' features side by side."""
        if len(parts) == 1:
            return parts[0]
        products = zip(*((part.dp_dp, part.dy_dy, part.dp_dy) for part in parts), strict=True)
        dp_dp, dy_dy, dp_dy = (functools.reduce(np.add, each) for each in products)
        return cls(dp_dp, dy_dy, dp_dy, np.min([part.zero for part in parts], axis=0))

    def scaled(self, factors: Array) -> Self:
        """With every length multiplied by `factors[C]`. Where that is 0, nothing counts."""
        squares, zero = factors[:, None] ** 2, np.where(factors > 0, self.zero * factors, np.inf)
        return type(self)(self.dp_dp * squares, self.dy_dy * squares, self.dp_dy * squares, zero)

    def where(self, kept: Array, other: Self) -> Self:
        """These effects for the pairs `kept[C,P]`, and the `other`'s for the rest."""
        return type(self)(
            np.where(kept, self.dp_dp, other.dp_dp),
            np.where(kept, self.dy_dy, other.dy_dy),
            np.where(kept, self.dp_dy, other.dp_dy),
            self.zero,
        )

    @property
    def branches(self) -> int:
        """K, where the effects are those between all pairs of branches."""
        return math.isqrt(2 * int(self.dy_dy.shape[1])) + 1

    @functools.cached_property
    def dp(self) -> Array:
        """Lengths [C,P]."""
        return np.asarray(np.sqrt(self.dp_dp))

    @functools.cached_property
    def dy(self) -> Array:
        """Lengths [C,P]."""
        return np.asarray(np.sqrt(self.dy_dy))

    @functools.cached_property
    def predicted_separation(self) -> Array:
        return np.asarray(np.einsum("cp->c", self.dp) / self.dp.shape[1])

    @functools.cached_property
    def true_separation(self) -> Array:
        return np.asarray(np.einsum("cp->c", self.dy) / self.dy.shape[1])

    @functools.cached_property
    def separated(self) -> Array:
        """[C]: whether the true futures differ."""
        return self.true_separation > self.zero

    @functools.cached_property
    def counted(self) -> Array:
        """[C,P]: the pairs with a true effect."""
        return np.asarray((self.dy > self.zero[:, None]) & self.separated[:, None])

    @functools.cached_property
    def cosines(self) -> Array:
        """[C,P]; 0 where either effect is zero."""
        both = self.counted & (self.dp > self.zero[:, None])
        return np.asarray(divide(self.dp_dy, self.dp * self.dy, both, 0.0).clip(-1, 1))

    def relative(self, lengths: Array) -> Array:
        """`lengths[C]` over the true separation; NaN where that is zero.

        Rounding gives exactly 0, or a comparison of two models would find it significant.
        """
        rounding = lengths <= np.minimum(self.zero, _NEGLIGIBLE * self.true_separation)
        return divide(np.where(rounding, 0.0, lengths), self.true_separation, self.separated)

    def direction(self) -> Array:
        return masked_mean(self.cosines, self.counted)

    def gain(self) -> tuple[Array, Array]:
        """Each context's gain, and its weight in the ratio of sums."""
        counted = self.counted.astype(np.float64)
        weights = dot(self.dy_dy, counted)
        return divide(dot(self.dp_dy, counted), weights, self.separated), weights
