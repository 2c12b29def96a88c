"""Reading uncertainty rasters, ours or another program's."""

from __future__ import annotations

import numpy as np

from ..errors import UserError
from ..progress import Progress
from .access import RasterSource
from .area import AreaMask
from .classmap import ClassReader
from .grid import Grid
from .reader import RasterReader

_ROUNDING = 1e-4
_MAP_SAMPLE_PIXELS = 1 << 21


def open_uncertainty(source: RasterSource, grid: Grid) -> RasterReader:
    """A reader of the one band of `source`, on `grid`."""
    reader = RasterReader(source, grid)
    if len(reader.bands) > 1:
        raise UserError(
            f"{source.title} has {len(reader.bands)} bands, and an uncertainty raster has one. "
            "It may be the probability raster: choose the uncertainty raster instead."
        )
    return reader


def as_fractions(values: np.ndarray, reader: RasterReader) -> np.ndarray:
    """Uncertainties that `reader` gave, refused unless they lie from 0 to 1. NaN stays."""
    wrong = values[np.abs(values - 0.5) > 0.5 + _ROUNDING]
    if wrong.size:
        raise UserError(
            f"The uncertainty {reader.source.title} has values such as {wrong[0]:g}. It must be 1 "
            "minus the probability of the mapped class, from 0 to 1. Rescale it with the raster "
            "calculator."
        )
    return values.clip(0, 1)


def uncertainty_sample(
    reader: RasterReader, classes: ClassReader, area: AreaMask | None, progress: Progress
) -> np.ndarray:
    """The uncertainty of the classified pixels, or of about two million spread over the map."""
    windows = reader.grid.windows(reader.block, 1 << 16)
    windows = [window for window in windows if not area or area.touches(window)]
    total = sum(window.size for window in windows)
    if total > 8 * _MAP_SAMPLE_PIXELS:
        count = max(len(windows) * 8 * _MAP_SAMPLE_PIXELS // total, min(len(windows), 100))
        chosen = np.random.default_rng(0).choice(len(windows), count, replace=False)
        windows = [windows[i] for i in sorted(chosen)]
    step = -(-sum(window.size for window in windows) // _MAP_SAMPLE_PIXELS)
    found = []
    for window in windows:
        progress.check()
        counted = classes.read(window)[1] & (area.inside(window) if area else True)
        values = reader.read(window)[0][counted][::step]
        found.append(values[~np.isnan(values)])
    return as_fractions(np.concatenate(found), reader)
