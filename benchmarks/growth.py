"""Time and memory of the preparing and refining algorithms, on a scene and on ten times as much.

tools/run python -m benchmarks.growth refinemap stackdates --megapixels 4
"""

from __future__ import annotations

import argparse
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from tools.geofiles import read_raster, write_raster

from .commandline import cost_of_run
from .largeinputs import LAYOUT, write_parcels
from .measure import SHARED, machine, print_table

DATES, BANDS, CLASSES = 4, 4, 6
PIXELS_PER_PARCEL = 400


class Scene:
    """Inputs of `size` × `size` pixels, with the texture of a Landsat scene repeated over them."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder, size
        landsat = read_raster(SHARED / "data/nc_landsat7/landsat_multiband.tif")
        self._bands = landsat[:BANDS, 40:400, 40:440]
        pixels = self._bands.reshape(BANDS, -1)
        centres = pixels[:, np.random.default_rng(0).choice(pixels.shape[1], CLASSES)]
        distances = np.abs(self._bands[:, None] - centres[..., None, None]).sum(axis=0)
        self._probabilities = softmax(-distances / 10, axis=0).astype(np.float32)

    def stackdates(self) -> dict[str, Any]:
        shifted = [np.roll(self._bands, 50 * date, axis=2) for date in range(DATES)]
        rows = np.arange(360)[:, None] + np.zeros(400)
        clear = [((rows + 40 * date) % 360 >= 72).astype(np.uint8) for date in range(DATES)]
        return {
            "INPUTS": [self._write(f"i{n}", x.astype(np.uint16)) for n, x in enumerate(shifted)],
            "MASK_RASTERS": [self._write(f"m{n}", mask) for n, mask in enumerate(clear)],
            "OUTPUT": self._folder / "stack.tif",
        }

    def refinemap(self) -> dict[str, Any]:
        return {
            "INPUT": self._write("map", self._probabilities.argmax(axis=0).astype(np.uint8)),
            "UNCERTAINTY": self._write("uncertainty", 1 - self._probabilities.max(axis=0)),
            "RADIUS": 2,
            "MAX_UNCERTAINTY": 0.5,
            "OUTPUT": self._folder / "refined.tif",
        }

    def zonalclasses(self) -> dict[str, Any]:
        return {**self._probability(), "ZONES": self._parcels(), "OUTPUT": self._folder / "z.gpkg"}

    def suggestsamples(self) -> dict[str, Any]:
        training = write_parcels(self._folder / "training.gpkg", 100, 20)
        return {**self._probability(), "TRAINING": training, "OUTPUT": self._folder / "next.gpkg"}

    def _probability(self) -> dict[str, Path]:
        return {"PROBABILITY": self._write("probability", self._probabilities)}

    def _parcels(self) -> Path:
        count, side = self._size**2 // PIXELS_PER_PARCEL, math.sqrt(PIXELS_PER_PARCEL)
        return write_parcels(self._folder / "parcels.gpkg", count, side)

    def _write(self, name: str, values: np.ndarray) -> Path:
        path = self._folder / f"{name}.tif"
        if not path.exists():
            rows, columns = (np.arange(self._size) % side for side in values.shape[-2:])
            write_raster(path, values.take(rows, -2).take(columns, -1), options=LAYOUT)
        return path


JOBS: dict[str, Callable[[Scene], dict[str, Any]]] = {
    job.__name__: job
    for job in (Scene.stackdates, Scene.refinemap, Scene.zonalclasses, Scene.suggestsamples)
}


def rows(names: list[str], megapixels: float) -> Iterator[list[object]]:
    for size in (megapixels, 10 * megapixels):
        with tempfile.TemporaryDirectory() as folder:
            scene = Scene(Path(folder), round(1000 * math.sqrt(size)))
            for name in names:
                yield [name, size, *cost_of_run(name, **JOBS[name](scene))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(JOBS))
    parser.add_argument("--megapixels", type=float, default=4.0)
    arguments = parser.parse_args()
    print(machine())
    header = ["algorithm", "megapixels", "seconds", "MB"]
    print_table(header, rows(arguments.algorithms, arguments.megapixels))


if __name__ == "__main__":
    main()
