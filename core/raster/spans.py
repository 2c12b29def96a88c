"""The pixels in polygons as runs along the rows. Unlike burnt ones, the polygons may overlap."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .edges import Edges, ranges
from .grid import Grid, Window

_FARTHEST = 2.0**40  # pixels
_BATCH_ROWS = 1 << 17  # of all polygons together, which bounds memory however they pile up


class Spans(NamedTuple):
    """Runs of pixels from column `lefts` up to `rights` in `rows`, counted within a window."""

    owners: np.ndarray
    rows: np.ndarray
    lefts: np.ndarray
    rights: np.ndarray


class PolygonSpans:
    """A polygon holds the pixels whose centres are inside it. Neighbours never share one."""

    def __init__(self, edges: Edges, grid: Grid) -> None:
        self._edges = edges
        # Shifted so that pixel centres are whole numbers.
        self._rows, self._columns = (axis - 0.5 for axis in grid.to_pixels(edges.x, edges.y))
        extremes = np.array(
            [
                extreme.reduceat(axis, edges.starts[:-1])
                for axis in (self._rows, self._columns)
                for extreme in (np.minimum, np.maximum)
            ]
        )
        self._parts = np.flatnonzero(edges.is_polygon & (np.abs(extremes) < _FARTHEST).all(axis=0))
        self._bounds = np.ceil(extremes[:, self._parts]).astype(np.int64)

    def touches(self, window: Window) -> bool:
        """False if no pixel of `window` can be in a polygon."""
        return bool(self._near(window).any())

    def within(self, window: Window) -> Iterator[Spans]:
        """The spans of `window` in batches, none empty, by ascending owner."""
        near = self._near(window)
        top, bottom = self._bounds[:2, near].clip(window.row, window.row + window.height)
        batches = np.cumsum(bottom - top) // _BATCH_ROWS
        for parts in np.split(self._parts[near], np.flatnonzero(np.diff(batches)) + 1):
            spans = self._spans(parts, window)
            if len(spans.rows):
                yield spans

    def _near(self, window: Window) -> np.ndarray:
        top, bottom, left, right = self._bounds
        down = (bottom > window.row) & (top < window.row + window.height)
        return down & (right > window.column) & (left < window.column + window.width)

    def _spans(self, parts: np.ndarray, window: Window) -> Spans:
        starts = self._edges.starts
        one, part = ranges(starts[parts], starts[parts + 1] - starts[parts])
        other = self._edges.following[one]
        # Always from the top down, so that an edge which two polygons share gives the same numbers.
        rises = self._rows[one] > self._rows[other]
        upper, lower = np.where(rises, other, one), np.where(rises, one, other)
        first, end = (
            np.ceil(self._rows[ends]).clip(window.row, window.row + window.height).astype(np.int64)
            for ends in (upper, lower)
        )
        rows, edge = ranges(first, end - first)
        upper, lower = upper[edge], lower[edge]
        along = (rows - self._rows[upper]) / (self._rows[lower] - self._rows[upper])
        crossings = self._columns[upper] + along * (self._columns[lower] - self._columns[upper])
        columns = (np.ceil(crossings) - window.column).clip(0, window.width).astype(np.int64)
        lines = part[edge] * window.height + rows - window.row
        # A polygon crosses each row an even number of times: in, out, in, out.
        enter, leave = np.sort(lines * (window.width + 1) + columns).reshape(-1, 2).T
        enter, leave = enter[leave > enter], leave[leave > enter]
        lines, lefts = np.divmod(enter, window.width + 1)
        part, rows = np.divmod(lines, window.height)
        return Spans(self._edges.owners[parts[part]], rows, lefts, lefts + leave - enter)
