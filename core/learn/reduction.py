"""An RBF expansion on far fewer vectors: on few bands, most support vectors are redundant."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from ..linalg import matmul
from ..model.decisions import chances
from ..model.evaluate import Evaluator
from ..model.expansion import Expansion, KernelBasis, class_pairs
from ..model.kernels import lift_points

_COUNTS = (24, 32, 48, 64, 96, 128, 160, 192, 256, 320)
_LARGEST_ERROR = 0.05  # root mean square of the decisions, before the vectors move
_MOVES = 15
_ELSEWHERE = 3e-4
_RIDGE = 1e-5  # keeps the weights within float32's precision


def reduced(mean: Expansion, basis: KernelBasis, probes: np.ndarray, classes: int) -> Expansion:
    """One SVM on `basis`, refitted to its decisions at `probes` (features, n).

    The first pivots of a Cholesky factorisation are moved to where they fit best. Where that would
    take more than half of the vectors, `mean` stays as it is.
    """
    pivots = _pivots(basis, min(_COUNTS[-1], len(basis) // 2))
    decisions = Evaluator(mean)(probes)[:, 0]
    influence = _influence(decisions, classes)
    fit = _LeastSquares(basis, probes, decisions - mean.biases.T, 0.05 + influence.max(axis=0))
    count = next((c for c in _COUNTS if c <= len(pivots) and fit.is_close(pivots[:c])), None)
    if count is None:
        return mean
    moved = minimize(
        fit.loss, pivots[:count].ravel(), jac=True, method="L-BFGS-B", options={"maxfun": _MOVES}
    )
    vectors = moved.x.reshape(count, -1)
    weights = fit.solve_each(vectors, influence)
    few = KernelBasis(basis.bands, basis.kernel, vectors)
    return replace(mean, basis=few, weights=weights[None])


def _influence(decisions: np.ndarray, classes: int) -> np.ndarray:
    """(pairs, n): about how much each decision moves a probability."""
    each = chances(decisions, classes)
    first, second = (each[side] for side in class_pairs(classes))
    # Most where its two classes are neck and neck; a little where either leads and it could turn.
    return 4 * first * second + 0.1 * np.maximum(first, second) * (abs(decisions) < 1.5)


class _LeastSquares:
    """The biases stay, so that far from every vector the outputs are still exact."""

    def __init__(
        self, basis: KernelBasis, probes: np.ndarray, targets: np.ndarray, emphasis: np.ndarray
    ) -> None:
        self._kernel, self._roots = basis.kernel, np.sqrt(emphasis / emphasis.mean())
        self._lifted = lift_points(probes[basis.bands].astype(float))
        self._targets = targets * self._roots

    def solve(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights (vectors, outputs), the design (vectors, n) and residuals (outputs, n)."""
        design = self._kernel.activate(matmul(self._kernel.lift_vectors(vectors), self._lifted))
        design *= self._roots
        gram = matmul(design, design.T) + _RIDGE * np.eye(len(design))
        weights = cho_solve(cho_factor(gram), matmul(design, self._targets.T))
        return weights, design, matmul(weights.T, design) - self._targets

    def solve_each(self, vectors: np.ndarray, influence: np.ndarray) -> np.ndarray:
        """Weights (outputs, vectors), each output fitted best where it has `influence`."""
        design, weights = self.solve(vectors)[1], []
        elsewhere = _ELSEWHERE * matmul(design, design.T) + _ELSEWHERE * _RIDGE * np.eye(
            len(design)
        )
        for target, own in zip(self._targets, influence / self._roots):
            matters = np.flatnonzero(own > 0.01)
            part = design[:, matters] * own[matters]
            moments = _ELSEWHERE * design @ target + part @ (target * own)[matters]
            weights.append(cho_solve(cho_factor(elsewhere + matmul(part, part.T)), moments))
        return np.array(weights)

    def is_close(self, vectors: np.ndarray) -> bool:
        return bool(np.square(self.solve(vectors)[2]).mean() < _LARGEST_ERROR**2)

    def loss(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Half the squared error with the best weights, and its gradient by the vectors."""
        vectors = flat.reshape(-1, len(self._lifted) - 2)
        weights, design, residuals = self.solve(vectors)
        design *= matmul(weights, residuals)
        pulls = matmul(design, self._lifted[:-1].T)
        gradient = 2 * self._kernel.gamma * (pulls[:, :-1] - pulls[:, -1:] * vectors)
        value = np.square(residuals).sum() + _RIDGE * np.square(weights).sum()
        return float(value) / 2, gradient.ravel()


def _pivots(basis: KernelBasis, most: int) -> np.ndarray:
    """Vectors in pivoted Cholesky order; none if `most` of them would leave much unexplained."""
    lifted = basis.kernel.lift_vectors(basis.vectors)
    factor, residuals = np.zeros((most, len(basis))), np.ones(len(basis))
    chosen: list[int] = []
    while len(chosen) < most and residuals.max() > 1e-9:
        pivot, done = int(residuals.argmax()), len(chosen)
        column = basis.kernel.activate(lifted @ lift_points(basis.vectors[pivot, :, None]))[:, 0]
        factor[done] = (column - factor[:done, pivot] @ factor[:done]) / np.sqrt(residuals[pivot])
        residuals -= np.square(factor[done])
        chosen.append(pivot)
    return basis.vectors[chosen if residuals.mean() < 0.01 else []]
