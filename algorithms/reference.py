"""The parameters that the assessing algorithms share: the map, the reference and the area."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.errors import UserError
from ..core.progress import Progress
from . import parameters as p
from .parameters import LABEL_FIELD, Parameter, tr

if TYPE_CHECKING:
    from ..core.jobs.reference import Reference
    from ..core.jobs.weighting import Stratification
    from ..core.raster.shapes import Shapes
    from .inputs import Inputs


def map_parameter(label: str = tr("Map"), name: str = "INPUT") -> Parameter:
    return p.raster(name, label, tr("A raster of class codes, made by any program."))


def reference_parameters() -> list[Parameter]:
    raster = p.raster(
        "REFERENCE_RASTER",
        tr("Reference raster (instead of samples)"),
        tr("Class codes on any grid. Nodata is unlabelled; so is 0, if there is no nodata value."),
        optional=True,
    )
    return [
        p.features(
            "REFERENCE",
            tr("Reference samples"),
            tr("Labelled points or polygons that the map was not trained on, in any CRS."),
            optional=True,
        ),
        p.field(
            "CLASS_FIELD",
            tr("Class field"),
            tr("Class names, or the map's codes. Empty means a field named 'label'."),
            "REFERENCE",
        ),
        *p.advanced(raster),
    ]


def area_parameter() -> Parameter:
    return p.features(
        "AREA",
        tr("Area of interest"),
        tr("Only pixels whose centres lie in these polygons count."),
        p.Source.VectorPolygon,
        optional=True,
    )


def json_output() -> Parameter:
    return p.file_output(
        "OUTPUT_JSON",
        tr("All figures as JSON"),
        tr("For scripts. What cannot be estimated is null."),
        tr("JSON files (*.json)"),
    )


def check_reference(inputs: Inputs) -> None:
    layer = inputs.optional_vector("REFERENCE")
    if (layer is not None) == inputs.is_given("REFERENCE_RASTER"):
        raise UserError(
            tr("Give either reference samples (REFERENCE) or a raster (REFERENCE_RASTER).")
        )
    if layer is not None:
        if not inputs.text("CLASS_FIELD") and not layer.has_field(LABEL_FIELD):
            raise UserError(tr("Choose the class field (CLASS_FIELD) of the reference samples."))
        layer.field_index(inputs.text("CLASS_FIELD") or LABEL_FIELD)


def read_reference(
    inputs: Inputs, progress: Progress, stratum_field: str = ""
) -> tuple[Reference, Stratification]:
    """The reference, and what its features say about their strata."""
    from ..core.jobs.labelling import LabelledLayer
    from ..core.jobs.weighting import DESIGN_FIELDS, Stratification

    layer = inputs.optional_vector("REFERENCE")
    if layer is None:
        return inputs.raster("REFERENCE_RASTER"), Stratification()
    field = inputs.text("CLASS_FIELD") or LABEL_FIELD
    design = DESIGN_FIELDS if all(map(layer.has_field, DESIGN_FIELDS)) else ()
    if field.casefold() in design:
        raise UserError(
            f"The field '{field}' records how the point was drawn, not what is on the ground. "
            f"Label the points in the field '{LABEL_FIELD}', and choose that."
        )
    shapes, (labels, strata, *carried) = layer.read([field, stratum_field, *design], progress)
    given = Stratification(stratum_field, strata, carried=dict(zip(design, carried)))
    return LabelledLayer(shapes, field, labels), given


def read_area(inputs: Inputs, progress: Progress) -> Shapes | None:
    layer = inputs.optional_vector("AREA")
    return None if layer is None else layer.read([], progress)[0]
