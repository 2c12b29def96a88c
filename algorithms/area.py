"""The area of interest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.progress import Progress
from . import parameters as p
from .parameters import Parameter, tr

if TYPE_CHECKING:
    from ..core.raster.shapes import Shapes
    from .inputs import Inputs

_TIP = tr("Only pixels whose centres lie in these polygons count.")


def area_parameter(tip: str = _TIP) -> Parameter:
    return p.features("AREA", tr("Area of interest"), tip, p.Source.VectorPolygon, optional=True)


def read_area(inputs: Inputs, progress: Progress) -> Shapes | None:
    layer = inputs.optional_vector("AREA")
    return layer.read([], progress)[0] if layer else None
