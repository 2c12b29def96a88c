"""An estimate with its standard error and 95% confidence interval."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from scipy.special import stdtrit

Z_95 = 1.96  # as printed in the papers whose intervals users will compare with ours


@dataclass(frozen=True)
class Estimate:
    """A value, its standard error and its 95% interval. What cannot be estimated is NaN."""

    value: float = math.nan
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def times(self, factor: float) -> Estimate:
        """The same estimate in another unit."""
        return Estimate(*(factor * x for x in (self.value, self.se, self.low, self.high)))


@dataclass(frozen=True)
class Spread:
    """How far a figure may be out: its standard error, and the effective units behind it.

    `freedom` is the degrees of freedom of a standard error that comes from clusters.
    """

    se: float
    units: float
    freedom: float | None = None

    @property
    def clustered(self) -> bool:
        """Whether the units are clusters of pixels."""
        return self.freedom is not None

    @property
    def critical_value(self) -> float:
        """Standard errors in half an interval: normal for points, Student's t for clusters."""
        return Z_95 if self.freedom is None else float(stdtrit(max(self.freedom, 1), 0.975))


def symmetric(value: float, spread: Spread, lowest: float = 0.0) -> Estimate:
    """`value` plus or minus so many standard errors, kept between `lowest` and 1.

    A standard error of zero only says that the sample showed no variation, so it gives no interval.
    """
    if not spread.se > 0:
        return Estimate(value, spread.se)
    half = spread.critical_value * spread.se
    return Estimate(value, spread.se, max(value - half, lowest), min(value + half, 1.0))


def proportion(value: float, spread: Spread) -> Estimate:
    """Wilson's score interval, at the size of a simple random sample that would be as precise.

    Unlike a symmetric interval it keeps its coverage near 0 and 1, and has a width there.
    """
    value = min(max(value, 0.0), 1.0)
    if math.isnan(spread.se) and spread.clustered:
        return Estimate(value)
    size = spread.units
    if spread.se > 0 and spread.units > 1 and 0 < value < 1:
        size = value * (1 - value) / spread.se**2
        if not spread.clustered:  # the variance divides by n - 1, and Wilson by n
            size += 1
    pull = spread.critical_value**2 / size
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    low, high = min(centre - half, value), max(centre + half, value)
    return Estimate(value, spread.se, max(low, 0.0), min(high, 1.0))


def allowing_for_misses(estimate: Estimate, down: float, up: float) -> Estimate:
    """`estimate`, its interval widened for what a stratified sample may happen not to contain.

    One point of a large stratum can move a rare class's figure by `down` or `up`. Often no such
    point is drawn, and the standard error knows nothing of them. So where that step is large
    beside the standard error, the limit allows for the variance of one more such point, and for
    half of its step.
    """

    def reach(step: float) -> float:
        return step / 2 + Z_95 * math.hypot(estimate.se, step) if 2 * step > estimate.se else 0.0

    if estimate.se == 0 and math.isnan(estimate.low):
        estimate = replace(estimate, low=estimate.value, high=estimate.value)
    low = min(estimate.low, estimate.value - reach(down))
    high = max(estimate.high, estimate.value + reach(up))
    return Estimate(estimate.value, estimate.se, max(low, 0.0), min(high, 1.0))
