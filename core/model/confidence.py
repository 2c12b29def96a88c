"""From a classifier's own probabilities to ones that can be believed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .decisions import put_ahead, softmax


@dataclass(frozen=True, eq=False)
class Confidence:
    """`sharpness` multiplies the log probabilities."""

    sharpness: float = 1.0

    def apply(
        self, points: np.ndarray, labels: np.ndarray, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Calibrated probabilities (classes, n), highest for `labels`, and which are unfamiliar."""
        calibrated = softmax(np.log(probabilities) * np.float32(self.sharpness))
        put_ahead(calibrated, labels)
        return calibrated, np.zeros(len(labels), bool)
