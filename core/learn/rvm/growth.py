"""Growing one sparse Bayesian model from nothing, several weights a round."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...progress import Progress
from .candidates import BIAS_ROW, Candidates
from .evidence import GaussianModel, Hyperprior, improve
from .laplace import Posterior, Terms, find_mode
from .likelihood import Softmax

# Far from every sample a score is its bias, so this keeps the model from being sure there.
BIAS_PRECISION = 0.1

_SHORTLIST_PER_SCORE, _LEAST_SHORTLIST = 6, 30
_CHANGES_PER_SCORE, _LEAST_CHANGES, _MOST_CHANGES = 8, 24, 300
_TERMS_PER_SCORE, _TERMS_ALLOWED = 30, 1000
_MOST_ROUNDS = 300
_LEAST_PATIENCE = 4
# Differences of log marginal likelihood under this many nats favour neither model.
_INDIFFERENCE = 0.5
_FINAL_TOLERANCE = 1e-6
_TYPICAL_ROUNDS = 15


def grow(
    candidates: Candidates, likelihood: Softmax, prior: Hyperprior, progress: Progress
) -> tuple[Posterior, bool]:
    """The model at which the marginal likelihood stops rising, and whether that was reached.

    It is not reached where the model outgrows its limit of weights or of rounds.
    """
    count = len(likelihood.targets)
    biases = Terms(
        np.full(count, BIAS_ROW), np.arange(count), np.full(count, BIAS_PRECISION), np.zeros(count)
    )
    kept = latest = find_mode(likelihood, candidates.basis(biases.rows), biases, progress)
    peaks, idle, converged = [kept.evidence], 0, False
    patience = max(_LEAST_PATIENCE, len(candidates.batches))
    for turn in range(_MOST_ROUNDS):
        progress.update(turn / (turn + _TYPICAL_ROUNDS))
        previous, latest = latest, _round(candidates, likelihood, prior, latest, turn, progress)
        idle = idle + 1 if latest is previous else 0
        peaks.append(max(peaks[-1], latest.evidence))
        if latest.evidence > peaks[-1] - _INDIFFERENCE:
            kept = latest
        level = len(peaks) > patience and peaks[-1] - peaks[-1 - patience] < _INDIFFERENCE
        converged = level or idle == len(candidates.batches)
        if converged or len(latest.basis) > max(_TERMS_ALLOWED, _TERMS_PER_SCORE * count):
            break
    return find_mode(likelihood, kept.basis, kept.terms, progress, _FINAL_TOLERANCE), converged


def _round(
    candidates: Candidates,
    likelihood: Softmax,
    prior: Hyperprior,
    posterior: Posterior,
    turn: int,
    progress: Progress,
) -> Posterior:
    """Shortlist candidates, change precisions under one Laplace approximation, and renew it."""
    count = len(likelihood.targets)
    length = max(_SHORTLIST_PER_SCORE, _LEAST_SHORTLIST // count)
    terms = posterior.terms.with_candidates(
        *candidates.shortlist(likelihood, posterior, turn, length)
    )
    basis = candidates.basis(terms.rows)
    information = likelihood.information(basis, terms.owners, posterior.probabilities)
    gradient = likelihood.gradient(basis, terms.owners, posterior.probabilities)
    progress.check()
    changes = min(max(_CHANGES_PER_SCORE * count, _LEAST_CHANGES), _MOST_CHANGES)
    pull = gradient + information @ terms.weights
    model = GaussianModel(information, pull, terms.precisions, changes)
    if not improve(model, terms.rows != BIAS_ROW, candidates.scales[terms.rows], prior, changes):
        return posterior
    terms = replace(terms, precisions=model.precisions, weights=model.means).take(model.active)
    return find_mode(likelihood, basis[model.active], terms, progress)
