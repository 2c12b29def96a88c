"""Counting a class raster's pixels and hectares, and finding the n-th pixel of a class again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import UserError
from ..legend import LandClass, Legend
from ..progress import Progress
from .access import RasterSource
from .area import AreaMask
from .classmap import ClassReader, stored_legend
from .grid import Grid, Window, grid_of
from .ground import Ground
from .loop import process_windows
from .shapes import Shapes

_WINDOW_PIXELS = 1 << 20
_FEW_CODES = 24  # up to here, a comparison per code is faster than a histogram
_CHUNK = 1 << 15

Cell = tuple[Window, float]


@dataclass(frozen=True)
class Inventory:
    """The classified pixels of a map, in lots: a lot is one class within one cell of the grid.

    `lot_cells` (indices into `cells`), `lot_classes` (into `legend`), `lot_pixels` and
    `lot_pixel_area` have shape (lots,). `unmapped` is the area with no class.
    """

    legend: Legend
    unit: str
    unmapped: float
    cells: list[Window]
    lot_cells: np.ndarray
    lot_classes: np.ndarray
    lot_pixels: np.ndarray
    lot_pixel_area: np.ndarray

    @property
    def pixels(self) -> np.ndarray:
        """By class of `legend`."""
        return np.bincount(self.lot_classes, self.lot_pixels).astype(np.int64)

    @property
    def areas(self) -> np.ndarray:
        """By class of `legend`, in `unit`."""
        return np.bincount(self.lot_classes, self.lot_pixels * self.lot_pixel_area)


class ClassMap:
    """A class raster within an area, on its own grid or on `grid`. Use it in a `with` block.

    With `within`, it is read on that map's grid, and only where that map has a class.
    """

    def __init__(
        self,
        source: RasterSource,
        area: AreaMask | None = None,
        grid: Grid | None = None,
        within: ClassMap | None = None,
    ) -> None:
        self.source, self._within = source, within
        self.area: AreaMask | None = within.area if within else area
        self.classes: ClassReader = ClassReader(source, within.classes.grid if within else grid)
        self._likely: list[int] = []

    def __enter__(self) -> ClassMap:
        return self

    def __exit__(self, *error: object) -> None:
        self.classes.reader.close()

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Codes (height, width), where they count, and what is inside the area (None for all)."""
        codes, valid = self.classes.read(window)
        inside = None
        if self._within:
            inside = self._within.read(window)[1]
        elif self.area:
            inside = self.area.inside(window)
        return codes, valid if inside is None else valid & inside, inside

    def inventory(self, progress: Progress) -> Inventory:
        """Read the whole map once."""
        grid, ground = self.classes.grid, Ground(self.classes.grid)
        windows = grid.windows(self.classes.block, _WINDOW_PIXELS)
        windows = [w for w in windows if not self.area or self.area.touches(w)]
        cut = dict(zip(windows, ground.cells(windows)))
        cells: list[Cell] = []
        lots: list[tuple[int, int, int]] = []
        blanks: list[int] = []
        seen: set[int] = set()

        def record(window: Window, counted: list[tuple[dict[int, int], int]]) -> None:
            for cell, (counts, blank) in zip(cut[window], counted):
                lots.extend((len(cells), code, count) for code, count in counts.items())
                cells.append(cell)
                blanks.append(blank)
                seen.update(counts)
            self.classes.refuse_too_many(len(seen))
            self._likely = sorted(seen)

        process_windows(lambda w: self._count(w, cut[w]), record, windows, progress)
        if not lots:
            where = " on the map" if self._within else " within the area" if self.area else ""
            raise UserError(f"{self.source.title} has no classified pixel{where}: all is nodata.")
        cell, code, pixels = np.array(lots, np.int64).T
        legend, pixel_area = self._legend(seen), np.array([area for _, area in cells])
        return Inventory(
            legend,
            ground.unit,
            float((pixel_area * blanks).sum()),
            [window for window, _ in cells],
            cell,
            np.searchsorted(legend.codes, code),
            pixels,
            pixel_area[cell],
        )

    def locate(
        self, inventory: Inventory, lots: np.ndarray, ranks: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns (n,) of the pixels that come at `ranks` within `lots`."""
        wanted: dict[Window, dict[int, list[int]]] = {}
        for point, lot in enumerate(lots.tolist()):
            cell = inventory.cells[inventory.lot_cells[lot]]
            wanted.setdefault(cell, {}).setdefault(lot, []).append(point)
        found = np.zeros((2, len(lots)), np.int64)
        lot_codes = inventory.legend.codes[inventory.lot_classes].tolist()

        def find(cell: Window) -> None:
            codes, counted, _ = self.read(cell)
            for lot, points in wanted[cell].items():
                flat = _nth_true((codes == lot_codes[lot]) & counted, ranks[points])
                found[:, points] = flat // cell.width + cell.row, flat % cell.width + cell.column

        process_windows(find, lambda cell, nothing: None, list(wanted), progress)
        return found[0], found[1]

    def _count(self, window: Window, cells: list[Cell]) -> list[tuple[dict[int, int], int]]:
        """For each cell, its pixels by code and its pixels with no class."""
        codes, counted, inside = self.read(window)
        result = []
        for cell, _ in cells:
            part = cell.slices_in(window)
            counts = _count_codes(codes[part], counted[part], self._likely)
            self.classes.refuse_too_many(len(counts))
            size = cell.size if inside is None else np.count_nonzero(inside[part])
            result.append((counts, int(size) - sum(counts.values())))
        return result

    def _legend(self, codes: set[int]) -> Legend:
        declared = stored_legend(self.source)
        known = {item.code: item for item in declared.classes + declared.reserved}
        return Legend(tuple(({c: LandClass(c) for c in codes} | known).values())).keeping(codes)


def open_map(source: RasterSource, area: Shapes | None, progress: Progress) -> ClassMap:
    """`source` within the polygons of `area`."""
    return ClassMap(source, AreaMask(area, grid_of(source), progress) if area else None)


def _count_codes(codes: np.ndarray, counted: np.ndarray, likely: list[int]) -> dict[int, int]:
    """Pixels by ascending code, where `counted`. `likely` are the codes to try first."""
    total = np.count_nonzero(counted)
    if len(likely) <= _FEW_CODES:
        matches = (codes == c if total == codes.size else (codes == c) & counted for c in likely)
        counts = dict(zip(likely, map(np.count_nonzero, matches)))
        if sum(counts.values()) == total:
            return {code: int(count) for code, count in counts.items() if count}
    values = codes.ravel() if total == codes.size else codes[counted]
    if values.itemsize > 2:
        present, amounts = np.unique(values, return_counts=True)
    else:
        histogram = np.bincount(values.view(f"u{values.itemsize}"))
        present = np.flatnonzero(histogram)
        present, amounts = present.astype(values.dtype), histogram[present]
    return dict(sorted(zip(present.tolist(), amounts.tolist())))


def _nth_true(flags: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """`np.flatnonzero(flags)[ranks]`, without listing every index."""
    flat = flags.ravel()
    counts = [np.count_nonzero(flat[i : i + _CHUNK]) for i in range(0, len(flat), _CHUNK)]
    before = np.cumsum([0, *counts])
    chunks, found = np.searchsorted(before, ranks, side="right") - 1, np.empty_like(ranks)
    for chunk in set(chunks.tolist()):
        indices, here = np.flatnonzero(flat[chunk * _CHUNK :][:_CHUNK]), chunks == chunk
        found[here] = chunk * _CHUNK + indices[ranks[here] - before[chunk]]
    return found
