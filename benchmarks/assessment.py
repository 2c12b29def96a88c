"""`accuracy` and `validationsample` on a whole Sentinel-2 tile, beside one read of the map.

tools/run python -m benchmarks.assessment time
tools/run python -m benchmarks.assessment memory
tools/run python -m benchmarks.assessment raster
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools.geofiles import box, point, read_raster, write_features, write_raster
from tools.headless import run_algorithm

from .commandline import cost_of_run
from .measure import best_seconds, machine, print_table

SIDE = 10_980
FIELD = 30  # pixels across a patch of one class
MAPS = {  # classes, the share of stray pixels, and the file's layout
    "speckled, tiles": (8, 0.1, ["TILED=YES"]),
    "speckled, strips": (8, 0.1, []),
    "speckled, tiles, 27 classes": (27, 0.1, ["TILED=YES"]),
    "smooth, tiles": (8, 0.0, ["TILED=YES"]),
}
Run = tuple[str, str, dict[str, Any]]


def make_runs(
    folder: Path, classes: int, speckle: float, layout: list[str], side: int = SIDE
) -> list[Run]:
    """A map of square fields with a share of stray pixels, and (title, algorithm, inputs) on it."""
    rng = np.random.default_rng(0)
    fields = rng.integers(1, classes + 1, (side // FIELD, side // FIELD), np.uint8)
    codes = fields.repeat(FIELD, 0).repeat(FIELD, 1)
    stray = rng.integers(codes.size, size=int(speckle * codes.size))
    codes.flat[stray] = rng.integers(1, classes + 1, len(stray))
    raster = write_raster(folder / "map.tif", codes, 0, options=["COMPRESS=DEFLATE", *layout])
    places = rng.integers(len(fields), size=(1000, 2)).tolist()
    shapes = {
        "1,000 points": lambda row, column: point(row + 9, column + 9),
        "1,000 polygons": lambda row, column: box(row + 5, column + 5, 20, 20),
    }
    sample = {"INPUT": raster, "COUNT": 1000, "OUTPUT": folder / "sample.gpkg"}
    runs: list[Run] = [("validationsample, 1,000 points", "validationsample", sample)]
    for number, (title, shape) in enumerate(shapes.items()):
        features = [(shape(r * FIELD, c * FIELD), {"label": int(fields[r, c])}) for r, c in places]
        reference = write_features(folder / f"reference{number}.gpkg", features)
        inputs = {"INPUT": raster, "REFERENCE": reference, "OUTPUT_JSON": folder / "result.json"}
        runs.append((f"accuracy, {title}", "accuracy", inputs))
    return runs


def beyond_qgis(runs: list[Run]) -> Iterator[tuple[str, float, float]]:
    """Seconds and peak megabytes of each run in qgis_process, above those of QGIS alone."""
    qgis = np.array(cost_of_run("native:raisemessage", MESSAGE="idle"))
    for title, algorithm, inputs in runs:
        if algorithm == "accuracy":
            inputs = inputs | {"OUTPUT_REPORT": inputs["OUTPUT_JSON"].with_suffix(".html")}
        yield title, *(cost_of_run(algorithm, **inputs) - qgis)


def raster_run(folder: Path) -> Run:
    """A reference raster that labels every pixel of the map."""
    (folder / "truth").mkdir()
    truth = make_runs(folder / "truth", *MAPS["smooth, tiles"])[0][2]["INPUT"]
    inputs = make_runs(folder, *MAPS["speckled, tiles"])[1][2]
    del inputs["REFERENCE"]
    return "accuracy, every pixel labelled", "accuracy", inputs | {"REFERENCE_RASTER": truth}


def time_rows() -> Iterator[list[Any]]:
    for name, settings in MAPS.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = make_runs(Path(folder), *settings)
            read = best_seconds(partial(read_raster, runs[0][2]["INPUT"]))
            for title, algorithm, inputs in runs:
                seconds = best_seconds(partial(run_algorithm, algorithm, **inputs))
                yield [name, title, f"{read:.2f}", f"{seconds:.2f}", seconds / read]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("time", "memory", "raster"), nargs="?", default="time")
    what = parser.parse_args().what
    print(machine())
    if what == "time":
        print_table(["map", "run", "one read (s)", "run (s)", "reads"], time_rows())
        return
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), MAPS["speckled, tiles"]
        runs = make_runs(folder, *settings) if what == "memory" else [raster_run(folder)]
        print_table(["run", "seconds beyond QGIS", "MB beyond QGIS"], beyond_qgis(runs))


if __name__ == "__main__":
    main()
