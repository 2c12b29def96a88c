"""The labelled pixels of a class raster, in connected patches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ..legend import Legend
from ..progress import Progress
from .access import RasterSource
from .classmap import ClassReader, stored_legend
from .grid import Grid, Window
from .labels import Pixels, Replay, rim_depths

# A patch wider or taller than this many pixels is cut into blocks of this size.
PATCH = 48
_WINDOW_PIXELS = 1 << 20
_BLOCK_UNITS = 1 << 62  # above the index of any pixel, which is what names a whole patch


class RasterPixels:
    """Iterate, as often as needed, for the `Pixels` of each window that has some.

    A unit is a connected patch of one class, or a block of a large patch. With no nodata value,
    0 means unlabelled, unless the raster's legend has a class 0.
    """

    def __init__(
        self,
        source: RasterSource,
        grid: Grid,
        block: tuple[int, int],
        progress: Progress,
        depth: int = 0,
    ) -> None:
        self._classes = ClassReader(source, grid)
        self._declared = stored_legend(source)
        self.zero_is_unlabelled = self._classes.nodata is None and 0 not in self._declared.codes
        self._windows = grid.windows(block, _WINDOW_PIXELS)
        self._progress, self._depth = progress, depth
        self._numbers: dict[int, int] = {}
        self._found = Replay(self._find)

    def __iter__(self) -> Iterator[Pixels]:
        return iter(self._found)

    def legend(self) -> Legend:
        """The classes met so far, with the raster's own names and colours."""
        return self._declared.describing(self._numbers)

    def _find(self) -> Iterator[Pixels]:
        for window in self._windows:
            self._progress.check()
            # With this margin a small patch is seen whole from every window that it touches.
            wider = window.grown(max(PATCH, self._depth)).within(self._classes.grid.whole)
            codes, valid = self._classes.read(wider)
            if self.zero_is_unlabelled:
                valid &= codes != 0
            inner = window.slices_in(wider)
            rows, columns = np.nonzero(valid[inner])
            if len(rows):
                at = rows + inner[0].start, columns + inner[1].start
                patches = self._patches(codes, valid)
                yield Pixels(
                    rows + window.row,
                    columns + window.column,
                    codes[at].astype(np.int64),
                    self._units(patches, codes, at, wider),
                    rim_depths(patches, self._depth)[at],
                )
        self._classes.reader.close()

    def _patches(self, codes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """(height, width): a number from 1 for each connected patch, 0 where unlabelled."""
        present = np.unique(codes[valid]).tolist()
        self._classes.refuse_too_many(len(self._numbers.keys() | set(present)))
        patches, count = np.zeros(codes.shape, np.int32), 0
        for code in present:
            self._progress.check()
            self._numbers.setdefault(code, len(self._numbers))
            member = valid & (codes == code)
            numbered, found = ndimage.label(member, np.ones((3, 3)))
            np.add(numbered, count, out=patches, where=member)
            count += found
        return patches

    def _units(
        self, patches: np.ndarray, codes: np.ndarray, at: tuple[np.ndarray, ...], wider: Window
    ) -> np.ndarray:
        rows, columns = np.nonzero(patches)
        patch = patches[rows, columns]
        low = np.full((3, patch.max() + 1), np.iinfo(np.int64).max)
        high = np.zeros((2, patch.max() + 1), np.int64)
        width = self._classes.grid.width
        index = (rows + wider.row) * width + columns + wider.column
        for axis, positions in enumerate((rows, columns)):
            np.minimum.at(low[axis], patch, positions)
            np.maximum.at(high[axis], patch, positions)
        np.minimum.at(low[2], patch, index)
        large = (high - low[:2]).max(axis=0) >= PATCH
        blocks = (at[0] + wider.row) // PATCH * width + (at[1] + wider.column) // PATCH
        known = sorted(self._numbers)
        numbers = np.array([self._numbers[code] for code in known])[
            np.searchsorted(known, codes[at])
        ]
        return np.where(
            large[patches[at]], _BLOCK_UNITS + blocks * 256 + numbers, low[2][patches[at]]
        )
