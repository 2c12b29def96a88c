"""The list of algorithms."""

from __future__ import annotations

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms.accuracy import Accuracy
from .algorithms.applymodel import ApplyModel
from .algorithms.base import icon_path
from .algorithms.chains import chains
from .algorithms.compareclassifiers import CompareClassifiers
from .algorithms.comparemaps import CompareMaps
from .algorithms.refinemap import RefineMap
from .algorithms.rvm import RvmAlgorithm
from .algorithms.selectiveensemble import SelectiveEnsembleAlgorithm
from .algorithms.stackdates import StackDates
from .algorithms.suggestsamples import SuggestSamples
from .algorithms.svmensemble import SvmEnsembleAlgorithm
from .algorithms.validationsample import ValidationSampleAlgorithm
from .algorithms.zonalclasses import ZonalClasses

ALGORITHMS = (
    StackDates,
    SvmEnsembleAlgorithm,
    SelectiveEnsembleAlgorithm,
    RvmAlgorithm,
    ApplyModel,
    RefineMap,
    ZonalClasses,
    SuggestSamples,
    ValidationSampleAlgorithm,
    Accuracy,
    CompareMaps,
    CompareClassifiers,
)


class KernelCoverProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "kernelcover"

    def name(self) -> str:
        return "KernelCover"

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return icon_path("kernelcover")

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
        # A chain looks its steps up in the registry, which has a provider only once it has loaded.
        if QgsApplication.processingRegistry().providerById(self.id()):
            for chain in chains():
                self.addAlgorithm(chain)

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]
