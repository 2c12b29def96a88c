"""The pixels under labelled polygons, lines and points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..progress import Progress
from .grid import Grid, Window
from .labels import LABEL_WINDOW_PIXELS, Pixels, Replay, rim_depths
from .shapes import PlacedShapes, Shapes


class FeaturePixels:
    """Iterate, as often as needed, for the `Pixels` of each window that has some.

    A polygon gives the pixels whose centres it holds, or else the one pixel it lies on. A unit is
    one part of a geometry, and `placed.owners[unit]` is the index of that geometry. Points, and
    polygons of different classes, can give a pixel more than once: see `without_overlaps`.
    """

    def __init__(
        self,
        shapes: Shapes,
        codes: Sequence[int],
        grid: Grid,
        block: tuple[int, int],
        progress: Progress,
        depth: int = 0,
    ) -> None:
        self.placed = PlacedShapes(shapes, grid, progress)
        self._codes = np.array(codes, np.int64)[self.placed.owners]
        self._windows = self._plan(grid, block)
        self._progress, self._depth = progress, depth
        self._burnt = Replay(lambda: map(self._burn, self._windows))
        covered = np.zeros(len(self.placed), bool)
        for pixels in self._burnt:
            covered[pixels.units] = True
        parts = self.placed.near(grid.whole)
        parts = parts[~covered[parts]]
        rows, columns = self.placed.pixels_under(parts)
        spots = Pixels(rows, columns, self._codes[parts], parts, np.zeros_like(parts))
        self._spots = spots[np.argsort(rows, kind="stable")]

    def __iter__(self) -> Iterator[Pixels]:
        for burnt, window in zip(self._burnt, self._windows):
            span = np.searchsorted(self._spots.rows, [window.row, window.row + window.height])
            spots = self._spots[np.arange(*span)]
            pixels = Pixels.joined([burnt, spots[window.contains(spots.rows, spots.columns)]])
            if len(pixels):
                yield pixels

    def _plan(self, grid: Grid, block: tuple[int, int]) -> list[Window]:
        return grid.windows(block, LABEL_WINDOW_PIXELS)

    def _burn(self, window: Window) -> Pixels:
        self._progress.check()
        wider = window.grown(self._depth)
        parts = self.placed.near(wider)
        parts = parts[self.placed.dimensions[parts] > 0]
        if not len(parts):
            return Pixels.joined([])
        # Burnt in rising and in falling order of class, the two differ where classes overlap.
        parts = parts[np.argsort(self._codes[parts], kind="stable")]
        highest = self.placed.burn(parts, wider)
        found = [self._pixels_of(highest, highest >= 0, window, wider)]
        if self._codes[parts[0]] != self._codes[parts[-1]]:
            lowest = self.placed.burn(parts[::-1], wider)
            disputed = self._codes[lowest] != self._codes[highest]
            found.append(self._pixels_of(lowest, disputed, window, wider))
        return Pixels.joined(found)

    def _pixels_of(
        self, burnt: np.ndarray, wanted: np.ndarray, window: Window, wider: Window
    ) -> Pixels:
        inner = window.slices_in(wider)
        rows, columns = np.nonzero(wanted[inner])
        units = burnt[inner][rows, columns].astype(np.int64)
        depths = rim_depths(burnt, self._depth)[inner][rows, columns]
        return Pixels(rows + window.row, columns + window.column, self._codes[units], units, depths)
