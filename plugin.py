"""Registers the provider with QGIS."""

from __future__ import annotations

from qgis.core import QgsApplication

from .provider import KernelCoverProvider


class KernelCoverPlugin:
    def __init__(self) -> None:
        self._provider: KernelCoverProvider | None = None

    def initProcessing(self) -> None:
        """qgis_process calls this, and the desktop calls `initGui`."""
        if self._provider is None:
            self._provider = KernelCoverProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            self._provider.refreshAlgorithms()  # adds the chains

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider("kernelcover")
            self._provider = None
