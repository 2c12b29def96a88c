"""From the outcome of a training run to its report."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..assess.accuracy import Tally
from ..learn.rvm.learner import Relevance
from ..learn.selective import Selection
from ..report import selection
from ..report.signatures import signature_section
from ..report.training import TrainingSummary, training_page
from .relevance import relevance_section

if TYPE_CHECKING:
    from .train import Outcome


def training_report(outcome: Outcome) -> str:
    """One self-contained HTML page, for any of the trainers."""
    details, drawn = outcome.trained.fit.details, outcome.training_set
    if isinstance(details, Selection):
        name, cautions = "selective ensemble", selection.cautions(details)
        own = selection.selection_section(details)
    elif isinstance(details, Relevance):
        name, cautions, own = "relevance vector machine", [], relevance_section(outcome)
    else:
        name, cautions, own = "SVM ensemble", [details] if details else [], None
    signatures = signature_section(drawn.values, drawn.labels, drawn.legend, outcome.band_titles)
    return training_page(_summary(name, outcome), cautions, own, signatures)


def _summary(method: str, outcome: Outcome) -> TrainingSummary:
    drawn, model, validation = outcome.training_set, outcome.model, outcome.trained.validation
    judged = validation.judged
    ones = np.ones(len(judged), np.int64)
    return TrainingSummary(
        method=method,
        legend=model.legend,
        samples=np.bincount(drawn.labels),
        available=drawn.available,
        groups=drawn.group_counts(),
        held_out=len(drawn.held_out),
        settings=model.training["settings"],
        members=model.classifier.member_count,
        vectors=model.classifier.vector_count,
        accuracy=outcome.accuracy,
        member_accuracy=validation.member_accuracy,
        validation=Tally(
            drawn.labels[judged], validation.labels, ones, len(model.legend), drawn.groups[judged]
        ),
        unfamiliar_share=outcome.coverage.unfamiliar_share if outcome.coverage else math.nan,
    )
