"""Algorithms in a process of their own, under a cap on memory and on CPU time."""

import json
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from tools.headless import plain, run_algorithm, start_qgis

ROOT = Path(__file__).resolve().parents[2]


def run_capped(runs, megabytes, seconds):
    """For each (algorithm, parameters): its `results` or `error`, CPU `seconds` and `peak` MB.

    The caps count from a started QGIS, and hold for all the runs together.
    """
    finished = subprocess.run(
        [sys.executable, "-m", "tests.support.capped", str(megabytes), str(seconds)],
        input=json.dumps(plain(runs)),
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def megabytes_of(entry):
    """A figure of this process from Linux, such as VmRSS."""
    return int(re.search(rf"{entry}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _measured(algorithm, parameters):
    from qgis.core import QgsProcessingContext, QgsProcessingException

    context = QgsProcessingContext()
    context.setMaximumThreads(2)  # every thread has a stack and buffers
    Path("/proc/self/clear_refs").write_text("5")  # forget the earlier peak
    start = time.process_time()
    try:
        outcome = {"results": run_algorithm(algorithm, context=context, **parameters)}
    except QgsProcessingException as error:
        outcome = {"error": str(error)}
    return {**outcome, "seconds": time.process_time() - start, "peak": megabytes_of("VmHWM")}


if __name__ == "__main__":
    import sklearn.svm  # noqa: F401 - its libraries reserve memory as they load

    start_qgis()
    caps = {
        resource.RLIMIT_DATA: int(megabytes_of("VmData") + int(sys.argv[1])) << 20,
        resource.RLIMIT_CPU: int(time.process_time()) + 1 + int(sys.argv[2]),
    }
    for kind, cap in caps.items():
        resource.setrlimit(kind, (cap, cap))
    print(json.dumps([_measured(*run) for run in json.load(sys.stdin)]))
