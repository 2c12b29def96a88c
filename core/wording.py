"""Wording that logs, messages and reports share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, SupportsInt


def counted(count: SupportsInt, plural: str) -> str:
    """A count with its noun, which must be regular: "1,200 classes", but "1 class"."""
    singular = re.sub(r"(?<=ss|ch)es$|s$", "", plural)
    return f"{int(count):,} {singular if int(count) == 1 else plural}"


def not_assessed(titles: Iterable[str]) -> str:
    """The warning about classes that cross-validation had to leave in training."""
    return (
        f"Not assessed, having only one polygon or group in training: {', '.join(titles)}. "
        "Add another for each, or hold fewer out."
    )


def setting_text(value: Any) -> str:
    """A setting, with no more digits than matter."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def settings_text(settings: Mapping[str, Any]) -> str:
    """Settings in a line, such as "KERNEL=rbf, GAMMA=0.25"."""
    return ", ".join(f"{name}={setting_text(value)}" for name, value in settings.items())
