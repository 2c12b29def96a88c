"""Everything that an assessment found, ready to be written as a report, tables or JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..legend import Legend
from ..wording import counted
from .accuracy import Figures
from .estimate import Estimate
from .matching import Matching
from .mcnemar import McNemar
from .uncertainty import Diagnostics


@dataclass(frozen=True)
class Omission:
    """`count` of `unit` ("features", "pixels") were left out of the reference, for `reason`."""

    count: int
    unit: str
    reason: str

    def __str__(self) -> str:
        return f"{counted(self.count, self.unit)}: {self.reason}"


@dataclass(frozen=True)
class Stratum:
    """One stratum, and the points or polygons that fell in it."""

    name: str
    area: float
    units: int


@dataclass(frozen=True)
class Design:
    """How the sample is weighted. `known` is false where the map's classes are only assumed."""

    description: str
    known: bool
    strata: Sequence[Stratum]

    @property
    def unsampled(self) -> list[Stratum]:
        return [stratum for stratum in self.strata if stratum.units == 0]

    @property
    def sampled_once(self) -> list[Stratum]:
        return [stratum for stratum in self.strata if stratum.units == 1]


@dataclass(frozen=True)
class Assessment:
    """One map against one reference. Arrays and lists follow the classes of `matching.legend`.

    Areas are hectares, or pixels where the map has no CRS: see `area_unit`. `unit` is the plural
    of what the intervals count, such as "polygons".
    """

    map_name: str
    reference_name: str
    matching: Matching
    matrix: np.ndarray
    sample: Figures
    weighted: Figures
    design: Design
    mapped_area: np.ndarray
    unmapped_area: float
    area_unit: str
    unit: str
    left_out: Sequence[Omission]
    is_training: bool
    uncertainty: Diagnostics | None = None

    @property
    def legend(self) -> Legend:
        return self.matching.legend

    @property
    def leading(self) -> Figures:
        """The figures to quote: weighted where the design is known, else by counts."""
        return self.weighted if self.design.known else self.sample

    @property
    def term(self) -> str:
        """What the figures may be called."""
        return "training accuracy" if self.is_training else "accuracy"


@dataclass(frozen=True)
class ComparedMap:
    """One side of a comparison. `weighted` is its accuracy under the design, if that is known."""

    name: str
    matching: Matching
    accuracy: Estimate
    producers: Sequence[tuple[str, Estimate]]
    weighted: Estimate | None
    is_training: bool


@dataclass(frozen=True)
class Comparison:
    """Two maps on the reference pixels that both classify. Differences are first minus second."""

    maps: tuple[ComparedMap, ComparedMap]
    reference_name: str
    agreement: np.ndarray
    """Pixels as (first right, first wrong) by (second right, second wrong)."""
    test: McNemar
    difference: Estimate
    weighted_difference: Estimate | None
    unit: str
    units: int
    left_out: Sequence[Omission]
