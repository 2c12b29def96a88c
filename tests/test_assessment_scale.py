"""Assessing and sampling a whole Sentinel-2 tile."""

import pytest

from benchmarks.assessment import MAPS, extra_megabytes


@pytest.mark.slow
def test_memory_stays_under_500_mb_beyond_qgis(tmp_path):
    used = dict(extra_megabytes(tmp_path, *MAPS["speckled, tiles"]))
    assert len(used) == 3 and max(used.values()) < 500, used
