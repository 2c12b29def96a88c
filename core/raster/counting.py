"""Counting the class codes in a window, and drawing pixels of a class at random."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

_FEW_CODES = 14  # up to here, a comparison per code is faster than a histogram
_PROBES = 4096


def count_codes(codes: np.ndarray, counted: np.ndarray, likely: Sequence[int]) -> dict[int, int]:
    """Pixels by ascending code, where `counted`. `likely` are the codes to try first."""
    total = np.count_nonzero(counted)
    if len(likely) <= _FEW_CODES:
        matches = (codes == c if total == codes.size else (codes == c) & counted for c in likely)
        counts = {code: int(np.count_nonzero(match)) for code, match in zip(likely, matches)}
        if sum(counts.values()) == total:
            return {code: count for code, count in counts.items() if count}
    # Counting the other pixels as 0 is much faster than taking them out.
    counts = _tally((codes if total == codes.size else codes * counted).ravel())
    counts[0] = counts.get(0, 0) - (codes.size - int(total))
    return {code: count for code, count in sorted(counts.items()) if count}


def pick_pixels(
    codes: np.ndarray, counted: np.ndarray, wanted: Mapping[int, int], rng: np.random.Generator
) -> np.ndarray:
    """Flat indices of `wanted[code]` different pixels of each code in turn, all equally likely.

    The first of a code among pixels in random order are such a sample, so only a rare code needs
    a search of the whole window.
    """
    probes = rng.choice(codes.size, min(codes.size, _PROBES), replace=False)
    at = np.unravel_index(probes, codes.shape)
    probes, found = probes[counted[at]], codes[at][counted[at]]
    picked = []
    for code, count in wanted.items():
        own = probes[found == code][:count]
        if len(own) < count:
            own = rng.choice(np.flatnonzero((codes == code) & counted), count, replace=False)
        picked.append(own)
    return np.concatenate(picked)


def _tally(values: np.ndarray) -> dict[int, int]:
    low = int(values.min())
    span = int(values.max()) - low
    if span >= 1 << 16:
        present, amounts = np.unique(values, return_counts=True)
        return dict(zip(present.tolist(), amounts.tolist()))
    # Within so small a span, the lowest bits tell the codes apart.
    dtype, size = (np.uint8, 1 << 8) if span < 1 << 8 else (np.uint16, 1 << 16)
    histogram = _histogram(values.astype(dtype, copy=False))
    return {low + (i - low) % size: int(histogram[i]) for i in np.flatnonzero(histogram).tolist()}


def _histogram(values: np.ndarray) -> np.ndarray:
    if values.itemsize > 1 or len(values) < 1 << 17:
        return np.bincount(values)
    # Bytes are counted in pairs, which takes half the time.
    even = len(values) // 2 * 2
    pairs = np.bincount(values[:even].view(np.uint16), minlength=1 << 16).reshape(256, 256)
    return pairs.sum(axis=0) + pairs.sum(axis=1) + np.bincount(values[even:], minlength=256)
