"""Geometries as arrays of straight edges, for work on very many of them at once."""

from __future__ import annotations

import struct
from dataclasses import dataclass

import numpy as np
from osgeo import ogr

from ..progress import Progress
from .access import gdal_errors
from .crs import transform_points
from .grid import Grid
from .shapes import Shapes

_HEADER, _COUNT = struct.Struct("<BI"), struct.Struct("<I")
_POINT, _LINE, _POLYGON, _COLLECTION = 1, 2, 3, 7
_BATCH = 1 << 16  # points to reproject at a time


@dataclass(frozen=True)
class Edges:
    """Vertices `x` and `y`; an edge joins vertex i to vertex `following[i]`.

    A point, and the end of a line, is followed by itself. Part j is a single point, line or
    polygon of geometry `owners[j]`, with the vertices from `starts[j]` up to `starts[j + 1]`.
    """

    x: np.ndarray
    y: np.ndarray
    following: np.ndarray
    starts: np.ndarray
    owners: np.ndarray
    is_polygon: np.ndarray


def edges_of(shapes: Shapes, grid: Grid, progress: Progress) -> Edges:
    """The edges of `shapes` in the CRS of `grid`. A vertex that has no place there is NaN."""
    parser = _Parser()
    for owner, wkb in enumerate(shapes.geometries):
        progress.check()
        if wkb:
            parser.add(wkb, owner)
    x, y = np.frombuffer(parser.coordinates, "<f8").reshape(-1, 2).T.copy()
    for start in range(0, len(x), _BATCH):
        progress.check()
        run = slice(start, start + _BATCH)
        x[run], y[run] = transform_points(x[run], y[run], shapes.crs, grid.crs)
    owners, starts, kinds = np.array(parser.parts, np.int64).reshape(-1, 3).T
    last, successor = np.array(parser.path_ends, np.int64).reshape(-1, 2).T
    following = np.arange(1, len(x) + 1)
    following[last] = successor
    return Edges(x, y, following, np.append(starts, len(x)), owners, kinds == _POLYGON)


def ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`counts[i]` numbers from each `starts[i]`, end to end, and the i of each."""
    which = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(which)) + (starts - np.cumsum(counts) + counts)[which], which


class _Parser:
    """Reads plain WKB itself, which takes a tenth of the time of OGR's objects."""

    def __init__(self) -> None:
        self.coordinates = bytearray()
        self.parts: list[tuple[int, int, int]] = []
        self.path_ends: list[tuple[int, int]] = []

    def add(self, wkb: bytes, owner: int) -> None:
        order, kind = _HEADER.unpack_from(wkb)
        self._read(wkb if order == 1 and kind < _COLLECTION else _plain(wkb), 0, owner)

    def _read(self, wkb: bytes, at: int, owner: int) -> int:
        """Take in the geometry that starts `at`, and return where it ends."""
        kind, at = _HEADER.unpack_from(wkb, at)[1], at + _HEADER.size
        if kind > _POLYGON:
            members, at = _COUNT.unpack_from(wkb, at)[0], at + _COUNT.size
            for _ in range(members):
                at = self._read(wkb, at, owner)
            return at
        first, paths = len(self.coordinates) // 16, 1
        if kind == _POLYGON:
            paths, at = _COUNT.unpack_from(wkb, at)[0], at + _COUNT.size
        for _ in range(paths):
            count, start = 1, len(self.coordinates) // 16
            if kind != _POINT:
                count, at = _COUNT.unpack_from(wkb, at)[0], at + _COUNT.size
            self.coordinates += wkb[at : at + 16 * count]
            at, last = at + 16 * count, start + count - 1
            if count:
                self.path_ends.append((last, start if kind == _POLYGON else last))
        if len(self.coordinates) // 16 > first:
            self.parts.append((owner, first, kind))
        return at


def _plain(wkb: bytes) -> bytes:
    """Little-endian, in two dimensions, and without curves, triangles or surfaces."""
    with gdal_errors():
        geometry = ogr.CreateGeometryFromWkb(wkb).GetLinearGeometry()
        geometry.FlattenTo2D()
        if geometry.GetGeometryType() > _COLLECTION:
            geometry = ogr.ForceToMultiPolygon(geometry)
        return bytes(geometry.ExportToWkb(ogr.wkbNDR))
