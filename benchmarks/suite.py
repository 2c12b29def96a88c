"""Scores an algorithm and its settings on the scene suite, beside the peers.

tools/run python -m benchmarks.suite svmensemble CONTEXT=auto --scenes leipzig slovenia
"""

from __future__ import annotations

import argparse
import csv
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from tools.geofiles import read_raster
from tools.headless import run_algorithm

from .measure import SHARED, print_table

SUITE = SHARED / "suite"
COLUMNS = ("accuracy", "AUROC", "calibration error", "CV − test", "vectors", "seconds")


def cases() -> list[dict[str, Any]]:
    return json.loads((SUITE / "suite.json").read_text())


def scores(correct: np.ndarray, confidence: np.ndarray) -> list[float]:
    """Accuracy, AUROC and calibration error in percent, without the plugin's own statistics."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, correct - confidence)).sum() / len(correct)
    auroc = np.nan if correct.all() else roc_auc_score(correct, confidence)
    return [100 * correct.mean(), 100 * auroc, 100 * error]


def score_case(case: dict[str, Any], algorithm: str, settings: dict[str, str]) -> list[float]:
    """The figures of `COLUMNS`."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = {name: Path(folder, f"{name}.tif") for name in ("OUTPUT", "OUTPUT_UNCERTAINTY")}
        inputs = {"INPUT": SUITE / case["image"], "TRAINING": SUITE / case["train"]}
        start = time.perf_counter()
        results = run_algorithm(algorithm, **inputs, CLASS_FIELD="class", **outputs, **settings)
        seconds = time.perf_counter() - start
        mapped, uncertainty = map(read_raster, outputs.values())
    truth = read_raster(SUITE / case["test"])
    tested = truth > 0
    figures = scores(mapped[tested] == truth[tested], 1 - np.nan_to_num(uncertainty[tested], nan=1))
    gap = 100 * (results["CV_ACCURACY"] or np.nan) - figures[0]
    return [*figures, gap, results["VECTOR_COUNT"], seconds]


def rows(algorithm: str, settings: dict[str, str], scenes: list[str]) -> Iterator[list[Any]]:
    means = []
    for scene in scenes:
        splits = [score_case(c, algorithm, settings) for c in cases() if c["scene"] == scene]
        means.append(_mean(splits))
        yield [scene, *means[-1]]
    yield [f"**{algorithm}**", *_mean(means)]
    peers: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    with (SUITE / "peers.csv").open() as file:
        for row in csv.DictReader(file):
            figures = [float(row[name] or "nan") for name in ("accuracy", "auroc", "ece")]
            peers[row["peer"]][row["scene"]].append(figures)
    for peer, own in peers.items():
        yield [peer, *_mean([_mean(own[scene]) for scene in scenes]), "", "", ""]


def _mean(table: list[list[float]]) -> list[float]:
    return np.ma.masked_invalid(table).mean(axis=0).filled(np.nan).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", nargs="?", default="svmensemble")
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    parser.add_argument(
        "--scenes", nargs="+", default=list(dict.fromkeys(c["scene"] for c in cases()))
    )
    arguments = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in arguments.settings)
    print_table(["scene", *COLUMNS], rows(arguments.algorithm, settings, arguments.scenes), 2)


if __name__ == "__main__":
    main()
