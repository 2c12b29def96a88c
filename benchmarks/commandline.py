"""What a run costs from the command line."""

from __future__ import annotations

from tools.headless import qgis_process_command, qgis_process_request

from .measure import seconds_and_megabytes


def cost_of_run(name: str, **parameters: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one run of qgis_process, its start included."""
    return seconds_and_megabytes(qgis_process_command(name), qgis_process_request(parameters))
