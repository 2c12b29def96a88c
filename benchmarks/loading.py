"""What the plugin adds to the start of QGIS: `tools/run python -m benchmarks.loading`."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tools.pluginzip import write_zip

from .measure import machine, print_table

RUNS = 7

# Each run needs a new interpreter. QGIS's own Processing plugin is the yardstick.
_TIMED = """
import sys, time
import qgis.gui, qgis.utils
from qgis.core import QgsApplication

application = QgsApplication([], False)
application.initQgis()
sys.path.insert(0, sys.argv[1])
start = time.perf_counter()
import kernelcover
plugin = kernelcover.classFactory(None)
plugin.initProcessing()
middle = time.perf_counter()
from processing.core.Processing import Processing
Processing.initialize()
print(1000 * (middle - start), 1000 * (time.perf_counter() - middle))
"""


def milliseconds(plugins: str) -> list[float]:
    """The time to load the plugin, and then QGIS's Processing."""
    command = [sys.executable, "-c", _TIMED, plugins]
    caching = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, env=caching, capture_output=True, text=True, check=True)
    return [float(number) for number in done.stdout.split()]


def main() -> None:
    with tempfile.TemporaryDirectory() as plugins:
        with zipfile.ZipFile(write_zip(Path(plugins))) as archive:
            archive.extractall(plugins)
        first, *later = (milliseconds(plugins) for _ in range(1 + RUNS))
    print(machine())
    print_table(
        ["start", "KernelCover, ms", "QGIS's Processing, ms"],
        [
            ["the first, which compiles the sources", *first],
            [f"median of the next {RUNS}", *map(statistics.median, zip(*later))],
        ],
    )


if __name__ == "__main__":
    main()
