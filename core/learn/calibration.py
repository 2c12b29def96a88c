"""Fitting a model's confidence to held-out predictions."""

from __future__ import annotations

import numpy as np

from ..model.confidence import Confidence
from ..model.decisions import softmax
from .samples import Samples


def calibrate(samples: Samples, judged: np.ndarray, probabilities: np.ndarray) -> Confidence:
    """`probabilities` (classes, m) were predicted for the samples `judged` without their groups."""
    logs, truth = np.log(probabilities), (samples.labels[judged], np.arange(len(judged)))
    candidates = np.geomspace(0.1, 4, 40)
    losses = [np.log(s) ** 2 - np.log(softmax(s * logs)[truth]).sum() for s in candidates]
    return Confidence(float(candidates[np.argmin(losses)]))
