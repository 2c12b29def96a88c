"""Point symbols that stand out on the map whose colours they share."""

from __future__ import annotations

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsMarkerSymbol,
    QgsRendererCategory,
    QgsSimpleMarkerSymbolLayer,
    QgsVectorLayer,
)

from ..core.legend import Legend
from .styles import Style


def class_points(field: str, legend: Legend) -> Style:
    """Dots in the colour of the class code in `field`, each in a white ring with a dark edge."""

    def style(layer: QgsVectorLayer) -> None:
        categories = [
            QgsRendererCategory(item.code, _ringed(item.colour), item.title)
            for item in legend.coloured().classes
        ]
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))

    return style


def _ringed(colour: str) -> QgsMarkerSymbol:
    symbol = QgsMarkerSymbol.createSimple({"color": colour, "outline_style": "no", "size": "2.2"})
    ring = QgsSimpleMarkerSymbolLayer.create(
        {"color": "#ffffff", "outline_color": "#1c2329", "size": "3.4"}
    )
    ring.setLocked(True)  # it stays white when the user recolours the class
    symbol.insertSymbolLayer(0, ring)
    return symbol
