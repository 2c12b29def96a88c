"""The report and the JSON of a comparison of classifiers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..assess.contest import Contest, Duel
from ..assess.mcnemar import SIGNIFICANT_BELOW
from ..wording import counted, settings_text
from .charts import interval_chart
from .data import ORIENTATION, estimate_data
from .figures import interval, left_out_fact, matching_table, p_text, with_interval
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

_FEW_UNITS = 25


def contest_report(contest: Contest) -> str:
    """The whole page."""
    best = contest.entries[0]
    return page(
        "Comparison of classifiers",
        *map(warning, cautions(contest)),
        headline("Highest accuracy", percent(best.accuracy.value), best.title),
        headline("Test pixels", number(contest.test_pixels), f"in {_units(contest)}"),
        headline("Training samples", number(contest.training_samples)),
        paragraph(verdict(contest)),
        _results_table(contest),
        interval_chart(
            [entry.title for entry in contest.entries],
            {"Accuracy": [entry.accuracy for entry in contest.entries]},
            "Overall accuracy (%)",
            "With 95% intervals. Two that overlap can still differ: McNemar's test decides that.",
        ),
        _duel_section(contest) if contest.duels else None,
        _class_section(contest),
        _data_section(contest),
    )


def cautions(contest: Contest) -> list[str]:
    """What a reader must know before quoting any figure."""
    notes, totals = [], contest.entries[0].matrix.sum(axis=1)
    if contest.matching and contest.matching.only_in_reference:
        missing = ", ".join(contest.matching.only_in_reference)
        notes.append(f"The training samples have no class {missing}: those pixels count as errors.")
    if untested := [title for title, total in zip(contest.legend.titles, totals) if not total]:
        notes.append(f"Not assessed, having no test pixel: {', '.join(untested)}.")
    if contest.test_units < _FEW_UNITS:
        notes.append(
            f"The test rests on {_units(contest)}, so only large differences can be significant, "
            "and other samples may rank the classifiers differently."
        )
    return notes


def verdict(contest: Contest) -> str:
    """The outcome in words."""
    best, *others = contest.entries
    if not others:
        return f"Only one classifier was run: {best.title}."
    beaten = [
        contest.entries[duel.second].title
        for duel in contest.duels
        if duel.first == 0 and duel.p_adjusted < SIGNIFICANT_BELOW
    ]
    lead = f"is significantly ahead of: {'; '.join(beaten)}" if beaten else "no significant lead"
    return (
        f"{best.title} has the highest accuracy on this test set, and {lead} (5% level, allowing "
        "for the number of tests). The highest of several figures is a little optimistic."
    )


def summary_lines(contest: Contest) -> list[str]:
    """The main figures, for the log."""
    lines = [
        f"  {entry.title}: {percent(entry.accuracy.value)} ({interval(entry.accuracy)}), "
        + (f"{counted(entry.vectors, 'vectors')}, " if entry.vectors else "")
        + f"trained in {entry.training_seconds:.3f} s"
        for entry in contest.entries
    ]
    heading = f"Accuracy on {counted(contest.test_pixels, 'pixels')} in {_units(contest)}:"
    return [heading, *lines, verdict(contest)]


def contest_data(contest: Contest) -> dict[str, Any]:
    """The content of `compareclassifiers`' JSON."""
    return {
        "classes": contest.legend.codes,
        "names": contest.legend.titles,
        "orientation": ORIENTATION,
        "reference": contest.reference_name,
        "training_samples": contest.training_samples,
        "test_pixels": contest.test_pixels,
        "units": contest.test_units,
        "left_out": contest.left_out,
        "classifiers": [
            {**vars(entry), **estimate_data("accuracy", entry.accuracy)}
            for entry in contest.entries
        ],
        "mcnemar": [
            {
                "first": contest.entries[duel.first].name,
                "second": contest.entries[duel.second].name,
                **vars(duel.test),
                "p_adjusted": duel.p_adjusted,
            }
            for duel in contest.duels
        ],
    }


def _units(contest: Contest) -> str:
    kind = "points" if contest.test_units == contest.test_pixels else "polygons"
    return counted(contest.test_units, kind)


def _lettered(contest: Contest) -> list[tuple[str, str]]:
    """Each entry's letter, which heads its columns, and its title with that letter."""
    letters = [chr(ord("A") + at) for at in range(len(contest.entries))]
    return [(key, f"{key}: {entry.title}") for key, entry in zip(letters, contest.entries)]


def _results_table(contest: Contest) -> Html:
    return table(
        ["Classifier", "Accuracy", "Vectors", "Training (s)", "Pixels a second"],
        (
            [
                title,
                with_interval(entry.accuracy),
                number(entry.vectors) if entry.vectors else "–",
                number(entry.training_seconds, 3),
                number(float(f"{entry.pixels_per_second:.2g}")),
            ]
            for (_, title), entry in zip(_lettered(contest), contest.entries)
        ),
        "Accuracy counts every test pixel alike; its 95% interval counts polygons. Training "
        "includes tuning. Pixels are classified in memory, on one thread.",
    )


def _duel_section(contest: Contest) -> Html:
    keys, titles = zip(*_lettered(contest))
    cells: list[list[object]] = [[title, *[""] * (len(keys) - 1)] for title in titles[:-1]]
    for duel in contest.duels:
        cells[duel.first][duel.second] = _duel_cell(duel)
    return section(
        "McNemar's test of each pair",
        table(
            ["", *keys[1:]],
            cells,
            "z for the row's lead over the column, and under it the two-sided p of that pair "
            "alone. Bold: significant at the 5% level after Holm's correction for "
            f"{counted(len(contest.duels), 'tests')}. The unit is the polygon, and p is exact for "
            "few of them.",
        ),
    )


def _duel_cell(duel: Duel) -> Html:
    cell = join([number(duel.test.z, 2), tag("br"), tag("small", p_text(duel.test.p_value))])
    return tag("b", cell) if duel.p_adjusted < SIGNIFICANT_BELOW else cell


def _class_section(contest: Contest) -> Html:
    totals = contest.entries[0].matrix.sum(axis=1)
    hits = np.array([entry.matrix.diagonal() for entry in contest.entries]).T
    shares = hits / np.where(totals > 0, totals, np.nan)[:, None]
    return section(
        "Class by class",
        table(
            ["Class", "Pixels", *(key for key, _ in _lettered(contest))],
            (
                [title, number(total), *map(percent, row)]
                for title, total, row in zip(contest.legend.titles, totals, shares)
            ),
            "Producer's accuracy: how much of the class each classifier found.",
        ),
    )


def _data_section(contest: Contest) -> Html:
    settings = [
        (title, settings_text(entry.settings) or "no settings")
        for (_, title), entry in zip(_lettered(contest), contest.entries)
    ]
    return section(
        "What was compared",
        facts([("Test set", contest.reference_name), left_out_fact(contest.left_out)]),
        matching_table(contest.matching) if contest.matching else None,
        facts(settings),
        paragraph(
            "All had the same standardised samples. An empty gamma or cost was chosen on folds of "
            "those alone. The tree, the network and the forest are scikit-learn's, and not tuned."
        ),
    )
