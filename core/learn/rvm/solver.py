"""A relevance vector machine for any number of classes, on any design of basis functions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...blas import single_threaded_blas
from ...parallel import run_all
from ...progress import Progress
from .candidates import BIAS_ROW, Candidates, KernelDesign
from .evidence import Hyperprior
from .growth import grow
from .likelihood import Softmax

# The score of a class that has no sample.
_NEVER = -1e4


@dataclass(frozen=True)
class Solution:
    """Class scores are `weights @ design[chosen] + biases[:, None]`.

    `weights` (classes, chosen) is 0 where a class does not use a function. Multinomial scores
    give probabilities by softmax; one-against-all scores are each the log odds of one class.
    """

    chosen: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    converged: bool


def solve(
    design: np.ndarray | KernelDesign,
    labels: np.ndarray,
    class_count: int,
    sample_weights: np.ndarray | None = None,
    strategy: str = "multinomial",
    prior: Hyperprior = Hyperprior(),  # noqa: B008 (frozen)
    progress: Progress = Progress(),  # noqa: B008 (frozen)
) -> Solution:
    """Choose among the rows of `design` (functions, samples) by sparse Bayesian learning.

    `labels` (samples,) run from 0 to `class_count` − 1, and a class may have none. A sample of
    weight 2 counts as two samples. See Foody (2008), equations 2 and 3.
    """
    counts = np.ones(len(labels)) if sample_weights is None else np.asarray(sample_weights, float)
    present = np.unique(labels)
    targets = (labels == present[:, None]).astype(float)
    table = np.zeros((class_count, design.shape[0] + 1))
    table[:, BIAS_ROW] = _NEVER
    with single_threaded_blas():
        candidates = Candidates(design, progress)
        table[present], converged = _class_weights(
            candidates, targets, counts, strategy, prior, progress
        )
    rows = np.setdiff1d(np.flatnonzero(table.any(axis=0)), BIAS_ROW)
    rows = rows[np.argsort(candidates.functions[rows])]
    return Solution(candidates.functions[rows], table[:, rows], table[:, BIAS_ROW], converged)


def _class_weights(
    candidates: Candidates,
    targets: np.ndarray,
    counts: np.ndarray,
    strategy: str,
    prior: Hyperprior,
    progress: Progress,
) -> tuple[np.ndarray, bool]:
    """Weights (classes, rows of `candidates`), and whether every fit converged."""

    def fit(own_targets: np.ndarray, own_progress: Progress) -> tuple[np.ndarray, bool]:
        posterior, converged = grow(candidates, Softmax(own_targets, counts), prior, own_progress)
        terms = posterior.terms
        table = np.zeros((len(own_targets), len(candidates.values)))
        table[terms.owners, terms.rows] = terms.weights / candidates.scales[terms.rows]
        table[:, BIAS_ROW] -= table @ candidates.offsets
        return table, converged

    if len(targets) == 2:
        # Two classes have one log odds. Under softmax each class takes the terms in its favour.
        odds, converged = fit(targets[1:], progress)
        both = np.vstack([-odds, odds])
        return np.maximum(both, 0) if strategy == "multinomial" else both, converged
    if strategy == "multinomial":
        return fit(targets, progress)
    fits = run_all(lambda row: fit(row[None], progress.nested()), list(targets), progress)
    return np.vstack([table for table, _ in fits]), all(converged for _, converged in fits)
