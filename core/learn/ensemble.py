"""Ensembles of SVMs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model.expansion import Classifier
from ..model.kernels import Kernel
from ..parallel import run_all
from ..progress import Progress
from .samples import Fit, Samples
from .svm import SvmFitter
from .tuning import choose_svm_setting

METHODS = ("bagging", "single")


@dataclass(frozen=True)
class SvmEnsemble:
    """A `Learner`. A `gamma` or `cost` of None is chosen from the samples."""

    method: str = "bagging"
    members: int = 11
    combine: str = "vote"
    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 3
    cost: float | None = None

    def fit(self, samples: Samples, seed: int, progress: Progress) -> Fit:
        gamma, cost = choose_svm_setting(
            samples, self.kernel, self.degree, self.gamma, self.cost, seed, progress.part(0, 0.5)
        )
        fitter = SvmFitter(samples, Kernel(self.kernel, gamma, self.degree))
        # All draws come first, so the number of threads cannot change them.
        rng = np.random.default_rng(seed)
        draws = (
            [np.ones(len(samples))]
            if self.method == "single"
            else [bootstrap(samples.labels, rng) for _ in range(self.members)]
        )
        machines = run_all(lambda counts: fitter.fit(counts, cost), draws, progress.part(0.5, 1))
        classifier = Classifier(samples.classes, (fitter.expansion(machines),), self.combine)
        settings = {"METHOD": self.method, "MEMBERS": len(machines), "COMBINE": self.combine}
        settings |= {"KERNEL": self.kernel, "GAMMA": gamma, "COST": cost}
        return Fit(
            classifier, settings | ({"DEGREE": self.degree} if self.kernel == "poly" else {})
        )


def bootstrap(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each sample is drawn. Each class is drawn from itself, so that none is lost."""
    counts = np.zeros(len(labels))
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        counts[own] = np.bincount(rng.integers(len(own), size=len(own)), minlength=len(own))
    return counts
