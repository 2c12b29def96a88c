"""The classes of an earlier map or model."""

from __future__ import annotations

from pathlib import Path

from ..errors import UserError
from ..legend import Legend
from ..model.file import load_model
from ..outputs import PathLike
from ..raster.access import RasterSource
from ..raster.classmap import stored_legend


def earlier_classes(path: PathLike) -> Legend:
    """The legend of a model (.kcm) or of a class or probability raster."""
    if Path(path).suffix.lower() == ".kcm":
        return load_model(path).legend
    legend = stored_legend(RasterSource(path))
    if not legend.classes:
        raise UserError(f"{path} names no classes. Choose an earlier land-cover map or model.")
    return legend
