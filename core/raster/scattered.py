"""The pixels under features that are thinly scattered over a large map."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .featurelabels import FeaturePixels
from .grid import TILE, Grid, Window
from .inventory import WINDOW_PIXELS
from .labels import Pixels

_MOST_COVERED = 1 << 18  # pixels of a large window, which bounds memory


class ScatteredPixels(FeaturePixels):
    """The same pixels as `FeaturePixels`, in a `ClassMap`'s large windows where features are few.

    One band of classes is so quick to read that the cost lies in the number of windows, and in
    burning the empty ground between features.
    """

    def _plan(self, grid: Grid, block: tuple[int, int]) -> list[Window]:
        windows = []
        for large in grid.windows(block, WINDOW_PIXELS):
            covered = self._covered(large)
            if covered > _MOST_COVERED:
                small = super()._plan(grid.cropped(large), block)
                windows += [
                    w._replace(column=w.column + large.column, row=w.row + large.row) for w in small
                ]
            elif covered:
                windows.append(large)
        return windows

    def _covered(self, window: Window) -> int:
        """The pixels of `window` within each part's bounds, summed over the parts."""
        top, bottom, left, right = self.placed.bounds[:, self.placed.near(window)]
        heights = np.minimum(bottom + 1, window.row + window.height) - top.clip(window.row)
        widths = np.minimum(right + 1, window.column + window.width) - left.clip(window.column)
        return int((heights * widths).sum())

    def _burn(self, window: Window) -> Pixels:
        return Pixels.joined(map(super()._burn, self._occupied(window)))

    def _occupied(self, window: Window) -> Iterator[Window]:
        """In each slab of `window` that lines or polygons reach, the box that holds them."""
        parts = self.placed.near(window)
        top, bottom, left, right = self.placed.bounds[:, parts[self.placed.dimensions[parts] > 0]]
        step = TILE * max(1, TILE // window.height)
        for start in range(window.column, window.column + window.width, step) if len(top) else ():
            here = (right >= start) & (left < start + step)
            if here.any():
                box = Window.around(np.r_[top[here], bottom[here]], np.r_[left[here], right[here]])
                yield box.grown(1).within(
                    Window(start, window.row, step, window.height).within(window)
                )
