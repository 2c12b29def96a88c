"""zonalclasses on many parcels, beside QGIS's zonal statistics of one band.

tools/run python -m benchmarks.parcels --parcels 100000
"""

from __future__ import annotations

import argparse
import math
import tempfile
from pathlib import Path

from tools.geofiles import read_features

from .commandline import cost_of_run
from .largeinputs import write_parcels, write_probabilities
from .measure import machine, print_table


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
        own = cost_of_run("zonalclasses", PROBABILITY=raster, ZONES=zones, OUTPUT=ours)
        count_and_mean = {"RASTER_BAND": 1, "STATISTICS": [0, 2], "OUTPUT": theirs}
        peer = cost_of_run(
            "native:zonalstatisticsfb", INPUT=zones, INPUT_RASTER=raster, **count_and_mean
        )
        print(f"{arguments.parcels:,} parcels on {size:,} × {size:,} pixels. {machine()}")
        print_table(
            ["algorithm", "bands", "seconds", "MB"],
            [["zonalclasses", arguments.classes, *own], ["QGIS's zonal statistics", 1, *peer]],
        )
        print(f"\nRatio of times: {own[0] / peer[0]:.2f}")
        print(f"Largest difference between their means: {largest_difference(ours, theirs):.1g}")


if __name__ == "__main__":
    main()
