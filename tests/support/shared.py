"""The outside data sets, which live beside the checkout."""

import os
from pathlib import Path

import pytest

from tools.shareddata import working_copy

ROOT = Path(__file__).resolve().parents[2]


def shared_path(relative):
    """A copy of a file under ../shared. Without it the test is skipped, or fails in CI."""
    path = working_copy() / relative
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs ../shared/{relative}")
    return path
