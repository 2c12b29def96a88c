"""The features of the training pixels: their bands and spatial context, standardised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..learn.samples import Samples
from ..model.context import Context
from ..progress import Progress
from ..raster.features import FeatureReader
from ..raster.stack import BandStack
from .trainingset import TrainingSet


@dataclass(frozen=True, eq=False)
class TrainingFeatures:
    """The `samples`, and how to get the same features of any other pixel."""

    samples: Samples
    reader: FeatureReader
    mean: np.ndarray
    scale: np.ndarray

    def standardised(self, raw: np.ndarray) -> np.ndarray:
        """What `reader` gave (n, features), on the scale of the samples."""
        return (raw - self.mean) / self.scale


def read_features(
    stack: BandStack, drawn: TrainingSet, context: Context, progress: Progress
) -> TrainingFeatures:
    """The features of the `drawn` pixels, with `context` adapted to them."""
    reader = FeatureReader(stack, drawn.bands, context).adapted(drawn.rows, drawn.columns, progress)
    raw = drawn.values
    if context.windows:
        raw = reader.read_pixels(drawn.rows, drawn.columns, progress)
    samples, mean, scale = drawn.samples(raw)
    return TrainingFeatures(samples, reader, mean, scale)
