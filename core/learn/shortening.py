"""Finding a `Shortcut` for an SVM ensemble, and testing on probes where it can be trusted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ..model.confidence import Confidence, Landmarks
from ..model.confirm import confirmer_for
from ..model.engine import Engine
from ..model.evaluate import work_per_pixel
from ..model.expansion import PAIRWISE, Classifier, Expansion, KernelBasis
from ..model.shortcut import ZONE_WIDTH, ZONES, Guesser, Shortcut, zones_of
from ..progress import Progress
from .reduction import reduced

_PROBES, _FITTING_PROBES = 16_000, 4_000
_LEAST_WORK = 5_000  # below this, reading and writing take most of the time anyway
_MOST_WORK = 2e7  # above this, the probes would take minutes
_TOLERANCE, _SHARE_BEYOND = 0.02, 0.001  # of a calibrated probability, and of the probes
# Real pixels outnumber the probes, so the log odds of the surest wrong class are raised.
_STRETCH, _SHIFT = 1.1, 0.1


def find_shortcut(
    classifier: Classifier,
    confidence: Confidence,
    values: np.ndarray,
    seed: int,
    progress: Progress,
) -> Shortcut | None:
    """The quickest shortcut, if any saves a fifth of the work. `values` are the samples'."""
    engine = Engine(classifier)
    full = sum(map(work_per_pixel, engine.expansions))
    only_svms = all(expansion.link == PAIRWISE for expansion in classifier.expansions)
    if not only_svms or not _LEAST_WORK < full < _MOST_WORK or confirmer_for(engine):
        return None
    probes = _probes(values, confidence.landmarks, np.random.default_rng(seed))
    distances, remoteness = confidence.landmarks.measure(probes)
    labels, exact = engine.predict(probes)
    calibrated, familiarity = confidence.weigh(exact, distances, remoteness)
    progress.check()
    typical = slice(0, _FITTING_PROBES // 2)
    best, least_work = None, 0.8 * full
    for parts in _stand_ins(classifier, probes):
        progress.check()
        work = sum(map(work_per_pixel, parts))
        if work < least_work:
            guessed, approximate, chances = Guesser(parts, classifier.classes)(probes)
            errors = abs(confidence.weigh(approximate, distances, remoteness)[0] - calibrated)
            loose = errors.max(axis=0) * familiarity > _TOLERANCE
            least = _least_chances(chances, guessed != labels, loose, zones_of(remoteness))
            shortcut = Shortcut(parts, least)
            work += full * np.mean(~shortcut.trusts(chances, remoteness)[typical])
            best, least_work = (shortcut, work) if work < least_work else (best, least_work)
    return best


def _probes(values: np.ndarray, landmarks: Landmarks, rng: np.random.Generator) -> np.ndarray:
    """(features, n): mixtures of two samples, with noise that reaches into every zone.

    The first ones stay close to the samples, as most pixels of an image do.
    """
    count, features = _PROBES, values.shape[1]
    values = values.astype(np.float32)
    first, second, third, fourth = (values[rng.integers(len(values), size=count)] for _ in range(4))
    # Three in five lie on the way to another sample: up to halfway, or a little the other way.
    mixed = rng.uniform(-0.1, 0.5, (count, 1)) * (rng.random((count, 1)) < 0.6)
    far = rng.random((count, 1)) * np.sqrt(ZONES * ZONE_WIDTH * np.median(landmarks.radii))
    mixed[: _FITTING_PROBES // 2] *= 0.3
    far[: _FITTING_PROBES // 2] *= 0.2
    # Half the noise runs in any direction, and half as the bands really vary together.
    noise = np.where(
        rng.random((count, 1)) < 0.5,
        rng.standard_normal((count, features), np.float32),
        (third - fourth) * np.float32(0.5**0.5),
    )
    noise *= (far / np.sqrt(features)).astype(np.float32)
    return np.ascontiguousarray((first + mixed.astype(np.float32) * (second - first) + noise).T)


def _least_chances(
    chances: np.ndarray, wrong: np.ndarray, loose: np.ndarray, zones: np.ndarray
) -> np.ndarray:
    """For each zone, a chance above that of every probe with a `wrong` class, and of nearly every
    one with `loose` probabilities, in it or nearer to the samples."""
    least = np.ones(ZONES)
    for zone in range(ZONES):
        if np.mean(zones >= zone) > 0.05:  # else too few probes to tell
            here = zones == zone
            surest = np.nan_to_num(chances[here & wrong], nan=1).max(initial=0.5)
            strays = np.sort(chances[here & loose])[::-1][int(_SHARE_BEYOND * here.sum()) :]
            least[zone] = strays.max(initial=expit(_STRETCH * logit(surest) + _SHIFT))
    return np.maximum.accumulate(least)


def _stand_ins(classifier: Classifier, probes: np.ndarray) -> list[tuple[Expansion, ...]]:
    """The members' mean decisions: on a reduced basis if there is one, and in full."""
    means = Engine(replace(classifier, combine="average")).expansions
    fewer = [_reduced(mean, probes[:, :_FITTING_PROBES], classifier.classes) for mean in means]
    any_reduced = any(few is not mean for few, mean in zip(fewer, means))
    return [_weighted(parts) for parts in ([fewer, means] if any_reduced else [means])]


def _reduced(mean: Expansion, probes: np.ndarray, classes: int) -> Expansion:
    basis = mean.basis
    if isinstance(basis, KernelBasis) and basis.kernel.name == "rbf":
        return reduced(mean, basis, probes, classes)
    return mean


def _weighted(means: list[Expansion]) -> tuple[Expansion, ...]:
    """Each scaled by its share of the votes, so that they add up to the mean of all."""
    shares = np.concatenate([mean.shares for mean in means])
    return tuple(
        replace(mean, weights=mean.weights * share, biases=mean.biases * share)
        for mean, share in zip(means, shares / shares.sum())
    )
