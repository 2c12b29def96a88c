"""The pixels around the samples, by which spatial context is chosen and judged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..model.context import Context, trimmed
from .samples import Samples

# From points (features, n) to their probabilities (classes, n).
Weigh = Callable[[np.ndarray], np.ndarray]

_MOST_VALUES = 1 << 24
_LEAST_SURROUNDED = 200


@dataclass(frozen=True, eq=False)
class Surroundings:
    """For a choice among `candidates`, whose features all begin the samples' features.

    `places` (n, 2) are the samples' rows and columns. Those that are `known` (n,) have a square
    of `patches` (n, side, side): indices into `values` (features, pixels), which are standardised
    like the samples, and NaN for no data.
    """

    candidates: Sequence[Context]
    bands: int
    places: np.ndarray
    known: np.ndarray
    patches: np.ndarray
    values: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Surroundings:
        return replace(
            self, places=self.places[rows], known=self.known[rows], patches=self.patches[rows]
        )

    @classmethod
    def absent(cls, samples: Samples) -> Surroundings:
        """For samples that are classified without context."""
        count, nothing = len(samples), np.zeros((len(samples), 0, 0), np.intp)
        return cls([Context()], samples.features, nothing, np.ones(count, bool), nothing, nothing)

    def narrowed(self, samples: Samples, context: Context) -> Samples:
        """`samples` with only the features of `context`."""
        return replace(samples, values=samples.values[:, : context.feature_count(self.bands)])

    def split(
        self, labels: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`train` without the samples within a window's radius of `test`; what `test` can judge.

        The gap narrows where it would cost over half of `train`, and never costs a whole class.
        """
        gap = max(max(c.feature_radius, c.smoothing_radius) for c in self.candidates)
        if gap:
            from scipy.spatial import KDTree

            apart = KDTree(self.places[test]).query(self.places[train], p=np.inf)[0]
            far = apart > min(gap, np.median(apart) - 1)
            train = train[far | ~np.isin(labels[train], labels[train[far]])]
        return train, test[self.known[test]]

    def smoothed(
        self, rows: np.ndarray, contexts: Sequence[Context], weigh: Weigh
    ) -> list[np.ndarray]:
        """The probabilities (classes, rows) under each of `contexts`, which share features."""
        pixels, patches = np.unique(self.patches[rows], return_inverse=True)
        patches = patches.reshape(self.patches[rows].shape)
        points = self.values[: contexts[0].feature_count(self.bands), pixels]
        probabilities = weigh(np.nan_to_num(points)) * ~np.isnan(points).any(axis=0)
        squares = (trimmed(patches, len(patches[0]) // 2 - c.smoothing_radius) for c in contexts)
        return [
            context.smooth(probabilities[:, square])[:, :, 0, 0]
            for context, square in zip(contexts, squares)
        ]


def gather_surroundings(
    candidates: Sequence[Context],
    bands: int,
    places: np.ndarray,
    read: Callable[[np.ndarray, np.ndarray], np.ndarray],
    seed: int,
) -> Surroundings:
    """`read` gives standardised (pixels, features) for rows and columns.

    Where all the samples' neighbours would take too much memory, a random part is `known`.
    """
    radius = max(context.smoothing_radius for context in candidates)
    features = max(context.feature_count(bands) for context in candidates)
    steps, width = np.arange(2 * radius + 1), places[:, 1].max() + 2 * radius + 1
    cells = (places[:, :1] + steps)[:, :, None] * width + (places[:, 1:] + steps)[:, None, :]
    chosen = np.random.default_rng(seed).permutation(len(places))
    while (
        radius
        and len(chosen) > _LEAST_SURROUNDED
        and len(np.unique(cells[chosen])) * features > _MOST_VALUES
    ):
        chosen = chosen[: len(chosen) * 2 // 3]
    pixels = np.unique(cells[chosen])
    values = read(pixels // width - radius, pixels % width - radius).T
    known = np.isin(np.arange(len(places)), chosen)
    return Surroundings(candidates, bands, places, known, pixels.searchsorted(cells), values)
