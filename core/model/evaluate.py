"""The outputs of one expansion's members for a block of pixels, as matrix products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..linalg import matmul
from .expansion import Expansion, KernelBasis, MonomialBasis, pairs_of_classes
from .kernels import LOWEST_EXPONENT, lift_points

# The basis functions of one pass stay in a core's cache between the two products.
_CACHED_VALUES = 96 << 10
_LEAST_PASS = 192


class KernelFunctions:
    """The values of a kernel basis."""

    def __init__(self, basis: KernelBasis, dtype: Any) -> None:
        self._kernel = basis.kernel
        self._lifted = basis.kernel.lift_vectors(basis.vectors.astype(float)).astype(dtype)
        longest = np.linalg.norm(basis.vectors, axis=1).max(initial=0)
        self._safe_norm = math.sqrt(-LOWEST_EXPONENT / basis.kernel.gamma) - longest

    def prepare(self, points: np.ndarray) -> np.ndarray:
        return lift_points(points)

    def fill(self, lifted: np.ndarray, out: np.ndarray) -> None:
        clamp = math.sqrt(lifted[-1].max()) > self._safe_norm
        self._kernel.activate(matmul(self._lifted, lifted, out), clamp)


class MonomialFunctions:
    """The values of a monomial basis."""

    def __init__(self, basis: MonomialBasis) -> None:
        self._degree = basis.degree

    def prepare(self, points: np.ndarray) -> np.ndarray:
        return points

    def fill(self, points: np.ndarray, out: np.ndarray) -> None:
        bands = len(points)
        out[:bands] = points
        end = bands
        for degree in range(1, self._degree):
            start = end
            for band in range(bands):
                # The terms of the degree before that have no earlier band are its last ones.
                count = math.comb(bands - band + degree - 1, degree)
                np.multiply(out[start - count : start], points[band], out=out[end : end + count])
                end += count


class Evaluator:
    """Call with points (features, n) for the outputs (outputs, members, n), in `dtype`."""

    def __init__(self, expansion: Expansion, dtype: Any = np.float32) -> None:
        self.expansion, self._dtype = expansion, dtype
        basis = expansion.basis
        self._functions = (
            KernelFunctions(basis, dtype)
            if isinstance(basis, KernelBasis)
            else MonomialFunctions(basis)
        )
        self._biases = expansion.biases.T[:, :, None].astype(dtype)
        sizes = expansion.class_sizes
        # With few outputs one dense product beats several thin ones.
        self._by_class = sizes is not None and len(sizes) > 3 and expansion.biases.size > 32
        weights = expansion.weights if self._by_class else expansion.dense_weights()
        self._weights = np.ascontiguousarray(weights.transpose(1, 0, 2), dtype).reshape(
            weights.shape[0] * weights.shape[1], len(basis)
        )
        if sizes is not None:
            self._spans = [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes))]
            self._pairs = pairs_of_classes(len(sizes))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        basis, count = self.expansion.basis, points.shape[1]
        if not np.array_equal(basis.bands, np.arange(len(points))):
            points = points[basis.bands]
        prepared = self._functions.prepare(points.astype(self._dtype, copy=False))
        groups = len(self._spans) if self._by_class else 1
        sums = np.empty((groups, len(self._weights), count), self._dtype)
        step = max(_CACHED_VALUES // max(len(basis), 1) // 64 * 64, _LEAST_PASS)
        buffer = np.empty(len(basis) * min(step, count), self._dtype)
        for start in range(0, count, step):
            part = prepared[:, start : start + step]
            values = buffer[: len(basis) * part.shape[1]].reshape(len(basis), part.shape[1])
            self._functions.fill(part, values)
            for group, span in enumerate(self._spans if self._by_class else [slice(None)]):
                matmul(self._weights[:, span], values[span], sums[group, :, start : start + step])
        shape = (*self._biases.shape[:2], count)
        outputs = self._add_halves(sums, shape) if self._by_class else sums.reshape(shape)
        outputs += self._biases
        return outputs

    def _add_halves(self, sums: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """A pair's decision is the sum over its first class's vectors and over its second's."""
        classes = len(sums)
        halves = sums.reshape(classes, classes - 1, *shape[1:])
        outputs = np.empty(shape, self._dtype)
        for first in range(classes - 1):
            pairs = slice(self._pairs[first, first], self._pairs[first, -1] + 1)
            np.add(halves[first, first:], halves[first + 1 :, first], out=outputs[pairs])
        return outputs
