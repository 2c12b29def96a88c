"""Libraries that a stock QGIS lacks, and how to get them."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from types import ModuleType

from .errors import UserError

_PACKAGES = {"sklearn": "scikit-learn", "skfuzzy": "scikit-fuzzy", "packaging": "packaging"}


def require(module: str) -> ModuleType:
    """Import `module`, or raise a `UserError` that says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"{_advice([module.split('.')[0]])} ({error})") from error


def check_installed(*modules: str) -> None:
    """Raise that error for any of `modules` that is missing, without the time of importing it."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise UserError(_advice(missing))


def _advice(modules: list[str]) -> str:
    packages = [_PACKAGES[module] for module in modules]
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    # Inside QGIS, sys.executable is QGIS itself.
    python = f"{sys.base_prefix}/bin/python{version}"
    shell = {"win32": "In the OSGeo4W Shell", "darwin": "In Terminal"}.get(
        sys.platform, "In a shell"
    )
    command = (
        f"{'python' if sys.platform == 'win32' else python} -m pip install {' '.join(packages)}"
    )
    if sys.platform == "linux" and sys.base_prefix == "/usr":
        command += " --user --break-system-packages"
    return (
        f"This needs {' and '.join(packages)}, which this Python ({version}) does not have. "
        f"{shell}, run: {command} . Then restart QGIS. The qpip plugin can install it too. "
        "The relevance vector machine (kernelcover:rvm) works without."
    )
