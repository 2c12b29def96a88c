"""The most doubtful pixel in each cell of a probability raster, found in flat memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..learn.suggestion import looks_unfamiliar, top_two
from ..progress import Progress
from .grid import Window
from .loop import plan_windows, process_windows
from .probability import ProbabilityReader

_MOST_CELLS = 1 << 17
_UNFAMILIAR = 2  # added to a gap, so that a cell gives an unfamiliar pixel only for want of others
_NONE = 4

_FOUND = np.dtype(
    [("score", "f4"), ("gap", "f4"), ("row", "i4"), ("column", "i4"), ("rivals", "i2", 2)]
)


@dataclass(frozen=True)
class Doubts:
    """Pixels (n,), with the bands of their two `rivals` (2, n), out of `pixels` that were open."""

    rows: np.ndarray
    columns: np.ndarray
    rivals: np.ndarray
    gaps: np.ndarray
    unfamiliar: np.ndarray
    pixels: int
    unfamiliar_pixels: int


def find_doubts(
    reader: ProbabilityReader,
    region: Window,
    is_open: Callable[[Window], np.ndarray],
    progress: Progress,
) -> Doubts:
    """Among the pixels of `region` for which `is_open` (height, width) is true.

    Cells are single pixels in a small raster, and squares in a large one. They are fixed to the
    grid, so the windows play no part in the result.
    """
    side = 1
    while region.size > _MOST_CELLS * side**2:
        side *= 2
    cells, counts = _cells_under(region, side), np.zeros(2, np.int64)
    best = np.zeros(cells.shape, _FOUND)
    best["score"] = _NONE

    def compute(window: Window) -> tuple[np.ndarray, list[int]]:
        values, valid = reader.read(window)
        return _best_by_cell(values, valid & is_open(window), window, side)

    def consume(window: Window, result: tuple[np.ndarray, list[int]]) -> None:
        found, known = result[0], best[_cells_under(window, side).slices_in(cells)]
        np.copyto(known, found, where=found["score"] < known["score"])
        counts[:] += result[1]

    planned = plan_windows(reader.grid, reader.block, len(reader.classes) + 8)
    windows = [part for window in planned if (part := window.within(region)).size]
    process_windows(compute, consume, windows, progress)
    best = best[best["score"] < _NONE]
    rivals, unfamiliar = best["rivals"].T.astype(np.int64), best["score"] >= _UNFAMILIAR
    return Doubts(best["row"], best["column"], rivals, best["gap"], unfamiliar, *counts.tolist())


def _cells_under(window: Window, side: int) -> Window:
    rows = np.array([window.row, window.row + window.height - 1])
    columns = np.array([window.column, window.column + window.width - 1])
    return Window.around(rows // side, columns // side)


def _best_by_cell(
    values: np.ndarray, usable: np.ndarray, window: Window, side: int
) -> tuple[np.ndarray, list[int]]:
    """The best pixel of each cell under `window`, and the usable and the unfamiliar pixels."""
    first, second = top_two(values)
    unfamiliar = looks_unfamiliar(first, len(values)) & usable
    cells = _cells_under(window, side)
    whole = Window(*(side * number for number in cells))
    padded = np.full(whole.shape, _NONE, np.float32)
    penalties = unfamiliar * np.uint8(_UNFAMILIAR) + ~usable * np.uint8(_NONE)
    padded[window.slices_in(whole)] = first - second + penalties
    squares = padded.reshape(cells.height, side, cells.width, side).swapaxes(1, 2)
    scores = squares.reshape(*cells.shape, -1)
    down, across = np.divmod(scores.argmin(axis=2), side)
    found = np.zeros(cells.shape, _FOUND)
    found["score"] = scores.min(axis=2)
    found["row"] = whole.row + side * np.arange(cells.height)[:, None] + down
    found["column"] = whole.column + side * np.arange(cells.width) + across
    # A cell with nothing usable may point outside the window, and is never kept.
    at = np.maximum(found["row"] - window.row, 0), np.maximum(found["column"] - window.column, 0)
    at = np.minimum(at[0], window.height - 1), np.minimum(at[1], window.width - 1)
    found["gap"] = first[at] - second[at]
    found["rivals"] = np.argsort(-np.moveaxis(values[:, at[0], at[1]], 0, 2), kind="stable")[
        ..., :2
    ]
    return found, [int(np.count_nonzero(usable)), int(np.count_nonzero(unfamiliar))]
