"""Choosing a scene's spatial context on grouped folds."""

from __future__ import annotations

from itertools import groupby

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..model.context import Context
from ..model.engine import Engine
from ..model.expansion import SOFTMAX, Classifier, Expansion, KernelBasis
from ..model.kernels import Kernel
from ..progress import Progress
from .folds import assign_folds, splits
from .samples import Samples
from .surroundings import Surroundings, Weigh
from .thinning import draw_by_class
from .tuning import best_supported, default_gamma

_FOLDS = 4
_PROXY_SAMPLES = 600
_RIDGE = 0.1
_LOG_ODDS_PER_SCORE = 4.0


def choose_context(
    samples: Samples, around: Surroundings, seed: int, progress: Progress
) -> Context:
    """The likeliest of `around.candidates`, unless another is better on held-out groups.

    Means are likeliest for points. From polygons, they can learn the insides and fail at edges.
    A least-squares SVM stands in for the learner: it is quick, and needs no scikit-learn.
    """
    are_points = np.median(np.bincount(samples.groups)[samples.groups]) == 1
    candidates = sorted(around.candidates, key=lambda c: bool(c.windows) != are_points)
    if len(candidates) == 1:
        return candidates[0]
    correct, judged = np.zeros((len(candidates), len(samples)), bool), np.zeros(len(samples), bool)
    for fold in splits(assign_folds(samples.labels, samples.groups, _FOLDS, seed)):
        progress.check()
        train, test = around.split(samples.labels, *fold)
        if not len(test):
            continue
        few, smoothed = (
            samples[train[draw_by_class(samples.labels[train], _PROXY_SAMPLES, seed)]],
            [],
        )
        for windows, alike in groupby(candidates, lambda context: context.windows):
            proxy = _least_squares_svm(around.narrowed(few, Context(windows)))
            smoothed += around.smoothed(test, list(alike), proxy)
        correct[:, test], judged[test] = np.argmax(smoothed, axis=1) == samples.labels[test], True
    return candidates[
        best_supported(correct[:, judged], samples.groups[judged], samples.weights[judged])
    ]


def _least_squares_svm(samples: Samples) -> Weigh:
    kernel = Kernel("rbf", default_gamma(samples.features))
    system = kernel.matrix(samples.values, samples.values) + np.diag(_RIDGE / samples.weights)
    targets = np.eye(samples.classes)[samples.labels] * _LOG_ODDS_PER_SCORE
    biases = targets.mean(axis=0)
    weights = cho_solve(cho_factor(system), targets - biases).T
    basis = KernelBasis(np.arange(samples.features), kernel, samples.values)
    expansion = Expansion(basis, SOFTMAX, weights[None], biases[None], np.ones(1))
    engine = Engine(Classifier(samples.classes, (expansion,), "average"))
    return lambda points: engine.predict(points)[1]
