"""Adding, re-estimating and deleting weights by marginal likelihood.

After Tipping and Faul (2003), "Fast marginal likelihood maximisation for sparse Bayesian models".
With the other precisions held, the marginal likelihood depends on a weight's precision through two
numbers: its sparsity s (how well the data would determine it) and its quality q (how much of the
remaining error it would explain).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...linalg import matmul
from .laplace import whitener

# For basis functions of unit size. Larger weights would lose their sum to float32 rounding.
_LOWEST_PRECISION = 1e-6
# The share of a basis function that the model must lack, or it is a copy of what is there.
_LEAST_NOVELTY = 1e-8
_HYPERPRIOR_STEPS = 12
_TINY, _LEAST_VARIANCE = 1e-12, 1e-40

# In nats of marginal likelihood. The margin settles ties: where re-estimating a weight gains
# as much as adding a copy of it, the model stays small.
_LEAST_GAIN = 0.01
_ENTRY_MARGIN = 0.01
_LEAST_WORTH = 1e-6
# Gains this far below a step's largest are smaller than the error of its quadratic model.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Hyperprior:
    """A Gamma prior on every active precision. Zeros make it flat in the precision's logarithm."""

    shape: float = 0.0
    rate: float = 0.0

    @property
    def is_flat(self) -> bool:
        """Whether the marginal likelihood alone sets the precisions."""
        return self.shape == self.rate == 0

    def best_precisions(self, s: np.ndarray, q2: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The most probable precisions, given sparsities and squared qualities.

        `scales` are what the basis functions were divided by; the prior is on the undivided ones.
        """
        best = s * s / np.maximum(q2 - s, _TINY * s)
        if not self.is_flat:
            for _ in range(_HYPERPRIOR_STEPS):  # Tipping (2001), equation 44
                spread = q2 / (best + s) ** 2 + 2 * self.rate * scales**2
                best = (s / (best + s) + 2 * self.shape) / (spread + _TINY / s)
        return np.maximum(best, _LOWEST_PRECISION)

    def log_density(self, precisions: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The log density of each log precision, up to a constant."""
        return self.shape * np.log(precisions) - self.rate * scales**2 * precisions


def contribution(s: np.ndarray, q2: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """What each weight adds to the log marginal likelihood; 0 at an infinite precision."""
    return (q2 / (precisions + s) - np.log1p(s / precisions)) / 2


class GaussianModel:
    """The posterior under a quadratic log-likelihood, `pull`·w − w'·`information`·w / 2.

    It is kept as the information matrix swept on the active weights: minus their covariance in
    their own block, and the candidates' sparsities on the rest of the diagonal. A change of one
    precision is a rank-one update of that matrix. The updates are stored, and applied only to
    the one row that the next change needs.
    """

    def __init__(
        self, information: np.ndarray, pull: np.ndarray, precisions: np.ndarray, changes: int
    ) -> None:
        self.precisions = precisions.copy()
        self.active = np.isfinite(precisions)
        inside = np.flatnonzero(self.active)
        white = whitener(information[np.ix_(inside, inside)], precisions[inside])
        rows = information[inside]
        rows[:, inside] = -np.eye(len(inside))
        rows = matmul(white, rows)
        outside = ~self.active
        self._swept = information * np.outer(outside, outside) - matmul(rows.T, rows)
        self._diagonal = self._swept.diagonal().copy()
        # The mean of an active weight, and the quality of a candidate.
        self._response = pull * outside - (white @ pull[inside]) @ rows
        self._least_sparsity = _LEAST_NOVELTY * information.diagonal() + _TINY
        self._updates = np.empty((changes, len(pull)))
        self._sizes = np.empty(changes)
        self._count = 0

    @property
    def means(self) -> np.ndarray:
        """The most probable weights; 0 for a candidate."""
        return self._response * self.active

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each weight's sparsity and squared quality, in the model without that weight."""
        variances = np.where(self.active, np.maximum(-self._diagonal, _LEAST_VARIANCE), 1.0)
        s = np.where(self.active, 1 / variances - self.precisions, self._diagonal)
        novel = self.active | (s > self._least_sparsity)
        return np.maximum(s, _TINY), (novel * self._response / variances) ** 2

    def set_precision(self, index: int, precision: float) -> None:
        """Add, re-estimate or (with an infinite `precision`) delete one weight."""
        past = self._updates[: self._count]
        row = self._swept[index] - (past[:, index] * self._sizes[: self._count]) @ past
        pivot, old = self._diagonal[index], self.precisions[index]
        if old == np.inf:
            pivot += precision
            size, row[index], diagonal = 1 / pivot, pivot - 1, -1 / pivot
        elif precision == np.inf:
            size, row[index], diagonal = 1 / pivot, pivot + 1, -1 / pivot - old
        else:
            change = precision - old
            size = change / (pivot * change - 1)
            row[index], diagonal = pivot, pivot / (1 - pivot * change)
        scaled = size * row
        self._response -= self._response[index] * scaled
        self._diagonal -= scaled * row
        self._diagonal[index] = diagonal
        self._updates[self._count], self._sizes[self._count] = row, size
        self._count += 1
        self.precisions[index], self.active[index] = precision, precision < np.inf


def improve(
    model: GaussianModel, free: np.ndarray, scales: np.ndarray, prior: Hyperprior, changes: int
) -> int:
    """Make up to `changes` changes to the `free` precisions, best first, and say how many.

    A weight is in the model while it raises the plain marginal likelihood. The hyperprior only
    sets the precision at which it is there.
    """
    least = _LEAST_GAIN
    for made in range(changes):
        s, q2 = model.factors()
        best = prior.best_precisions(s, q2, scales)
        worth = contribution(s, q2, best) - _ENTRY_MARGIN * ~model.active
        wanted = worth > _LEAST_WORTH
        gains = worth * wanted - contribution(s, q2, model.precisions)
        if not prior.is_flat:
            current = np.where(model.active & wanted, model.precisions, best)
            gains += prior.log_density(best, scales) - prior.log_density(current, scales)
        # However little it gains, a useless weight goes.
        np.maximum(gains, least, out=gains, where=model.active & ~wanted)
        gains *= free
        index = int(gains.argmax())
        if gains[index] < least:
            return made
        model.set_precision(index, best[index] if wanted[index] else np.inf)
        least = max(least, _LEAST_SHARE * gains[index])
    return changes
