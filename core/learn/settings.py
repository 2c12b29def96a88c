"""Checking settings that come from a script. A QGIS dialog does this by itself."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

from .. import limits
from ..errors import UserError
from ..model.kernels import KERNELS
from .ensemble import check_option
from .rvm.learner import BASES
from .rvm.solver import STRATEGIES
from .samples import Learner
from .thinning import BALANCES

_CHOICES = {
    "balance": BALANCES,
    "basis": BASES,
    "combine": ("vote", "average"),
    "kernel": KERNELS,
    "strategy": STRATEGIES,
}
_RANGES: dict[str, tuple[Any, float, float]] = {
    "cost": (Real, 1e-9, 1e9),
    "degree": (Integral, 1, limits.DEGREE),
    "edge": (Integral, 0, limits.WINDOW),
    "fuzziness": (Real, 1, 1e9),
    "gamma": (Real, 1e-9, 1e9),
    "max_samples": (Integral, 2, limits.SAMPLES),
    "members": (Integral, 1, limits.MEMBERS),
    "pool_size": (Integral, 1, limits.MEMBERS),
    "prior_rate": (Real, 0, 1e9),
    "prior_shape": (Real, 0, 1e9),
    "seed": (Integral, 0, math.inf),
    "smoothing": (Real, 0, limits.WINDOW // 4),
}
_MAY_BE_NONE = ("cost", "gamma", "max_samples", "smoothing")


def check_settings(**settings: Any) -> None:
    """Raise a `UserError` for the first value that its name does not allow."""
    for name, value in settings.items():
        if name in _CHOICES:
            check_option(name, value, _CHOICES[name])
        if name in _RANGES and not (value is None and name in _MAY_BE_NONE):
            kind, least, most = _RANGES[name]
            if not (isinstance(value, kind) and least <= value <= most):
                noun = "a whole number" if kind is Integral else "a number"
                raise UserError(
                    f"{name} is {value!r}, and must be {noun} from {least} to {most:g}."
                )


def check_learner(learner: Learner) -> None:
    if isinstance(learner, type) or not hasattr(learner, "__dataclass_fields__"):
        raise UserError(f"{learner!r} is not a learner. Give one such as RelevanceMachine().")
    check_settings(**vars(learner))
