"""The four kernels, with scikit-learn's meaning of gamma and degree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..linalg import matmul

# exp(-70) is 4e-31: nothing beside a bias, yet above the denormals that stall the CPU.
LOWEST_EXPONENT = -70.0


@dataclass(frozen=True)
class Kernel:
    """rbf: exp(-γ|x-v|²); poly: (γ x·v + 1)^degree; linear: x·v; sigmoid: tanh(γ x·v).

    Every kernel is one elementwise function of one matrix product, `lift_vectors @ lift_points`.
    """

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3

    def matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Kernel values (m, n) between the rows of `a` (m, bands) and `b` (n, bands)."""
        return self.activate(matmul(self.lift_vectors(a), lift_points(b.T)))

    def lift_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """(m, bands + 2): the weights of a point's bands, of its 1 and of its squared norm."""
        lifted = np.zeros((len(vectors), vectors.shape[1] + 2), vectors.dtype)
        lifted[:, :-2] = vectors * {"rbf": 2 * self.gamma, "linear": 1}.get(self.name, self.gamma)
        if self.name == "rbf":
            lifted[:, -2] = -self.gamma * np.einsum("ij,ij->i", vectors, vectors)
            lifted[:, -1] = -self.gamma
        elif self.name == "poly":
            lifted[:, -2] = 1
        return lifted

    def activate(
        self, products: np.ndarray, clamp: bool = True, base_two: bool = False
    ) -> np.ndarray:
        """Turn the products into kernel values, in place.

        `clamp` may be false where no exponent can be below `LOWEST_EXPONENT`. With `base_two`,
        the products of an rbf kernel have been divided by ln 2.
        """
        if self.name == "rbf":
            if clamp:
                products.clip(LOWEST_EXPONENT, 1, out=products)
            (np.exp2 if base_two else np.exp)(products, out=products)
        elif self.name == "sigmoid":
            np.tanh(products, out=products)
        elif self.name == "poly" and self.degree > 1:
            base = products.copy()  # np.power is many times slower than multiplying
            for _ in range(self.degree - 1):
                products *= base
        return products


def lift_points(points: np.ndarray) -> np.ndarray:
    """(bands + 2, n): the columns of `points`, each followed by a 1 and its squared norm."""
    lifted = np.empty((len(points) + 2, points.shape[1]), points.dtype)
    lifted[:-2] = points
    lifted[-2] = 1
    np.einsum("ij,ij->j", lifted[:-2], lifted[:-2], out=lifted[-1])
    return lifted
