"""Parcels and probabilities of any size, for timing."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from tools.geofiles import TRANSFORM, write_features, write_raster

LAYOUT = ("TILED=YES", "INTERLEAVE=BAND", "COMPRESS=DEFLATE", "ZLEVEL=1")  # as the trainers write


def write_parcels(path: Path, count: int, side: float) -> Path:
    """A jittered lattice of parcels that are about `side` pixels across, with 12 corners each."""
    across = math.ceil(math.sqrt(count))
    lattice = np.indices((3 * across + 1,) * 2) + 0.5
    rows, columns = (
        (lattice + np.random.default_rng(0).uniform(-0.4, 0.4, lattice.shape)) * side / 3
    )
    x, y = TRANSFORM[0] + TRANSFORM[1] * columns, TRANSFORM[3] + TRANSFORM[5] * rows
    ring = np.array(
        [[0, 0, 0, 0, 1, 2, 3, 3, 3, 3, 2, 1, 0], [0, 1, 2, 3, 3, 3, 3, 2, 1, 0, 0, 0, 0]]
    )

    def outline(parcel: int) -> str:
        at = tuple(ring + 3 * np.array(divmod(parcel, across))[:, None])
        return "POLYGON ((" + ", ".join(f"{a:.2f} {b:.2f}" for a, b in zip(x[at], y[at])) + "))"

    return write_features(path, ((outline(at), {"parcel": at}) for at in range(count)))


def write_probabilities(path: Path, size: int, classes: int) -> Path:
    values = np.random.default_rng(0).random((classes, size, size), np.float32) ** 4
    return write_raster(path, values / values.sum(axis=0), options=LAYOUT)
