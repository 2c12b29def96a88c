"""QGIS without a window, with the plugin loaded: for the tests, the demo and the benchmarks."""

from __future__ import annotations

import json
import os
import subprocess
from functools import cache
from typing import Any


@cache
def start_qgis() -> Any:
    """Start QGIS in this process, once."""
    from processing.core.Processing import Processing
    from qgis.core import QgsApplication

    import kernelcover

    application = QgsApplication([], False)
    application.initQgis()
    Processing.initialize()
    plugin = kernelcover.classFactory(None)
    plugin.initProcessing()
    return application, plugin


def run_algorithm(
    name: str, feedback: Any = None, context: Any = None, **parameters: Any
) -> dict[str, Any]:
    """`processing.run` in this process. A name without a provider is one of ours."""
    start_qgis()
    import processing

    return processing.run(_full_name(name), plain(parameters), feedback=feedback, context=context)


def qgis_process_command(name: str) -> list[str]:
    """The command that runs an algorithm or a model on JSON from its standard input."""
    _enable_plugin()
    return ["qgis_process", "run", _full_name(name), "-"]


def qgis_process_request(parameters: dict[str, Any], **further: Any) -> str:
    """The JSON for that command. `further` are its other keys, such as `project_path`."""
    return json.dumps(plain({"inputs": parameters, **further}))


def qgis_process(
    name: str, env: dict[str, str] | None = None, **parameters: Any
) -> subprocess.CompletedProcess[str]:
    """Run through qgis_process. `env` is added to the environment."""
    return subprocess.run(
        qgis_process_command(name),
        input=qgis_process_request(parameters),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
    )


def results_of(finished: subprocess.CompletedProcess[str]) -> dict[str, Any]:
    """The results of a `qgis_process` that must have succeeded."""
    if finished.returncode:
        raise RuntimeError(f"qgis_process failed:\n{finished.stderr}\n{finished.stdout}")
    return json.loads(finished.stdout)["results"]


def plain(value: Any) -> Any:
    """`value` with every path as text."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _full_name(name: str) -> str:
    return name if ":" in name or name.endswith(".model3") else f"kernelcover:{name}"


@cache
def _enable_plugin() -> None:
    # It exits with 1 if the plugin is enabled already.
    subprocess.run(
        ["qgis_process", "plugins", "enable", "kernelcover"], capture_output=True, check=False
    )
