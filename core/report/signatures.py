"""Spectral signatures: each class's mean in each band."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..learn.samples import standardisation
from ..legend import Legend
from .charts import chart, plain
from .page import Html, section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_BANDS = 24
_MOST_SHADED_CLASSES = 8
_CLASSES_PER_CHART = 14  # no more colours can be told apart
_MARKERS = "osD^v"


def signature_section(
    values: np.ndarray, labels: np.ndarray, legend: Legend, bands: Sequence[str]
) -> Html:
    """From the samples' `values` (n, bands), as they are and standardised."""
    classes = np.arange(len(legend))
    means = np.array([values[labels == label].mean(axis=0, dtype=float) for label in classes])
    spreads = np.array([values[labels == label].std(axis=0, dtype=float) for label in classes])
    centre, scale = standardisation(values)
    shaded = len(legend) <= _MOST_SHADED_CLASSES
    views = (
        (
            "Band value",
            means,
            spreads * shaded,
            "The mean of each class's samples"
            + ", with one standard deviation shaded" * shaded
            + ".",
        ),
        (
            "Standard deviations from the mean",
            (means - centre) / scale,
            np.zeros_like(spreads),
            "The same means as the classifier sees them, with every band on one scale. Classes "
            "whose lines run together are the ones that it may confuse.",
        ),
    )
    parts = np.array_split(classes, math.ceil(len(classes) / _CLASSES_PER_CHART))
    charts = (
        chart(partial(_draw, legend, own, bands, label, lines, widths), caption, (9.0, 4.0))
        for label, lines, widths, caption in views
        for own in parts
    )
    return section("Spectral signatures", *charts)


def _draw(
    legend: Legend,
    classes: np.ndarray,
    bands: Sequence[str],
    label: str,
    means: np.ndarray,
    spreads: np.ndarray,
    axes: Axes,
) -> None:
    places, named = np.arange(1, len(bands) + 1), len(bands) <= _MOST_NAMED_BANDS
    lines = []
    for at in classes:
        colour, marker = legend.classes[at].colour, _MARKERS[at % len(_MARKERS)] * named
        lines += axes.plot(places, means[at], color=colour, marker=marker, ms=4, linewidth=1.4)
        low, high = means[at] - spreads[at], means[at] + spreads[at]
        axes.fill_between(places, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.update_datalim([(1, means.min()), (1, means.max())])  # one scale for all the charts
    axes.autoscale_view()
    if named:
        axes.set_xticks(places, _short(bands), rotation=30, ha="right", size=8)
    axes.set(xlabel="Band" if named else "Band, in the order used", ylabel=label)
    names = [plain(legend.titles[at]) for at in classes]
    axes.figure.legend(lines, names, loc="outside right upper", frameon=False, fontsize=9)


def _short(bands: Sequence[str]) -> list[str]:
    """Without the raster's name where all bands share it, and otherwise cut at the front."""
    rasters, _, names = zip(*(band.rpartition("' ") for band in bands))
    names = names if len(set(rasters)) == 1 else tuple(bands)
    return [plain(name if len(name) <= 24 else "…" + name[-23:]) for name in names]
