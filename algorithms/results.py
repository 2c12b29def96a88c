"""Where an algorithm's outputs go, and what it hands back to QGIS."""

from __future__ import annotations

import math
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType

from ..core.errors import UserError
from ..core.outputs import check_outputs, is_same_file, staged_outputs, unwritable
from ..core.raster.access import gdal_errors
from .inputs import Inputs
from .styles import Style, style_on_load
from .tablerows import suited_to
from .vectorlayers import plain_value

Row = tuple[QgsGeometry, Sequence[Any]]

_UTF8 = {"fileEncoding": "UTF-8"}
_FIELD_TYPES = {
    int: QMetaType.Type.LongLong,
    float: QMetaType.Type.Double,
    str: QMetaType.Type.QString,
}


def fields_of(columns: Mapping[str, type]) -> QgsFields:
    """Fields from names and the types int, float or str."""
    fields = QgsFields()
    for name, kind in columns.items():
        fields.append(QgsField(name, _FIELD_TYPES[kind]))
    return fields


def geometry_of(wkb: bytes) -> QgsGeometry:
    geometry = QgsGeometry()
    geometry.fromWkb(wkb)
    return geometry


class Results:
    """`values` is the algorithm's result: each wanted file's path, and what is added to it."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self._algorithm, self._parameters, self._context = algorithm, parameters, context
        self.values: dict[str, Any] = {}
        self._sinks: dict[str, str] = {}
        for definition in algorithm.destinationParameterDefinitions():
            name = definition.name()
            if definition.type() == "sink":
                self._sinks[name] = self._sink_text(name)
            elif definition.type() == "fileDestination":
                self.values[name] = algorithm.parameterAsFileOutput(parameters, name, context)
            elif self._sink_text(name):  # QGIS would try to load a batch's blank cell
                self.values[name] = algorithm.parameterAsOutputLayer(parameters, name, context)
        self.values = {name: path for name, path in self.values.items() if path}
        # Earlier outputs load on top, so that a map is not hidden by its uncertainty.
        for place, path in enumerate(reversed(self.values.values())):
            if context.willLoadLayerOnCompletion(path):
                context.layerToLoadOnCompletionDetails(path).layerSortKey = place

    def check(self, inputs: Inputs) -> None:
        """Refuse outputs that cannot be written, or would replace an input."""
        files = [self._sink_file(name) for name in self._sinks]
        check_outputs([*self.values.values(), *files], inputs.files())
        for path in filter(None, files):
            driver = QgsVectorFileWriter.driverForExtension(Path(path).suffix[1:])
            if not driver or Path(path).suffix.lower() == ".gdb":  # a folder, not a file
                raise UserError(
                    f"Cannot write a layer such as {path}. Give it the extension .gpkg."
                )
        for text in self._sinks.values():
            table = re.match(r"""ogr:dbname='(.+)' table="(.+)\"""", text)
            for layer in inputs.all_vectors() if table else ():
                same_table = table and layer.table.casefold() in ("", table[2].casefold())
                if table and same_table and is_same_file(Path(table[1]), Path(layer.file)):
                    raise UserError(
                        f"The output table {table[2]} of {table[1]} may be the input "
                        f"'{layer.name}', which would be overwritten. Choose another file."
                    )

    def path(self, name: str) -> str | None:
        """Where a raster or a file goes; None if it is skipped."""
        return self.values.get(name)

    def wants(self, name: str) -> bool:
        return bool(self.values.get(name) or self._sinks.get(name))

    def add_figure(self, name: str, value: float) -> None:
        """NaN and numpy's numbers would not survive qgis_process's JSON."""
        number = value if isinstance(value, int) else float(value)
        self.values[name] = None if math.isnan(number) else number

    def style(self, name: str, style: Style) -> None:
        if name in self.values:
            style_on_load(self._context, self.values[name], style)

    def write_features(
        self,
        name: str,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        rows: Iterable[Row],
    ) -> None:
        """Write a vector output, if it is wanted. A file appears whole or not at all."""
        if not self.wants(name):
            return
        algorithm, parameters, context = self._algorithm, self._parameters, self._context
        path = self._sink_file(name)
        try:
            if path is None:
                sink, self.values[name] = algorithm.parameterAsSink(
                    parameters, name, context, fields, kind, crs
                )
                _fill(sink, fields, rows)
                return
            fields, rows = suited_to(path, fields, kind, rows)
            # In memory first: several of GDAL's vector drivers do not notice a full disk.
            with _memory_folder() as folder:
                sink, _ = QgsProcessingUtils.createFeatureSink(
                    f"{folder}/{Path(path).name}", context, fields, kind, crs, _UTF8
                )
                try:
                    _fill(sink, fields, rows)
                finally:
                    sip.delete(sink)  # closes the file
                with staged_outputs() as staging:
                    staging.write_parts(path, _files_in(folder))
        except QgsProcessingException as error:
            raise unwritable(self._sinks[name], error) from error
        algorithm.parameterAsOutputLayer(
            {**parameters, name: self._loading(name, path)}, name, context
        )
        self.values[name] = path

    def _loading(self, name: str, path: str) -> Any:
        """The parameter's value with `path` in it, which still says whether to load the layer."""
        value = self._parameters[name]
        if not isinstance(value, QgsProcessingOutputLayerDefinition):
            return path
        definition = QgsProcessingOutputLayerDefinition(path, value.destinationProject)
        definition.destinationName = value.destinationName
        return definition

    def _sink_text(self, name: str) -> str:
        value = self._parameters.get(name)
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value = value.valueAsString(self._context.expressionContext())[0]
        return str(plain_value(value) or "")

    def _sink_file(self, name: str) -> str | None:
        """The sink's file, unless it goes to memory or into a database."""
        text = self._sinks[name]
        if text in ("", QgsProcessing.TEMPORARY_OUTPUT) or re.match(r"\w{3,}:", text):
            return None
        return text if Path(text).suffix else f"{text}.gpkg"


@contextmanager
def _memory_folder() -> Iterator[str]:
    folder = f"/vsimem/kernelcover-{uuid.uuid4().hex}"
    with gdal_errors():
        gdal.Mkdir(folder, 0o700)
    try:
        yield folder
    finally:
        with gdal_errors():
            gdal.RmdirRecursive(folder)


def _files_in(folder: str) -> dict[str, bytes]:
    with gdal_errors():
        return {
            name: bytes(gdal.VSIGetMemFileBuffer_unsafe(f"{folder}/{name}") or b"")
            for name in gdal.ReadDir(folder)
        }


def _fill(sink: QgsFeatureSink, fields: QgsFields, rows: Iterable[Row]) -> None:
    feature = QgsFeature(fields)
    for geometry, attributes in rows:
        feature.setGeometry(geometry)
        feature.setAttributes(list(attributes))
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise QgsProcessingException(sink.lastError())
    if not sink.flushBuffer():
        raise QgsProcessingException(sink.lastError())
