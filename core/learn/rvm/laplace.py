"""The Laplace approximation: a Gaussian at the mode of the weights' posterior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ...progress import Progress
from .likelihood import Softmax

_NEWTON_STEPS = 50
_HALVINGS = 30


@dataclass(frozen=True)
class Terms:
    """Weights of a model, sorted by owner. Each has a row of the design and a prior precision.

    An infinite precision marks a candidate: its weight is 0, and it is not in the model.
    """

    rows: np.ndarray
    owners: np.ndarray
    precisions: np.ndarray
    weights: np.ndarray

    def take(self, index: np.ndarray) -> Terms:
        """The terms that `index` selects."""
        return Terms(*(values[index] for values in vars(self).values()))

    def with_candidates(self, rows: np.ndarray, owners: np.ndarray) -> Terms:
        """These terms and the given candidates."""
        added = Terms(rows, owners, np.full(len(rows), np.inf), np.zeros(len(rows)))
        both = Terms(*map(np.concatenate, zip(vars(self).values(), vars(added).values())))
        return both.take(np.argsort(both.owners, kind="stable"))


@dataclass(frozen=True)
class Posterior:
    """`terms` at their most probable weights, and the log marginal likelihood of their precisions.

    `basis` (terms, samples) holds their rows of the design; `information` (terms, terms) is minus
    the likelihood's Hessian.
    """

    terms: Terms
    basis: np.ndarray
    probabilities: np.ndarray
    information: np.ndarray
    evidence: float


def find_mode(
    likelihood: Softmax,
    basis: np.ndarray,
    terms: Terms,
    progress: Progress,
    tolerance: float = 0.05,
) -> Posterior:
    """Damped Newton steps from `terms.weights`, until one promises under `tolerance` nats."""
    owners, precisions, weights = terms.owners, terms.precisions, terms.weights
    scores = likelihood.scores(basis, owners, weights)
    fit, probabilities = likelihood.evaluate(scores)
    height = fit - _penalty(precisions, weights)
    for _ in range(_NEWTON_STEPS):
        progress.check()
        information = likelihood.information(basis, owners, probabilities)
        factor = cholesky(information, precisions)
        slope = likelihood.gradient(basis, owners, probabilities) - precisions * weights
        step = lapack.dpotrs(factor, slope, lower=True)[0]
        promised = float(slope @ step) / 2
        if promised < tolerance:
            height += promised
            break
        score_step = likelihood.scores(basis, owners, step)
        for halvings in range(_HALVINGS):
            length = 0.5**halvings
            fit, probabilities = likelihood.evaluate(scores + length * score_step)
            reached = fit - _penalty(precisions, weights + length * step)
            if reached > height:
                break
        weights, scores, height = weights + length * step, scores + length * score_step, reached
    occam = np.log(precisions).sum() / 2 - np.log(factor.diagonal()).sum()
    mode = Terms(terms.rows, owners, precisions, weights)
    return Posterior(mode, basis, probabilities, information, height + occam)


def cholesky(information: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of the posterior precision, `information + diag(precisions)`."""
    matrix = np.array(information.T, order="F")
    # The last term outweighs the rounding in `information`, so the sum is positive definite.
    np.fill_diagonal(matrix, information.diagonal() * (1 + 1e-12) + precisions)
    factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the posterior precision is not positive definite")
    return factor


def whitener(information: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The matrix W for which W'W is the posterior covariance."""
    return lapack.dtrtri(cholesky(information, precisions), lower=True, overwrite_c=True)[0]


def _penalty(precisions: np.ndarray, weights: np.ndarray) -> float:
    return float((precisions * weights) @ weights) / 2
