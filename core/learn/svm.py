"""One-against-one SVMs, fitted by scikit-learn and kept as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..linalg import matmul
from ..parallel import run_all
from ..progress import Progress
from ..dependencies import require
from ..model.expansion import PAIRWISE, Expansion, KernelBasis
from ..model.kernels import Kernel, lift_points
from .samples import Samples

# Up to here one kernel matrix serves every fit; above, it would take more than 130 MB.
_LARGEST_SHARED_MATRIX = 4000
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Machine:
    """The `support` (indices of samples), `duals` (classes - 1, support) and `biases` (pairs,)."""

    support: np.ndarray
    duals: np.ndarray
    biases: np.ndarray


class SvmFitter:
    """Fits any number of SVMs with one kernel to `samples`, on the features `bands`.

    Without `overlap`, no two fits have samples in common, so a kernel matrix would not pay.
    """

    def __init__(
        self,
        samples: Samples,
        kernel: Kernel,
        bands: np.ndarray | None = None,
        overlap: bool = True,
        progress: Progress | None = None,
    ) -> None:
        self._samples, self._kernel = samples, kernel
        self._bands = np.arange(samples.features) if bands is None else bands
        self._values = np.ascontiguousarray(samples.values[:, self._bands])
        shared = overlap and len(samples) <= _LARGEST_SHARED_MATRIX
        progress = progress or Progress(threads=1)
        self._matrix = _kernel_matrix(kernel, self._values, progress) if shared else None

    def fit(self, counts: np.ndarray, cost: float) -> Machine:
        """The SVM of each sample taken `counts` (n,) times. Every class must be among them."""
        return self.fit_each(counts, [cost])[0]

    def fit_each(self, counts: np.ndarray, costs: Sequence[float]) -> list[Machine]:
        """`fit` for several costs."""
        labels, kernel = self._samples.labels, self._kernel
        rows = np.flatnonzero(counts)
        rows = rows[np.argsort(labels[rows], kind="stable")]  # LIBSVM then reads in order
        weights = (counts * self._samples.weights)[rows]
        settings: dict[str, Any] = {"kernel": "precomputed"}
        if self._matrix is None:
            data = self._values[rows]
            settings = {"kernel": kernel.name, "gamma": kernel.gamma, "degree": kernel.degree}
            settings["coef0"] = 1.0 if kernel.name == "poly" else 0.0
        else:
            data = self._matrix.take(rows, axis=0).take(rows, axis=1)
        return [_fit(data, labels[rows], weights, rows, C=cost, **settings) for cost in costs]

    def expansion(self, machines: Sequence[Machine], shares: np.ndarray | None = None) -> Expansion:
        """The machines as members on one basis, which has each distinct support vector once."""
        labels, classes = self._samples.labels, self._samples.classes
        support = np.unique(np.concatenate([machine.support for machine in machines]))
        distinct, places = np.unique(
            np.column_stack([labels[support], self._values[support]]), axis=0, return_inverse=True
        )
        column = np.zeros(len(labels), np.intp)
        column[support] = places.ravel()
        weights = np.zeros((len(machines), classes - 1, len(distinct)))
        for member, machine in zip(weights, machines):
            np.add.at(member.T, column[machine.support], machine.duals.T)
        sizes = np.bincount(distinct[:, 0].astype(np.intp), minlength=classes)
        basis = KernelBasis(self._bands, self._kernel, distinct[:, 1:], sizes)
        biases = np.array([machine.biases for machine in machines])
        shares = np.ones(len(machines)) if shares is None else shares
        return Expansion(basis, PAIRWISE, weights, biases, shares)


def _kernel_matrix(kernel: Kernel, values: np.ndarray, progress: Progress) -> np.ndarray:
    """In bands of rows, which threads share. Each fills its part of one half, and mirrors it."""
    matrix = np.empty((len(values), len(values)))
    vectors, points = kernel.lift_vectors(values), lift_points(values.T)

    def fill(start: int) -> None:
        rows = slice(start, start + _ROWS_AT_ONCE)
        half = kernel.activate(matmul(vectors[rows], points[:, start:]))
        matrix[rows, start:], matrix[start:, rows] = half, half.T

    run_all(fill, range(0, len(values), _ROWS_AT_ONCE), progress.part(0, 0))
    if kernel.name == "rbf":
        np.fill_diagonal(matrix, 1)  # exactly, so that LIBSVM takes the steps that it would alone
    return matrix


def _fit(
    data: np.ndarray, labels: np.ndarray, weights: np.ndarray, rows: np.ndarray, **settings: Any
) -> Machine:
    with require("sklearn").config_context(assume_finite=True, skip_parameter_validation=True):
        svc = require("sklearn.svm").SVC(random_state=0, **settings).fit(data, labels, weights)
    sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn flips LIBSVM's signs for two classes
    return Machine(rows[svc.support_], sign * svc.dual_coef_, sign * svc.intercept_)
