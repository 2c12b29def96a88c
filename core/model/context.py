"""Spatial context: what a pixel's neighbours add to its own bands."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..errors import UserError


@dataclass(frozen=True)
class Context:
    """Each of `windows` (odd sizes) adds every band's mean over that square as a feature."""

    windows: tuple[int, ...] = ()

    @property
    def feature_radius(self) -> int:
        return max(self.windows, default=1) // 2

    def feature_count(self, bands: int) -> int:
        return bands * (1 + len(self.windows))

    def features(self, bands: np.ndarray) -> np.ndarray:
        """(features, height, width) from bands with a margin of `feature_radius` all round.

        A pixel that lacks any band is NaN, and left out of its neighbours' means.
        """
        if not self.windows:
            return bands
        radius = self.feature_radius
        valid = ~np.isnan(bands).any(axis=0)
        filled = np.where(valid, bands, 0)
        layers = [trimmed(bands, radius)]
        for size in self.windows:
            spare = radius - size // 2
            counts = _box_sums(trimmed(valid, spare).astype(np.float32), size)
            layers.append(_box_sums(trimmed(filled, spare), size) / np.maximum(counts, 1))
        return np.concatenate(layers)


def parse_context(text: str) -> Context | None:
    """The context that `none` or sizes such as `3,7` ask for; None for `auto`."""
    words = re.findall(r"[^,;\s]+", text.casefold())
    if words in ([], ["none"], ["auto"]):
        return None if words == ["auto"] else Context()
    sizes = sorted({int(word) if re.fullmatch("[0-9]{1,4}", word) else 0 for word in words})
    if len(sizes) > 4 or any(size % 2 == 0 or not 3 <= size <= limits.WINDOW for size in sizes):
        raise UserError(
            f"'{text}' is not a spatial context. Give none, auto, or up to four odd window sizes "
            f"from 3 to {limits.WINDOW}, such as 3,7."
        )
    return Context(tuple(sizes))


def trimmed(layers: np.ndarray, margin: int) -> np.ndarray:
    """`layers` (..., height, width) without `margin` pixels on every side."""
    height, width = layers.shape[-2:]
    return layers[..., margin : height - margin, margin : width - margin]


def _box_sums(layers: np.ndarray, size: int) -> np.ndarray:
    """Sums over each full square. Added in one fixed order, they show no seams between windows."""
    height, width = (side - size + 1 for side in layers.shape[-2:])
    down = layers[..., :height, :].copy()
    for shift in range(1, size):
        down += layers[..., shift : shift + height, :]
    sums = down[..., :width].copy()
    for shift in range(1, size):
        sums += down[..., shift : shift + width]
    return sums
