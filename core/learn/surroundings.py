"""The pixels around the samples, by which spatial context is chosen and judged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..model.context import Context, trimmed
from .samples import Samples

# From points (features, n) to their probabilities (classes, n).
Weigh = Callable[[np.ndarray], np.ndarray]

_MOST_CELLS, _MOST_VALUES = 1 << 20, 1 << 24
_LEAST_SURROUNDED = 200


@dataclass(frozen=True, eq=False)
class Surroundings:
    """For a choice among `candidates`, whose features all begin the samples' features.

    `places` (n, 2) are the samples' rows and columns. `slots` (n,) says which of `patches`
    (any, side, side) lies around each, or -1 for none. A patch holds indices into `values`
    (features, pixels), which are standardised like the samples, and NaN for no data.
    """

    candidates: Sequence[Context]
    bands: int
    places: np.ndarray
    slots: np.ndarray
    patches: np.ndarray
    values: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Surroundings:
        return replace(self, places=self.places[rows], slots=self.slots[rows])

    @classmethod
    def absent(cls, samples: Samples) -> Surroundings:
        """For samples that are classified without context."""
        zeros = np.zeros(len(samples), np.intp)
        return cls([Context()], samples.features, zeros, zeros, np.empty(0), np.empty(0))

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
        return train, test[self.slots[test] >= 0]

    def smoothed(
        self, rows: np.ndarray, contexts: Sequence[Context], weigh: Weigh
    ) -> list[np.ndarray]:
        """The probabilities (classes, rows) under each of `contexts`, which share features."""
        pixels, patches = np.unique(self.patches[self.slots[rows]], return_inverse=True)
        patches = patches.reshape(len(rows), *self.patches.shape[1:])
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

    Where all the samples' neighbours would take too much memory, a random part gets patches.
    """
    radius = max(context.smoothing_radius for context in candidates)
    features = max(context.feature_count(bands) for context in candidates)
    steps, width = np.arange(2 * radius + 1), places[:, 1].max() + 2 * radius + 1
    chosen = np.random.default_rng(seed).permutation(len(places))[: _MOST_CELLS // len(steps) ** 2]
    rows, columns = (side[:, None] + steps for side in places[chosen].T)
    cells = rows[:, :, None] * width + columns[:, None, :]
    pixels = np.unique(cells)
    while radius and len(cells) > _LEAST_SURROUNDED and len(pixels) * features > _MOST_VALUES:
        cells = cells[: len(cells) * 2 // 3]
        pixels = np.unique(cells)
    values = read(pixels // width - radius, pixels % width - radius).T
    slots = np.full(len(places), -1)
    slots[chosen[: len(cells)]] = np.arange(len(cells))
    return Surroundings(candidates, bands, places, slots, pixels.searchsorted(cells), values)
