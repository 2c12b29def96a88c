"""kernelcover:validationsample"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsEditorWidgetSetup,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsPointXY,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)

from ..core.progress import Progress
from . import parameters as p
from .area import area_parameter, read_area
from .base import Algorithm
from .maps import map_parameter
from .parameters import LABEL_FIELD, Parameter, tr

if TYPE_CHECKING:
    from ..core.jobs.validationsample import ValidationSample
    from .inputs import Inputs
    from .results import Results, Row


class ValidationSampleAlgorithm(Algorithm):
    key = "validationsample"
    title = tr("Draw a validation sample")
    section = "assess"
    about = (
        tr("Draws random points from a class raster, for estimating its accuracy and areas."),
        tr(
            "Type each point's true class, as a name or a code, in the field 'label', and give the "
            "layer to Assess accuracy and class areas. The points carry their design, so they are "
            "weighted rightly unasked."
        ),
        tr(
            "They come shuffled, so label them in the order of 'id' and any first part is a valid "
            "sample too. What the map says is hidden in the form."
        ),
    )
    keywords = tr("sample,stratified,random,systematic,points,validation,reference,olofsson")
    figures: ClassVar[dict[str, str]] = {"SAMPLE_COUNT": tr("Points drawn")}

    def parameters(self) -> Iterable[Parameter]:
        return [
            map_parameter(),
            p.choice(
                "DESIGN",
                tr("Design"),
                tr("stratified: at random within each class. systematic: on a square lattice."),
                ("stratified", "random", "systematic"),
            ),
            p.integer(
                "COUNT",
                tr("Points, in all classes together"),
                tr("A systematic sample has about this many."),
                500,
                least=1,
            ),
            *p.advanced(area_parameter(), *_allocation_parameters(), *_size_parameters(), p.seed()),
            p.vector_output(
                "OUTPUT",
                tr("Validation sample"),
                tr("Points to label. A GeoPackage also keeps the form that hides their strata."),
                p.Source.VectorPoint,
                by_default=True,
            ),
        ]

    def execute(self, inputs: Inputs, results: Results, progress: Progress) -> None:
        from ..core.jobs.validationsample import SamplePlan, draw_sample

        plan = SamplePlan(
            inputs.choice("DESIGN"),
            inputs.choice("ALLOCATION"),
            inputs.integer("COUNT"),
            inputs.optional_integer("MIN_PER_STRATUM"),
            inputs.text("STRATUM_COUNTS"),
            inputs.optional_real("TARGET_STANDARD_ERROR"),
            inputs.text("EXPECTED_ACCURACY") or SamplePlan.expected_accuracy,
            inputs.integer("SEED"),
        )
        area = read_area(inputs, progress)
        sample = draw_sample(inputs.raster("INPUT"), plan, area, progress)
        _write(sample, results, progress)
        results.add_figure("SAMPLE_COUNT", len(sample.x))


def _allocation_parameters() -> list[Parameter]:
    return [
        p.choice(
            "ALLOCATION",
            tr("Share points among strata"),
            tr("proportional: by area, above the minimum. equal: the same for each."),
            ("proportional", "equal"),
        ),
        p.integer(
            "MIN_PER_STRATUM",
            tr("Minimum per stratum (points)"),
            tr("Empty is 50, or less if that would use over half the sample. 0 is no minimum."),
            None,
        ),
        p.text(
            "STRATUM_COUNTS",
            tr("Points per stratum (instead of a total)"),
            tr("75,75,165 in the order of the codes, or pairs such as 1=75, forest=165."),
        ),
    ]


def _size_parameters() -> list[Parameter]:
    return [
        p.real(
            "TARGET_STANDARD_ERROR",
            tr("Standard error of overall accuracy (fraction, instead of a total)"),
            tr("Such as 0.01. Sets the number of points by the formula of Olofsson et al. (2014)."),
            None,
            least=1e-6,
            most=0.5,
        ),
        p.text(
            "EXPECTED_ACCURACY",
            tr("Expected user's accuracy (fraction)"),
            tr("For that formula: one for all classes, or one each such as 0.7,0.6,0.9."),
            "0.8",
        ),
    ]


def _write(sample: ValidationSample, results: Results, progress: Progress) -> None:
    from .results import fields_of

    def rows() -> Iterator[Row]:
        points = zip(sample.x.tolist(), sample.y.tolist(), *sample.columns.values())
        for number, (x, y, *design) in enumerate(points, 1):
            progress.check()
            yield QgsGeometry.fromPointXY(QgsPointXY(x, y)), [number, None, *design]

    design = {name: type(values[0]) for name, values in sample.columns.items()}
    fields = fields_of({"id": int, LABEL_FIELD: str, **design})
    crs = QgsCoordinateReferenceSystem.fromWkt(sample.crs)
    results.write_features("OUTPUT", fields, Qgis.WkbType.Point, crs, rows())
    results.style("OUTPUT", _blind_form)
    if (path := results.path("OUTPUT") or "").lower().endswith(".gpkg"):
        _keep_form_in(path)


def _blind_form(layer: QgsVectorLayer) -> None:
    """One symbol for all, and no field on show that would give away the map's class."""
    from ..core.jobs.weighting import DESIGN_FIELDS

    ring = {"color": "0,0,0,0", "outline_color": "#ffd400", "outline_width": "0.5", "size": "3.5"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(ring)))
    layer.setDisplayExpression('"id"')
    for index, name in enumerate(layer.fields().names()):
        if name in DESIGN_FIELDS:
            layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("Hidden", {}))
        elif name == LABEL_FIELD:  # offers the labels typed so far
            layer.setEditorWidgetSetup(
                index, QgsEditorWidgetSetup("UniqueValues", {"Editable": True})
            )
    table = layer.attributeTableConfig()
    for index, column in enumerate(table.columns()):
        if column.name in DESIGN_FIELDS:
            table.setColumnHidden(index, True)
    layer.setAttributeTableConfig(table)


def _keep_form_in(path: str) -> None:
    """As the file's default style, so that it reaches whoever opens it to do the labelling."""
    layer = QgsVectorLayer(path, "", "ogr")
    _blind_form(layer)
    save = getattr(layer, "saveStyleToDatabaseV2", layer.saveStyleToDatabase)  # V2 from QGIS 3.44
    save("validation", "", True, "")
