"""Foody's experiment on the user's data: several classifiers, one training set, one test set."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..assess.accuracy import confusion_matrix, overall_accuracy
from ..assess.contest import Contest, Entry, duels
from ..blas import single_threaded_blas
from ..dependencies import require
from ..errors import UserError
from ..learn.rivals import Rival, Rivals, modules_for
from ..learn.samples import Samples
from ..model.context import Context, context_candidates
from ..outputs import PathLike, staged_outputs
from ..progress import Progress
from ..raster.stack import BandStack, Imagery
from ..report.contest import cautions, contest_data, contest_report, summary_lines
from ..report.data import json_text
from ..settings import RIVAL_TITLES, check_option
from .reference import Reference, reference_name
from .testset import TestPixels, draw_test_pixels, held_out_layer
from .trainingfeatures import read_features
from .trainingset import Sampling, draw_training_set

_PIXELS_AT_ONCE = 8192


def compare_classifiers(
    imagery: Imagery,
    sampling: Sampling,
    names: Sequence[str],
    rivals: Rivals,
    reference: Reference | None = None,
    context: str = "none",
    seed: int = 0,
    progress: Progress | None = None,
) -> Contest:
    """Train each of `names`, and test on `reference` or else on what `sampling` holds out."""
    progress, names = progress or Progress(), list(dict.fromkeys(names))
    windows = check_comparison(names, reference is not None, sampling.holdout, context)
    for module in (module for name in names for module in modules_for(name)):
        require(module)  # now, or the first classifier's time would include the import
    sampling = replace(sampling, holdout=0.0) if reference else sampling
    with BandStack(imagery, progress) as stack:
        drawn = draw_training_set(stack, sampling, stack.grid.whole, seed, progress)
        features = read_features(stack, drawn, windows, progress)
        labels = reference or held_out_layer(drawn, sampling, stack)
        test = draw_test_pixels(labels, drawn, features.reader, imagery, seed, progress)
    test = replace(test, features=features.standardised(test.features))
    places = test.matching.map_indices(drawn.legend.codes)
    results = []
    for at, name in enumerate(names):
        step = progress.part(at / len(names), (at + 1) / len(names))
        results.append(_run(name, rivals, features.samples, test, places, seed, step))
    results.sort(key=lambda result: -result[0].accuracy.value)
    contest = Contest(
        entries=[entry for entry, _ in results],
        duels=duels(np.array([correct for _, correct in results]), test.groups),
        legend=test.matching.legend,
        matching=test.matching if reference else None,
        reference_name=reference_name(reference) if reference else _held_out_name(sampling),
        training_samples=len(features.samples),
        test_pixels=len(test.labels),
        test_units=len(np.unique(test.groups)),
        left_out=test.left_out,
    )
    _log(contest, progress)
    return contest


def check_comparison(
    names: Sequence[str], has_reference: bool, holdout: float, context: str
) -> Context:
    """Refuse settings that leave nothing to compare or to test on; give the parsed `context`."""
    for name in names or [""]:
        check_option("CLASSIFIERS", name, RIVAL_TITLES)
    if not has_reference and not holdout:
        raise UserError("There is nothing to test on. Give a reference, or a HOLDOUT above 0.")
    asked, *others = context_candidates(context)
    if others:
        raise UserError(
            "Every classifier must see the same features, so CONTEXT is none, or window sizes "
            f"such as 3,7, and cannot be '{context}'."
        )
    return asked


def write_contest(
    contest: Contest, report: PathLike | None, json: PathLike | None, progress: Progress
) -> None:
    """Write whichever of the HTML report and the JSON are given a path."""
    with staged_outputs() as staging:
        if report:
            staging.write_text(report, contest_report(contest))
        if json:
            staging.write_text(json, json_text(contest_data(contest)))
        progress.check()


def _run(
    name: str,
    rivals: Rivals,
    samples: Samples,
    test: TestPixels,
    places: np.ndarray,
    seed: int,
    progress: Progress,
) -> tuple[Entry, np.ndarray]:
    """One classifier's entry, and which test pixels it got right."""
    progress.info(f"Training: {RIVAL_TITLES[name]}")
    with single_threaded_blas():
        start = time.perf_counter()
        rival = rivals.fit(name, samples, seed, progress)
        seconds = time.perf_counter() - start
        labels, speed = _predict(rival, test.features, progress)
    correct = places[labels] == test.labels
    accuracy = overall_accuracy(correct, test.groups)
    matrix = confusion_matrix(test.labels, places[labels], len(test.matching.legend))
    entry = Entry(
        name, RIVAL_TITLES[name], rival.settings, accuracy, matrix, rival.vectors, seconds, speed
    )
    return entry, correct


def _predict(rival: Rival, values: np.ndarray, progress: Progress) -> tuple[np.ndarray, float]:
    """Labels, and pixels a second. A few pixels are repeated, or only overhead would be timed."""
    filled = np.resize(values, (max(len(values), _PIXELS_AT_ONCE), values.shape[1]))
    start, parts = time.perf_counter(), []
    for at in range(0, len(filled), _PIXELS_AT_ONCE):
        progress.check()
        parts.append(rival.predict(filled[at : at + _PIXELS_AT_ONCE]))
    return np.concatenate(parts)[: len(values)], len(filled) / (time.perf_counter() - start)


def _held_out_name(sampling: Sampling) -> str:
    return f"{sampling.holdout:.0%} of each class's polygons, held out"


def _log(contest: Contest, progress: Progress) -> None:
    if contest.matching:
        progress.info(str(contest.matching))
    for omission in contest.left_out:
        progress.warn(f"Left out {omission}.")
    for caution in cautions(contest):
        progress.warn(caution)
    progress.info("\n".join(summary_lines(contest)))
