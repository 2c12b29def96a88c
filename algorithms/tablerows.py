"""Features on their way into a file that a spreadsheet opens."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsField, QgsFields
from qgis.PyQt.QtCore import QMetaType

from .tablepoints import CoordinateColumns

if TYPE_CHECKING:
    from .featurefiles import Row


def suited_to(
    path: str, fields: QgsFields, kind: Qgis.WkbType, rows: Iterable[Row]
) -> tuple[QgsFields, Iterable[Row]]:
    """A table keeps no geometry, so points get the columns x and y. Text is never a formula."""
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        from ..core.report.data import csv_cell

        rows = ((shape, [csv_cell(value) for value in values]) for shape, values in rows)
    placed = CoordinateColumns.among(fields) or max(map(fields.lookupField, "xy")) >= 0
    if suffix in (".csv", ".xlsx", ".ods") and kind == Qgis.WkbType.Point and not placed:
        fields = QgsFields(fields)
        for name in "xy":
            fields.append(QgsField(name, QMetaType.Type.Double))
        rows = ((at, [*values, at.asPoint().x(), at.asPoint().y()]) for at, values in rows)
    return fields, rows
