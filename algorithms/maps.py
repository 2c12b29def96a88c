"""The parameters that take a classifier's rasters as input."""

from __future__ import annotations

from . import parameters as p
from .parameters import Parameter, tr


def map_parameter(label: str = tr("Map"), name: str = "INPUT") -> Parameter:
    return p.raster(name, label, tr("A raster of class codes, made by any program."))


def uncertainty_parameter(tip: str) -> Parameter:
    return p.raster("UNCERTAINTY", tr("Uncertainty of the map"), tip, optional=True)


def probability_parameter() -> Parameter:
    return p.raster(
        "PROBABILITY",
        tr("Class probabilities"),
        tr("A band for each class, summing to 1: an optional output of every classifier."),
    )
