"""The basis functions on offer, and a quick search among them for the few worth an exact look."""

from __future__ import annotations

import numpy as np

from ...linalg import matmul
from .laplace import Posterior, whitener
from .likelihood import Softmax, owner_slices

BIAS_ROW = 0
_BATCH = 300
# The estimate of q²/s is too low, so it may be well under the 1 at which a candidate helps.
_LEAST_PROMISE = 0.3
# Products of smaller float32 values are denormal, which stalls the CPU.
_NEGLIGIBLE = 1e-9


class Candidates:
    """A design (functions, samples) as float32 rows with a mean square of 1.

    Row 0 is the constant of the biases. Row r is function `functions[r]` of the design, divided
    by `scales[r]`. The rows form batches that each span the design; a search looks at one batch.
    """

    def __init__(self, design: np.ndarray) -> None:
        count = -(-len(design) // _BATCH)
        batches = [np.arange(start, len(design), count) for start in range(count)]
        self.functions = np.concatenate([[-1], *batches])
        edges = np.cumsum([1] + [len(batch) for batch in batches]).tolist()
        self.batches = [slice(start, stop) for start, stop in zip(edges, edges[1:])]
        self.values = np.ones((len(design) + 1, design.shape[1]), np.float32)
        self.scales = np.ones(len(self.values))
        for start, rows in enumerate(self.batches):
            values = design[start::count]
            size = np.sqrt(np.einsum("cn,cn->c", values, values, dtype=float) / values.shape[1])
            self.scales[rows] = np.where(size > 0, size, 1)
            scaled = np.divide(values, self.scales[rows, None], out=self.values[rows])
            scaled[np.abs(scaled) < _NEGLIGIBLE] = 0

    def basis(self, rows: np.ndarray) -> np.ndarray:
        """(rows, samples) in float64: near copies cannot be told apart in less."""
        return self.values[rows].astype(np.float64)

    def shortlist(
        self, likelihood: Softmax, posterior: Posterior, turn: int, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows and owners of each score's `length` most promising candidates in one batch."""
        batch = self.batches[turn % len(self.batches)]
        promise = _promise(self.values[batch], likelihood, posterior)
        terms = posterior.terms
        used = (terms.rows >= batch.start) & (terms.rows < batch.stop)
        promise[terms.owners[used], terms.rows[used] - batch.start] = 0
        best = np.argsort(-promise, axis=1, kind="stable")[:, :length]
        owners, places = np.nonzero(np.take_along_axis(promise, best, axis=1) > _LEAST_PROMISE)
        return best[owners, places] + batch.start, owners


def _promise(values: np.ndarray, likelihood: Softmax, posterior: Posterior) -> np.ndarray:
    """(scores, candidates): q²/s, with s as if the other scores' weights were known exactly.

    That s is too large, but costs one product with the model's basis instead of one per score.
    """
    terms, probabilities = posterior.terms, posterior.probabilities
    curvatures = likelihood.curvatures(probabilities)
    count, blocks = len(curvatures), owner_slices(terms.owners, len(curvatures))
    probes = np.empty((len(terms.rows) + count, values.shape[1]), np.float32)
    probes[-count:] = likelihood.residuals(probabilities)
    for curvature, own in zip(curvatures, blocks):
        white = whitener(posterior.information[own, own], terms.precisions[own])
        probes[own] = matmul(white, posterior.basis[own]) * curvature
    probes[np.abs(probes) < _NEGLIGIBLE] = 0
    products = np.square(matmul(probes, values.T), dtype=float)
    explained = np.add.reduceat(products[:-count], [own.start for own in blocks])
    whole = matmul(np.maximum(curvatures, _NEGLIGIBLE).astype(np.float32), (values * values).T)
    return products[-count:] / (np.maximum(whole - explained, 1e-5 * whole) + 1e-10)
