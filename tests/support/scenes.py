"""Synthetic scenes with a known truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tools.geofiles import box, write_features, write_raster

NAMES = ("crop", "forest", "water")
FIELD = 12  # pixels across a field of one class


@dataclass
class Scene:
    """`truth` holds codes from 1. `features` have the fields `class` (a name) and `code`."""

    image: Path
    training: Path
    values: np.ndarray
    truth: np.ndarray
    features: list

    @property
    def inputs(self):
        return {"INPUT": self.image, "TRAINING": self.training, "CLASS_FIELD": "class"}


def make_scene(folder, classes=3, bands=4, fields=(4, 6), noise=0.6, seed=0):
    """A chequer of fields, each with a 5 × 5 training polygon in its middle."""
    rng = np.random.default_rng(seed)
    names = (
        NAMES if classes == len(NAMES) else [f"class {code:03}" for code in range(1, classes + 1)]
    )
    plan = rng.permutation(np.arange(fields[0] * fields[1]) % classes).reshape(fields)
    truth = np.kron(plan, np.ones((FIELD, FIELD), int))
    centres = rng.normal(size=(bands, classes)) * 1.5
    values = centres[:, truth] + rng.normal(size=(bands, *truth.shape)) * noise
    values = np.round(1500 + 100 * values).astype(np.int16)
    features = [
        (
            box(row * FIELD + 3, column * FIELD + 3, 5, 5),
            {"class": names[label], "code": int(label) + 1},
        )
        for (row, column), label in np.ndenumerate(plan)
    ]
    return Scene(
        write_raster(folder / "image.tif", values),
        write_features(folder / "training.gpkg", features),
        values,
        truth + 1,
        features,
    )


def blobs(classes, per_class, bands=4, spread=1.0, seed=0):
    """Overlapping Gaussian classes: values (n, bands) near unit scale, and labels (n,)."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), per_class)
    values = rng.normal(size=(classes, bands))[labels] + spread * rng.normal(
        size=(len(labels), bands)
    )
    return (values - values.mean(axis=0)) / values.std(axis=0), labels
