"""Raster layers as plain values, with what the user changed on the layer."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsPalettedRasterRenderer,
    QgsProcessingContext,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
)

from ..core.errors import UserError
from ..core.legend import LandClass, Legend
from ..core.outputs import unwritable
from ..core.progress import Progress
from ..core.raster.access import RasterSource


def wkt_of(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(Qgis.CrsWktVariant.Preferred) if crs.isValid() else ""


class RasterSnapshot:
    """Taken on the main thread; `source` may then be called on any."""

    def __init__(self, layer: QgsRasterLayer) -> None:
        provider, kind = layer.dataProvider(), layer.providerType()
        if kind not in ("gdal", "virtualraster"):
            raise UserError(
                f"'{layer.name()}' is a web map or database layer ({kind}; WMS and XYZ serve only "
                "pictures), so its band values cannot be read. Download the imagery as a file."
            )
        path, *options = provider.dataSourceUri(True).split("|option:")
        bands = range(1, layer.bandCount() + 1)
        self._source = RasterSource(
            path,
            layer.name(),
            crs=wkt_of(layer.crs()) if layer.crs() != provider.crs() else "",
            open_options=tuple(options),
            nodata_ranges={band: ranges for band in bands if (ranges := _user_nodata(layer, band))},
            nodata_ignored=tuple(
                band
                for band in bands
                if provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band)
            ),
            legend=_styled_classes(layer),
        )
        self._computed = provider.clone() if kind == "virtualraster" else None

    @property
    def stored(self) -> RasterSource | None:
        """The source, unless QGIS computes this layer on the fly."""
        return None if self._computed else self._source

    def source(
        self, folder: Path, context: QgsProcessingContext, progress: Progress
    ) -> RasterSource:
        """A computed layer is first written into `folder`."""
        if self._computed:
            path = folder / f"{id(self)}.tif"
            provider, pipe, feedback = self._computed, QgsRasterPipe(), QgsRasterBlockFeedback()
            feedback.progressChanged.connect(
                lambda _: progress.is_cancelled() and feedback.cancel()
            )
            grid = provider.xSize(), provider.ySize(), provider.extent(), provider.crs()
            pipe.set(provider.clone())
            writer = QgsRasterFileWriter(str(path))
            result = writer.writeRaster(pipe, *grid, context.transformContext(), feedback)
            progress.check()
            if result != Qgis.RasterFileWriterResult.Success:
                raise unwritable(path, f"a copy of {self._source.title} failed")
            self._source, self._computed = replace(self._source, path=path, open_options=()), None
        return self._source


def _user_nodata(layer: QgsRasterLayer, band: int) -> tuple[tuple[float, float], ...]:
    return tuple(
        (
            -math.inf if math.isnan(r.min()) else r.min(),
            math.inf if math.isnan(r.max()) else r.max(),
        )
        for r in layer.dataProvider().userNoDataValues(band)
    )


def _styled_classes(layer: QgsRasterLayer) -> Legend | None:
    renderer = layer.renderer()
    if not isinstance(renderer, QgsPalettedRasterRenderer):
        return None
    whole = {int(item.value): item for item in renderer.classes() if float(item.value).is_integer()}
    return Legend(
        tuple(
            LandClass(code, "" if item.label == str(code) else item.label, item.color.name())
            for code, item in sorted(whole.items())
        )
    )
