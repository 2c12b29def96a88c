"""Filling the gaps of a time series of images from the nearest clear dates."""

from __future__ import annotations

import numpy as np


def fill_gaps(values: np.ndarray, clear: np.ndarray, times: np.ndarray, blend: bool) -> None:
    """Fill `values` (dates, bands, pixels) in place wherever `clear` (dates, pixels) is false.

    With `blend`, a gap lies on the straight line between the clear dates before and after it.
    Otherwise, and beyond the first or last clear date, it copies the nearest; of two, the earlier.
    A pixel with no clear date becomes NaN. `times` (dates,) are distinct, in any order.
    """
    order = np.argsort(times)
    before, after = _last_clear(clear, order), _last_clear(clear, order[::-1])
    seen, (_, bands, pixels) = clear.any(axis=0), values.shape
    flat, band_starts = values.reshape(-1), np.arange(bands)[:, None] * pixels
    for date in range(len(values)):
        gaps = np.flatnonzero(seen & ~clear[date])
        early, late = before[date, gaps].astype(np.intp), after[date, gaps].astype(np.intp)
        early, late = np.where(early < 0, late, early), np.where(late < 0, early, late)
        span = times[late] - times[early]
        share = (times[date] - times[early]) / np.where(span > 0, span, np.inf)
        if not blend:
            early = np.where(share > 0.5, late, early)
        filled = flat.take(band_starts + (early * bands * pixels + gaps))
        if blend and share.any():
            step = flat.take(band_starts + (late * bands * pixels + gaps)) - filled
            filled += step * share.astype(values.dtype)
        if len(gaps) == pixels:
            values[date] = filled
        else:
            flat[band_starts + (date * bands * pixels + gaps)] = filled
    if not seen.all():
        np.copyto(values, np.nan, where=~seen)


def _last_clear(clear: np.ndarray, order: np.ndarray) -> np.ndarray:
    """(dates, pixels): the last date so far in `order` on which the pixel is clear, or -1."""
    found = np.empty(clear.shape, np.int16)
    last = np.full(clear.shape[1], -1, np.int16)
    for date in order:
        last[clear[date]] = date
        found[date] = last
    return found
