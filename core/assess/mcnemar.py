"""McNemar's test of two classifications of the same samples (Foody 2004), with clusters."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

EXACT_BELOW = 25
SIGNIFICANT_BELOW = 0.05


@dataclass(frozen=True)
class McNemar:
    """The two-sided test. `z` is positive where the first classification is the more accurate."""

    only_first: int
    only_second: int
    z: float
    p_value: float
    exact: bool
    clustered: bool
    deciding_units: int
    """The points, or clusters, in which one classification did better than the other."""


def mcnemar(
    first_correct: np.ndarray,
    second_correct: np.ndarray,
    groups: np.ndarray | None = None,
    counts: np.ndarray | None = None,
) -> McNemar:
    """Test whether two classifications are equally accurate. All arrays have shape (n,).

    Each unit, a sample or one of `groups`, has a lead d: the pixels that only the first got right,
    less those that only the second did. z = sum(d) / sqrt(sum(d²)), which for points is McNemar's
    (b - c) / sqrt(b + c). With few deciding units, p is exact: the share of all ways to flip their
    signs that gives as large a total. `counts` are the pixels that each row stands for.
    """
    counts = np.ones(len(first_correct), np.int64) if counts is None else counts
    lead = np.asarray(first_correct, np.int64) - np.asarray(second_correct, np.int64)
    wins, losses = int(counts[lead > 0].sum()), int(counts[lead < 0].sum())
    if groups is None:
        clustered, deciding, squares = False, wins + losses, float(wins + losses)
        leads = np.ones(min(deciding, EXACT_BELOW))
    else:
        unit = np.unique(groups, return_inverse=True)[1]
        clustered = bool((np.bincount(unit, counts) > 1).any())
        leads = np.bincount(unit, lead * counts)
        leads = leads[leads != 0]
        deciding, squares = len(leads), float(np.square(leads).sum())
    z = (wins - losses) / math.sqrt(squares) if deciding else 0.0
    exact = deciding < EXACT_BELOW
    p_value = _sign_flip_p(leads, abs(wins - losses)) if exact else math.erfc(abs(z) / math.sqrt(2))
    return McNemar(wins, losses, z, p_value, exact, clustered, deciding)


def _sign_flip_p(leads: np.ndarray, observed: int) -> float:
    """Pairs the totals of two halves, so that 2^24 patterns cost two lists of 2^12."""
    left, right = _signed_totals(leads[::2]), np.sort(_signed_totals(leads[1::2]))
    as_large = (len(right) - np.searchsorted(right, observed - left)).sum()
    return min(1.0, 2 * float(as_large) / (len(left) * len(right)))


def _signed_totals(leads: np.ndarray) -> np.ndarray:
    totals = np.zeros(1)
    for lead in leads:
        totals = np.concatenate([totals - lead, totals + lead])
    return totals
