"""The report of an accuracy assessment."""

from __future__ import annotations

from functools import partial

from ..assess.accuracy import Figures
from ..assess.assessment import Assessment, Stratum
from ..assess.estimate import Z_95, Estimate
from ..wording import counted
from .charts import interval_chart
from .figures import (
    USERS_AND_PRODUCERS,
    interval,
    left_out_fact,
    matching_table,
    matrix_table,
    with_interval,
)
from .page import (
    Html,
    facts,
    headline,
    join,
    number,
    page,
    paragraph,
    percent,
    section,
    table,
    tag,
    warning,
)
from .uncertainty import uncertainty_section

_SOURCES = (
    "Olofsson et al. (2014), Remote Sensing of Environment 148:42-57: area-weighted estimates.",
    "Stehman (2014), International Journal of Remote Sensing 35:4923-4939: strata other than the "
    "map's classes.",
    "Pontius and Millones (2011): quantity and allocation disagreement.",
    "Foody (2008), International Journal of Remote Sensing 29:1817-1823: errors by quartile of "
    "confidence.",
)
_precise = partial(percent, digits=2)
_coefficient = partial(number, digits=3)


def accuracy_report(result: Assessment) -> str:
    """The whole page. The figures that lead come first."""
    by_counts, weighted = _counts_section(result), _weighted_section(result)
    return page(
        f"{result.term.capitalize()} of {result.map_name}",
        *map(warning, cautions(result)),
        _summary(result),
        *((weighted, by_counts) if result.design.known else (by_counts, weighted)),
        result.uncertainty and uncertainty_section(result, result.uncertainty),
        _data_section(result),
        _methods_section(result),
    )


def cautions(result: Assessment) -> list[str]:
    """What a reader must know before quoting any figure."""
    notes = []
    if result.is_training:
        notes.append(
            "These figures are training accuracy: the reference is the very set of samples that "
            "the map was trained on, so they overstate the map's accuracy. Do not publish them as "
            "such. Use samples that were held out of training, or draw a validation sample."
        )
    if result.matching.only_in_reference:
        notes.append(
            f"The map has no pixel of class {', '.join(result.matching.only_in_reference)}, so "
            "those reference samples all count as errors. Check for a mistyped name or code."
        )
    if pairing := result.matching.likelier_pairing(result.matrix, result.sample.units):
        share, pairs = pairing
        notes.append(
            f"The codes may not mean the same on both sides. {percent(share)} of the samples would "
            f"agree if they were paired, as reference = map, like this: {', '.join(pairs)}. If "
            "that is what they mean, use a field of names, or recode one side."
        )
    unsampled, once = result.design.unsampled, result.design.sampled_once
    if unsampled:
        area, whole = (sum(s.area for s in strata) for strata in (unsampled, result.design.strata))
        notes.append(
            f"Strata with no sample: {_names(unsampled)}. They cover {area_text(area)} "
            f"{result.area_unit} ({percent(area / whole)}), about which nothing is known. The "
            "area-weighted figures and the class areas describe only the rest."
        )
    if once:
        notes.append(
            f"Strata with only one sample: {_names(once)}. Their variance cannot be estimated, so "
            "the area-weighted intervals assume the largest that is possible."
        )
    return notes


def summary_lines(result: Assessment) -> list[str]:
    """The main figures, for the log."""
    lines = [
        f"Overall {result.term} {how}: {_precise(figures.overall.value)} "
        f"(95% interval {interval(figures.overall)}), kappa {_coefficient(figures.kappa.value)}."
        for how, figures in _in_order(result)
    ]
    return [*lines, f"From {_sample_size(result)}. {result.design.description}"]


def area_text(area: float) -> str:
    """An area, with decimals only where it is small."""
    return number(area, 2 if 0 < area < 10 else 1 if 0 < area < 100 else 0)


def _names(strata: list[Stratum]) -> str:
    return ", ".join(stratum.name for stratum in strata)


def _in_order(result: Assessment) -> list[tuple[str, Figures]]:
    both = [("by counts", result.sample), ("weighted by area", result.weighted)]
    return both[::-1] if result.design.known else both


def _sample_size(result: Assessment) -> str:
    units = counted(result.sample.units, result.unit)
    return f"{result.matrix.sum():,} pixels in {units}" if result.sample.clustered else units


def _summary(result: Assessment) -> Html:
    how, lead = _in_order(result)[0]
    rows = [
        [label, *(with_interval(getattr(f, name), show) for _, f in _in_order(result))]
        for label, name, show in (
            (f"Overall {result.term}", "overall", _precise),
            ("Kappa", "kappa", _coefficient),
            ("Quantity disagreement", "quantity", percent),
            ("Allocation disagreement", "allocation", percent),
        )
    ]
    return join(
        [
            headline(
                f"Overall {result.term}, {how}",
                _precise(lead.overall.value),
                f"95% interval: {interval(lead.overall)}",
            ),
            headline("Reference", counted(result.sample.units, result.unit), result.reference_name),
            headline("Classes", str(len(result.legend))),
            table(
                ["", *(label.capitalize() for label, _ in _in_order(result))],
                rows,
                "In brackets, here and below: 95% confidence intervals.",
            ),
            paragraph(
                "The two columns can differ because counts give every sample the same weight, "
                "while weighting gives each stratum its share of the map. Weighting needs a "
                f"probability sample. {result.design.description}"
            ),
        ]
    )


def _class_table(result: Assessment, figures: Figures) -> Html:
    columns = figures.users, figures.producers, figures.f1
    return table(
        ["Class", f"User's {result.term}", f"Producer's {result.term}", "F1"],
        ([name, *map(with_interval, row)] for name, *row in zip(result.legend.titles, *columns)),
        f"{USERS_AND_PRODUCERS} n/a: the sample cannot tell.",
    )


def _class_chart(result: Assessment) -> Html:
    how, figures = _in_order(result)[0]
    return interval_chart(
        result.legend.titles,
        {"User's": figures.users, "Producer's": figures.producers},
        f"{result.term.capitalize()} (%)",
        f"{result.term.capitalize()} of each class, {how}, with 95% intervals.",
    )


def _counts_section(result: Assessment) -> Html:
    return section(
        f"{result.term.capitalize()} by counts",
        matrix_table(result.matrix, result.legend.titles, "Cells count pixels."),
        _class_table(result, result.sample),
        None if result.design.known else _class_chart(result),
    )


def _weighted_section(result: Assessment) -> Html:
    def share(value: float) -> str:
        return "<0.01" if 0 < value < 0.00005 else number(100 * value, 2)

    proviso = paragraph(
        "These figures hold only if the reference was drawn at random, over the whole map or "
        "within each of its classes. Sites that were picked for being clear examples were not."
    )
    return section(
        f"Class areas, and {result.term} weighted by area",
        None if result.design.known else proviso,
        _area_table(result),
        _class_table(result, result.weighted),
        _class_chart(result) if result.design.known else None,
        matrix_table(
            result.weighted.proportions, result.legend.titles, "Cells are percent of area.", share
        ),
    )


def _area_table(result: Assessment) -> Html:
    def cells(area: Estimate) -> list[str]:
        return [*map(area_text, (area.value, area.se, Z_95 * area.se)), interval(area, area_text)]

    unit = result.area_unit
    header = ["Class", f"Mapped ({unit})", f"Estimated ({unit})", "Standard error", "± 1.96 SE"]
    rows = zip(result.legend.titles, result.mapped_area, result.weighted.area)
    return table(
        [*header, "95% interval"],
        ([name, area_text(mapped), *cells(area)] for name, mapped, area in rows),
        "The estimate corrects the mapped area for the map's errors. The interval is wider than "
        "the customary ± 1.96 SE where that would miss too often: for rare classes, and polygons.",
    )


def _data_section(result: Assessment) -> Html:
    unit, strata = result.area_unit, result.design.strata
    whole = sum(stratum.area for stratum in strata)
    return section(
        "What was assessed",
        facts(
            [
                ("Map", result.map_name),
                ("Mapped", f"{area_text(result.mapped_area.sum())} {unit}"),
                ("Unmapped (nodata)", f"{area_text(result.unmapped_area)} {unit}"),
                ("Reference", result.reference_name),
                ("Used", _sample_size(result)),
                left_out_fact(result.left_out),
            ]
        ),
        matching_table(result.matching),
        table(
            ["Stratum", f"Area ({unit})", "Weight", result.unit.capitalize()],
            (
                [s.name, area_text(s.area), _precise(s.area / whole), number(s.units)]
                for s in strata
            ),
        ),
    )


def _methods_section(result: Assessment) -> Html:
    clusters = (
        f"The pixels within one of the {result.unit} are alike, so intervals count {result.unit}, "
        "not pixels: cluster-robust standard errors, with Student's t. "
    )
    areas = "Areas are measured on the ellipsoid, so they can differ from pixels × nominal size."
    return section(
        "Methods",
        paragraph(
            clusters if result.sample.clustered else None,
            "Intervals of accuracies are Wilson's, at the effective sample size. The reference "
            "labels are taken to be right. ",
            areas if result.area_unit == "ha" else "The map has no CRS, so areas are in pixels.",
            " Computed by KernelCover for QGIS.",
        ),
        tag("ul", *(tag("li", source) for source in _SOURCES), class_="caption"),
    )
