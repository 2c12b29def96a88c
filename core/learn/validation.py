"""Training with cross-validation: every judged sample is predicted by a fit that never saw it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model.confidence import Confidence
from ..model.engine import Engine, member_predictions
from ..parallel import run_all
from ..progress import Progress
from .calibration import calibrate
from .folds import ALWAYS_TRAINS, assign_folds, splits
from .samples import Fit, Learner, Samples

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    """Held-out predictions: `labels` (m,) for the samples `judged` (m,), which may be none.

    `member_accuracy` is that of the average single member on the same samples.
    """

    judged: np.ndarray
    labels: np.ndarray
    member_accuracy: float


@dataclass(frozen=True, eq=False)
class Trained:
    """The fit to all samples, its calibration, and the evidence for both."""

    fit: Fit
    confidence: Confidence
    validation: Validation


def train(learner: Learner, samples: Samples, seed: int, progress: Progress) -> Trained:
    """Fit `learner` to all samples, and once more without each fold of groups."""
    folds = assign_folds(samples.labels, samples.groups, FOLDS, seed)
    held_out = splits(folds)
    subsets = [np.arange(len(samples)), *(rows for rows, _ in held_out)]
    fit, *fold_fits = run_all(
        lambda rows: learner.fit(samples[rows], seed, progress.nested()), subsets, progress
    )
    labels, members_right = np.zeros(len(samples), np.intp), np.zeros(len(samples))
    probabilities = np.zeros((samples.classes, len(samples)))
    for fold_fit, (_, rows) in zip(fold_fits, held_out):
        points = samples.values[rows].T
        labels[rows], probabilities[:, rows] = Engine(fold_fit.classifier).predict(points)
        members = member_predictions(fold_fit.classifier, points)
        members_right[rows] = (members == samples.labels[rows]).mean(axis=0)
    judged = np.flatnonzero(folds != ALWAYS_TRAINS)
    confidence = calibrate(samples, judged, probabilities[:, judged])
    member_accuracy = float(members_right[judged].mean()) if len(judged) else np.nan
    return Trained(fit, confidence, Validation(judged, labels[judged], member_accuracy))
