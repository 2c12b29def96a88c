"""Reading probability rasters, ours or another program's."""

from __future__ import annotations

import numpy as np

from .. import limits
from ..errors import UserError
from ..legend import LandClass, Legend, clean_label, name_key
from .access import RasterSource
from .classmap import stored_legend
from .grid import Window
from .reader import RasterReader

_SUM_SLACK = 0.05  # for probabilities that were stored with two decimals, or resampled


class ProbabilityReader:
    """A raster with a band for each class. `classes` follow the bands, and have colours."""

    def __init__(self, source: RasterSource) -> None:
        self._reader = RasterReader(source)
        self.grid, self.block, self.title = self._reader.grid, self._reader.block, source.title
        names = [band.name for band in self._reader.bands]
        remedy = "Choose the class probabilities (OUTPUT_PROBABILITY) of a classification."
        if len(names) < 2:
            raise UserError(
                f"{self.title} has one band, and probabilities have one for each class. {remedy}"
            )
        limits.refuse_above(limits.CLASSES, len(names), f"classes in {self.title}", remedy)
        self._remedy = remedy
        classes = _classes_of_bands(names, stored_legend(source))
        self.legend = Legend(tuple(sorted(classes, key=lambda item: item.code))).coloured()
        by_code = {item.code: item for item in self.legend.classes}
        self.classes = [by_code[item.code] for item in classes]

    def __enter__(self) -> ProbabilityReader:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities (classes, height, width), 0 where there are none, and where there are."""
        values = self._reader.read(window)
        total = values.sum(axis=0)
        valid = ~np.isnan(total) & (total != 0)  # clipping leaves 0 in a file with no nodata value
        wrong = valid & (np.abs(total - 1) > _SUM_SLACK)
        if wrong.any():
            raise UserError(
                f"The bands of {self.title} sum to {total[wrong][0]:g} at some pixels, and "
                f"probabilities sum to 1. {self._remedy}"
            )
        if not valid.all():
            np.copyto(values, 0, where=~valid)
        return values, valid


def _classes_of_bands(names: list[str], stored: Legend) -> list[LandClass]:
    """From the stored legend; else bands named by whole numbers are codes; else 1, 2, 3."""
    keys, known = list(map(name_key, names)), list(map(name_key, stored.titles))
    if len(known) == len(keys):
        if keys != known and len(set(keys)) == len(keys) and set(keys) == set(known):
            return [stored.classes[known.index(key)] for key in keys]  # the bands were rearranged
        return list(stored.classes)
    codes = [code for code in map(clean_label, names) if isinstance(code, int)]
    if len(set(codes)) == len(names):
        return [LandClass(code) for code in codes]
    return [LandClass(code, name) for code, name in enumerate(names, 1)]
