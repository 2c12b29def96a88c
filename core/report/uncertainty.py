"""The part of an accuracy report that puts the uncertainty layer to the test."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..assess.assessment import Assessment
from ..assess.uncertainty import Diagnostics, MaskingCurve
from .charts import BLUE, chart, reliability_chart
from .page import Html, headline, number, paragraph, percent, section, table, tag

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAIRS_SHOWN = 15
_FEW_ERRORS = 10


def uncertainty_section(result: Assessment, found: Diagnostics) -> Html:
    """Foody's quartiles, the confident errors, calibration, and what masking would gain."""
    weighting = "All but the two tables of counts are weighted by area. "
    pixels = f"{result.matrix.sum():,} {'training' if result.is_training else 'reference'} pixels"
    tested = "all" if found.count == result.matrix.sum() else f"{found.count:,} of the"
    return section(
        "Can the uncertainty be believed?",
        headline("AUROC", number(found.auroc, 3), "0.5 is chance; 1 ranks every error last"),
        headline("Calibration error", percent(found.reliability.error), "over 10 equal bins"),
        paragraph(verdict(found)),
        paragraph(
            f"Confidence is 1 minus the uncertainty. Tested on {tested} {pixels}. ",
            weighting if result.design.known else None,
        ),
        _quartile_table(found),
        reliability_chart(found.reliability),
        _masking_chart(found.masking, result.term),
        _masking_table(found.masking, result.term),
        tag("h3", "Confident misallocations"),
        _misallocation_table(found, result.legend.titles),
    )


def verdict(found: Diagnostics) -> str:
    """The diagnostics in two sentences."""
    bins, errors = found.reliability, sum(row.wrong for row in found.quartiles)
    claimed, achieved = (bins.share * bins.confidence).sum(), (bins.share * bins.accuracy).sum()
    if math.isnan(found.auroc):
        ranking = "Without both right and wrong samples, the ranking of errors cannot be tested."
    elif errors < _FEW_ERRORS:
        ranking = "There are too few errors to judge how well the uncertainty finds them."
    elif found.auroc < 0.4:
        ranking = "Errors lie where the layer is low: it may hold confidence, not uncertainty."
    else:
        grade = "well" if found.auroc >= 0.8 else "in part" if found.auroc >= 0.6 else "poorly"
        ranking = f"The uncertainty picks out the errors {grade}."
    return f"{ranking} Mean confidence is {percent(claimed)}, and {percent(achieved)} are right."


def _quartile_table(found: Diagnostics) -> Html:
    return table(
        ["Quartile", "Lowest confidence", "Highest confidence", "Misclassified", "Correct"],
        (
            [i, number(q.lowest, 4), number(q.highest, 4), number(q.wrong), number(q.right)]
            for i, q in enumerate(found.quartiles, 1)
        ),
        "Errors by quartile of confidence, the most confident first, after Foody (2008).",
    )


def _masking_chart(curve: MaskingCurve, term: str) -> Html:
    def draw(axes: Axes) -> None:
        axes.plot(100 * curve.masked, 100 * curve.accuracy, "o-", color=BLUE, markersize=3.5)
        axes.set_xlim(-2, 100)
        axes.set_ylim(top=min(axes.get_ylim()[1], 100.5))
        axes.set_xlabel("Share of the map masked (%)")
        axes.set_ylabel(f"{term.capitalize()} of the rest (%)")

    return chart(draw, f"{term.capitalize()} as the most uncertain pixels are masked.")


def _masking_table(curve: MaskingCurve, term: str) -> Html:
    steps = sorted({int(abs(curve.masked - share).argmin()) for share in (0, 0.1, 0.2, 0.3, 0.5)})
    return table(
        ["Share of the map masked", "Uncertainty above", f"{term.capitalize()} of the rest"],
        (
            [
                percent(curve.masked[i]),
                number(1 - curve.threshold[i], 3),
                percent(curve.accuracy[i]),
            ]
            for i in steps
        ),
        text_columns=0,
    )


def _misallocation_table(found: Diagnostics, names: list[str]) -> Html:
    rule = f"a confidence of {found.confident_from:.3f} (the median) or more"
    if not found.misallocations:
        return paragraph(f"No error had {rule}.")
    hidden = len(found.misallocations) - _PAIRS_SHOWN
    return table(
        ["Reference", "Mapped as", "Confident errors", "All errors", "Highest confidence"],
        (
            [
                names[pair.reference],
                names[pair.mapped],
                number(pair.confident),
                number(pair.total),
                number(pair.highest, 3),
            ]
            for pair in found.misallocations[:_PAIRS_SHOWN]
        ),
        f"Errors with {rule}. The classifier cannot tell these pairs apart and does not know it. "
        "Check their labels; if those are right, it needs other data, such as another date, more "
        "bands or texture." + (f" Lesser pairs not shown: {hidden}." if hidden > 0 else ""),
        text_columns=2,
    )
