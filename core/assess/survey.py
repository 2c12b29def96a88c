"""The variance of a weighted mean under stratified and clustered sampling.

Every accuracy figure is a smooth function of weighted means, so to first order it is the mean of
one influence value per sample. With points this gives exactly the variances of Olofsson et al.
(2014) and Stehman (2014). With clusters, such as polygons, residuals are summed within a cluster
before they are squared, and enlarged by its leverage, since a large cluster pulls the mean to it.
"""

from __future__ import annotations

import math

import numpy as np

from .estimate import Spread

_WHOLE = 1 - 1e-9  # a leverage of one, to rounding
_ROUNDING = 1e-12


class Survey:
    """Rows of a sample, each `count` like pixels that together stand for `weight` of the map.

    All arrays have shape (rows,). `group` names each row's cluster; without it, or where no
    cluster has two pixels, pixels are independent. `stratum` runs from 0, and `sampled_share`
    (strata,) is the part of each stratum's pixels that was drawn.
    """

    def __init__(
        self,
        count: np.ndarray,
        weight: np.ndarray,
        group: np.ndarray | None = None,
        stratum: np.ndarray | None = None,
        sampled_share: np.ndarray | None = None,
    ) -> None:
        self.count = count
        self.share = weight / weight.sum()
        self.stratum = np.zeros(len(count), np.intp) if stratum is None else stratum
        self.stratum_share = np.bincount(self.stratum, self.share)
        self.stratified = np.count_nonzero(self.stratum_share) > 1
        self._finite = 1.0 if sampled_share is None else 1 - sampled_share[self.stratum]
        self._group = np.arange(len(count)) if group is None else _renumbered(group)
        self.clustered = group is not None and bool(np.bincount(self._group, count).max() > 1)
        own_share = self.share / count
        if self.clustered:
            part = _renumbered(self._group * len(self.stratum_share) + self.stratum)
            own_share = np.bincount(part, self.share)[part]
        self._leverage = own_share / self.stratum_share[self.stratum]
        self.alone = self._leverage > _WHOLE
        """Rows whose unit is the only one in its stratum, which therefore shows no variance."""

    @property
    def units(self) -> int:
        """The number of independent units: clusters, or else pixels."""
        return int(self._group.max() + 1 if self.clustered else self.count.sum())

    def spread(self, influence: np.ndarray, domain: np.ndarray, unseen: float = 0.0) -> Spread:
        """The precision of the weighted mean of `influence` (rows,).

        `domain` (rows,) marks the rows that the figure is about. `unseen` is variance to add for
        the strata of one unit. The standard error is NaN if the domain holds a single unit.
        """
        residual = self.share * (influence - self._stratum_mean(influence))
        inside = self.share * domain / (self.share * domain).sum()
        freedom = None
        if self.clustered:
            by_group = np.bincount(self._group, inside)
            leverage = np.maximum(self._leverage, by_group[self._group])
            squares = np.square(np.bincount(self._group, residual * _gain(leverage)))
            variance, units = squares.sum(), 1 / np.square(by_group).sum()
            freedom = min(units - 1, _freedom(squares[by_group > 0]))
        else:
            leverage = self._leverage if self.stratified else inside / self.count
            variance = (np.square(residual * _gain(leverage)) * self._finite / self.count).sum()
            units = 1 / (np.square(inside) / self.count).sum()
        se = math.sqrt(variance + unseen) if units * _WHOLE > 1 else math.nan
        return Spread(0.0 if se < _ROUNDING else se, float(units), freedom)

    def largest_step(self, influence: np.ndarray, extreme: np.ndarray) -> float:
        """How far the mean of `influence` rises if one typical point takes its `extreme` value."""
        return float((self.share / self.count * (extreme - self._stratum_mean(influence))).max())

    def _stratum_mean(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.stratum, self.share * values)
        return sums[self.stratum] / self.stratum_share[self.stratum]


def _freedom(squares: np.ndarray) -> float:
    """Satterthwaite's degrees of freedom of a sum of squares: few, if a few clusters make it."""
    unsteadiness = len(squares) * squares.var()
    return 2 * squares.sum() ** 2 / unsteadiness if unsteadiness > 0 else math.inf


def _gain(leverage: np.ndarray) -> np.ndarray:
    """The square root of n / (n - 1), generalised to units of unequal weight."""
    return 1 / np.sqrt(np.where(leverage > _WHOLE, np.inf, 1 - leverage))


def _renumbered(ids: np.ndarray) -> np.ndarray:
    return np.unique(ids, return_inverse=True)[1]
