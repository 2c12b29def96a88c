"""The softmax likelihood of sparse weights, with its gradient and Hessian.

Throughout, `basis` (weights, samples) has one basis function a row, and `owners` (weights,), in
ascending order, names the score that each row's weight adds to.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...linalg import matmul
from ...model.kernels import LOWEST_EXPONENT

# A sample this close to certainty bends the likelihood too little to be worth its arithmetic.
_CERTAIN = 1e-5


@dataclass(frozen=True)
class Softmax:
    """Equation 3 of Foody (2008), for `targets` (scores, samples) of 0 and 1.

    A single score competes with a fixed score of 0, which gives the logistic model of equation 1.
    Each sample's log-likelihood is multiplied by its entry of `sample_weights`.
    """

    targets: np.ndarray
    sample_weights: np.ndarray

    def scores(self, basis: np.ndarray, owners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(scores, samples): each score's weighted sum of its own basis functions."""
        table = np.zeros((len(self.targets), len(weights)))
        table[owners, np.arange(len(weights))] = weights
        return matmul(table, basis)

    def evaluate(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and the probabilities (scores, samples)."""
        logistic = len(scores) == 1
        top = np.maximum(scores[0], 0) if logistic else scores.max(axis=0)
        odds = np.exp(np.maximum(scores - top, LOWEST_EXPONENT))
        total = odds[0] + np.exp(-top) if logistic else odds.sum(axis=0)
        each = np.einsum("kn,kn->n", self.targets, scores) - top - np.log(total)
        odds /= total
        return float(np.einsum("n,n", each, self.sample_weights)), odds

    def residuals(self, probabilities: np.ndarray) -> np.ndarray:
        """(scores, samples): the log-likelihood's derivative by each score."""
        return (self.targets - probabilities) * self.sample_weights

    def curvatures(self, probabilities: np.ndarray) -> np.ndarray:
        """(scores, samples): minus the log-likelihood's second derivative by each score."""
        return _variances(probabilities) * self.sample_weights

    def gradient(
        self, basis: np.ndarray, owners: np.ndarray, probabilities: np.ndarray
    ) -> np.ndarray:
        """(weights,): the log-likelihood's derivative by each weight."""
        return matmul(basis, self.residuals(probabilities).T)[np.arange(len(owners)), owners]

    def information(
        self, basis: np.ndarray, owners: np.ndarray, probabilities: np.ndarray
    ) -> np.ndarray:
        """(weights, weights): minus the Hessian of the log-likelihood."""
        sample_weights = self.sample_weights
        doubtful = np.flatnonzero(np.abs(self.targets - probabilities).max(axis=0) > _CERTAIN)
        if len(doubtful) < 0.7 * len(sample_weights):
            basis, probabilities = basis.take(doubtful, 1), probabilities.take(doubtful, 1)
            sample_weights = sample_weights[doubtful]
        shares = probabilities * np.sqrt(sample_weights)
        curvatures = _variances(probabilities) * sample_weights
        blocks = owner_slices(owners, len(shares))
        coupled = np.empty_like(basis)
        for share, rows in zip(shares, blocks):
            np.multiply(basis[rows], share, out=coupled[rows])
        information = -matmul(coupled, coupled.T)
        for curvature, rows in zip(curvatures, blocks):
            information[rows, rows] = matmul(basis[rows] * curvature, basis[rows].T)
        return information


def _variances(probabilities: np.ndarray) -> np.ndarray:
    """p(1 − p). Where p rounds to 1, the rivals' sum keeps the Hessian negative definite."""
    rivals = (probabilities * (probabilities < 0.5)).sum(axis=0)
    return probabilities * np.maximum(1 - probabilities, rivals * (probabilities >= 0.5))


def owner_slices(owners: np.ndarray, count: int) -> list[slice]:
    """The stretch of the sorted `owners` that belongs to each of `count` scores."""
    edges = np.searchsorted(owners, np.arange(count + 1)).tolist()
    return [slice(start, stop) for start, stop in zip(edges, edges[1:])]
