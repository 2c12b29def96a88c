"""zonalclasses on many parcels, beside QGIS's zonal statistics of one band.

tools/run python -m benchmarks.parcels --parcels 100000
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np

from tools.geofiles import TRANSFORM, read_features, write_features, write_raster
from tools.headless import plain, qgis_process_command

from .measure import machine, print_table, seconds_and_megabytes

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


def timed(name: str, **parameters: object) -> tuple[float, float]:
    """Seconds and megabytes of one run of qgis_process, its start included."""
    request = json.dumps({"inputs": plain(parameters)})
    return seconds_and_megabytes(qgis_process_command(name), request)


def largest_difference(ours: Path, theirs: Path) -> float:
    """Between the two means of the first band, on parcels where it is the class."""
    pairs = zip(read_features(ours), read_features(theirs))
    differences = (
        abs(own["probability"] - other["_mean"])
        for (_, own), (_, other) in pairs
        if own["class"] == 1 and own["pixels"] > 1  # below that, QGIS weighs pixels by area
    )
    return max(differences, default=math.nan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parcels", type=int, default=100_000)
    parser.add_argument("--side", type=float, default=10, help="pixels across a parcel")
    parser.add_argument("--classes", type=int, default=8)
    arguments = parser.parse_args()
    size = math.ceil((math.sqrt(arguments.parcels) + 2) * arguments.side)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.gpkg"), Path(folder, "theirs.gpkg")
        zones = write_parcels(Path(folder, "parcels.gpkg"), arguments.parcels, arguments.side)
        raster = write_probabilities(Path(folder, "probability.tif"), size, arguments.classes)
        own = timed("zonalclasses", PROBABILITY=raster, ZONES=zones, OUTPUT=ours)
        count_and_mean = {"RASTER_BAND": 1, "STATISTICS": [0, 2], "OUTPUT": theirs}
        peer = timed("native:zonalstatisticsfb", INPUT=zones, INPUT_RASTER=raster, **count_and_mean)
        print(f"{arguments.parcels:,} parcels on {size:,} × {size:,} pixels. {machine()}")
        print_table(
            ["algorithm", "bands", "seconds", "MB"],
            [["zonalclasses", arguments.classes, *own], ["QGIS's zonal statistics", 1, *peer]],
        )
        print(f"\nRatio of times: {own[0] / peer[0]:.2f}")
        print(f"Largest difference between their means: {largest_difference(ours, theirs):.1g}")


if __name__ == "__main__":
    main()
