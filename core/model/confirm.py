"""Voting among many classes on monomials: confirm a guessed winner from its own pairs alone."""

from __future__ import annotations

import numpy as np

from ..linalg import matmul
from .engine import Engine
from .evaluate import MonomialFunctions, needs_doubles
from .expansion import PAIRWISE, Expansion, MonomialBasis, pairs_of_classes

_LEAST_CLASSES = 6  # with fewer, a class is in too many of the pairs


class Confirmer:
    """A member in which a class beats every rival votes for it, and a majority decides the vote."""

    def __init__(self, expansion: Expansion, basis: MonomialBasis, classes: int) -> None:
        self._basis, self._functions = basis, MonomialFunctions(basis)
        self._shares = (expansion.shares / expansion.shares.sum()).astype(np.float32)
        weights = np.concatenate([expansion.weights, expansion.biases[:, :, None]], axis=2)
        signs = np.where(np.tri(classes, classes - 1, -1), -1, 1)  # -1 where it comes second
        self._weights = [
            np.vstack((weights[:, pairs] * sign[:, None]).swapaxes(0, 1)).astype(np.float32)
            for pairs, sign in zip(pairs_of_classes(classes), signs)
        ]

    def __call__(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Whether each of `labels` (n,) is sure to win the vote at `points` (features, n)."""
        order = np.argsort(labels, kind="stable")
        values = np.ones((len(self._basis) + 1, len(order)), np.float32)
        self._functions.fill(points[self._basis.bands].take(order, axis=1), values[:-1])
        worst = np.empty((len(self._shares), len(order)), np.float32)
        counts = np.bincount(labels).tolist()
        for weights, count, end in zip(self._weights, counts, np.cumsum(counts).tolist()):
            if count:
                run = slice(end - count, end)
                leads = matmul(weights, values[:, run]).reshape(-1, len(self._shares), count)
                leads.min(axis=0, out=worst[:, run])
        confirmed = np.empty(len(order), bool)
        confirmed[order] = np.einsum("m,mn->n", self._shares, worst > 0) > 0.501
        return confirmed


def confirmer_for(engine: Engine) -> Confirmer | None:
    """None unless SVMs on one basis of monomials vote among enough classes."""
    expansion, *others = engine.expansions
    basis = expansion.basis
    votes = expansion.link == PAIRWISE and len(expansion) > 2 and not others
    if votes and isinstance(basis, MonomialBasis) and engine.classes >= _LEAST_CLASSES:
        return None if needs_doubles(basis) else Confirmer(expansion, basis, engine.classes)
    return None
