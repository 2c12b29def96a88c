"""Training and test samples on which learners are scored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from kernelcover.core.learn.samples import Fit, Learner, Samples, standardisation
from kernelcover.core.model.engine import Engine
from kernelcover.core.progress import Progress

from . import datasets
from .measure import SHARED
from .suite import scores


@dataclass(frozen=True)
class Problem:
    """Training samples, and test `points` (n, bands) with their `truth`."""

    samples: Samples
    points: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(
        cls, values: np.ndarray, labels: np.ndarray, points: np.ndarray, truth: np.ndarray
    ) -> Problem:
        mean, scale = standardisation(values)
        return cls(Samples.of((values - mean) / scale, labels), (points - mean) / scale, truth)

    def fit(self, learner: Learner, seed: int = 0, threads: int = 1) -> Fit:
        return learner.fit(self.samples, seed, Progress(threads=threads))

    def score(self, fit: Fit) -> tuple[float, float, int]:
        """Accuracy and calibration error in percent, before any calibration, and vectors."""
        labels, probabilities = Engine(fit.classifier).predict(self.points.T)
        accuracy, _, error = scores(labels == self.truth, probabilities.max(axis=0))
        return accuracy, error, fit.classifier.vector_count


def statlog(count: int | None = None, per_class: int | None = None, draw: int = 0) -> Problem:
    """All of Statlog's training samples, or a random `count`, or a number `per_class`."""
    values, labels = datasets.statlog("train")
    rng, rows = np.random.default_rng(draw), np.arange(len(labels))
    if count:
        rows = rng.choice(len(labels), count, replace=False)
    elif per_class:
        rows = _of_each_class(labels, per_class, rng)
    return Problem.of(values[rows], labels[rows], *datasets.statlog("test"))


def clusters(classes: int, per_class: int) -> Problem:
    """Six bands of Indian Pines, with classes by k-means and Gaussian noise of 0.25."""
    pixels = datasets.indian_pines()[0][:, np.linspace(0, 199, 6).astype(int)]
    mean, scale = standardisation(pixels)
    pixels = (pixels - mean) / scale
    labels = KMeans(classes, n_init=1, random_state=0).fit_predict(pixels)
    rng = np.random.default_rng(0)
    own, test = (_of_each_class(labels, count, rng) for count in (per_class, 3000 // classes))
    values, points = (rng.normal(pixels[rows], 0.25) for rows in (own, test))
    return Problem.of(values, labels[own], points, labels[test])


def hyperspectral() -> Problem:
    """2,000 labelled pixels of Indian Pines, tested on 3,000 others."""
    pixels, codes = datasets.indian_pines()
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes))
    own, test = rows[:2000], rows[2000:5000]
    return Problem.of(pixels[own], codes[own] - 1, pixels[test], codes[test] - 1)


def indian_pines(draw: int) -> Problem:
    """100 pixels of each class, or half of a class that has fewer; tested on 3,000 others."""
    pixels, codes = datasets.indian_pines()
    rng = np.random.default_rng(draw)
    classes = [rng.permutation(np.flatnonzero(codes == code)) for code in range(1, 17)]
    own = np.concatenate([rows[: 100 if len(rows) > 100 else len(rows) // 2] for rows in classes])
    test = rng.permutation(np.setdiff1d(np.flatnonzero(codes), own))[:3000]
    return Problem.of(pixels[own], codes[own] - 1, pixels[test], codes[test] - 1)


def ripley() -> Problem:
    """Not standardised: the published gamma is for the values as they are."""
    own, test = (
        np.loadtxt(SHARED / f"data/ripley_synth/synth.{part}.csv", delimiter=",", skiprows=1)
        for part in ("tr", "te")
    )
    return Problem(Samples.of(own[:, :2], own[:, 2]), test[:, :2], test[:, 2])


def _of_each_class(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return np.concatenate([rng.choice(own, count, replace=len(own) < count) for own in members])
