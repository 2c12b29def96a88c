"""Holding BLAS to one thread while our own threads share the cores."""

from __future__ import annotations

import ctypes
import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

# A compiled module of each package that is linked to its BLAS.
_LINKED = {"numpy": "numpy.linalg._umath_linalg", "scipy": "scipy.linalg.cython_blas"}


class _BlasLimit:
    """The limit is global, so of several runs at once the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                for get_threads, set_threads in _controls():
                    self._restore.callback(set_threads, get_threads())
                    set_threads(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._restore.close()


Control = tuple[Callable[[], int], Callable[[int], Any]]


@cache
def _controls() -> list[Control]:
    """How to read and set the thread count of each BLAS."""
    for module in _LINKED.values():
        importlib.import_module(module)  # a library must be loaded to be found
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return openblas_controls()
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [(library.get_num_threads, library.set_num_threads) for library in libraries]


def openblas_controls() -> list[Control]:
    """For a stock QGIS, which has no threadpoolctl. Its BLAS is nearly always OpenBLAS."""
    controls: list[Control] = []
    for package, module in _LINKED.items():
        linked = Path(str(importlib.import_module(module).__file__))
        # Windows does not look through a module into the libraries that its wheel brought.
        for path in [*linked.parents[2].glob(f"{package}.libs/*openblas*"), linked]:
            library = ctypes.CDLL(str(path))
            for prefix, suffix in product(("", "scipy_"), ("", "64_")):
                names = [f"{prefix}openblas_{verb}_num_threads{suffix}" for verb in ("get", "set")]
                if hasattr(library, names[0]):
                    controls.append((getattr(library, names[0]), getattr(library, names[1])))
    return controls


single_threaded_blas = _BlasLimit()
