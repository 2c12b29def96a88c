"""Classes with their codes, names and colours, and when two labels name the same one."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Union

import numpy as np

from .colours import customary_colour, palette_colour

Label = Union[int, float, str, None]

LARGEST_CODE = 2**31 - 2


@dataclass(frozen=True)
class LandClass:
    """One class. `name` is empty where the user gave only a code; `colour` is #rrggbb."""

    code: int
    name: str = ""
    colour: str = ""

    @property
    def title(self) -> str:
        return self.name or str(self.code)


@dataclass(frozen=True)
class Legend:
    """The classes of a map, by ascending code.

    `reserved` are known classes that this map lacks; their codes are never given to another.
    """

    classes: tuple[LandClass, ...] = ()
    reserved: tuple[LandClass, ...] = ()

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def codes(self) -> np.ndarray:
        return np.array([item.code for item in self.classes], np.int64)

    @property
    def titles(self) -> list[str]:
        return [item.title for item in self.classes]

    @property
    def known(self) -> dict[int, LandClass]:
        """The classes in use and the reserved ones, by code."""
        return {item.code: item for item in self.classes + self.reserved}

    def describing(self, codes: Collection[int]) -> Legend:
        """`keeping`, which adds a class without a name for each code that it does not know."""
        known = {code: LandClass(code) for code in codes} | self.known
        return Legend(tuple(known.values())).keeping(codes)

    def keeping(self, codes: Iterable[int]) -> Legend:
        """This legend with only `codes` in use, and every other class reserved."""
        wanted = set(codes)
        known = sorted(self.known.values(), key=lambda item: item.code)
        return Legend(
            tuple(item for item in known if item.code in wanted),
            tuple(item for item in known if item.code not in wanted),
        )

    def coloured(self) -> Legend:
        """This legend with a colour of its own for each class that has none."""
        taken = {item.colour for item in self.known.values()}
        classes = []
        for item in self.classes:
            colour = item.colour or customary_colour(item.name)
            classes.append(replace(item, colour=item.colour if colour in taken else colour))
            taken.add(colour)
        free = (colour for colour in map(palette_colour, itertools.count()) if colour not in taken)
        classes = [replace(item, colour=item.colour or next(free)) for item in classes]
        return replace(self, classes=tuple(classes))

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Legend:
        """The inverse of `to_plain`. Raises KeyError, TypeError or ValueError on anything else."""
        legend = cls(*(tuple(map(_plain_class, plain[key])) for key in ("classes", "reserved")))
        if np.any(np.diff(legend.codes) <= 0):
            raise ValueError("class codes must ascend")
        return legend


def clean_label(value: Any) -> Label:
    """A label as an int where it is a whole number, None where it is blank, else tidy text."""
    if isinstance(value, (float, np.floating)):
        if not math.isfinite(value):
            return None
        return int(value) if float(value).is_integer() else float(value)
    if value is None or isinstance(value, (int, np.integer)):
        return None if value is None else int(value)
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    whole = re.fullmatch(r"([+-]?[0-9]{1,18})([.,](0{0,2}|0{4,}))?", text)  # 1,000 is ambiguous
    return int(whole[1]) if whole else text or None


def name_key(name: Label) -> str:
    """What two spellings of one class name have in common."""
    return str(clean_label(name)).casefold()


def _plain_class(plain: Mapping[str, Any]) -> LandClass:
    code, name, colour = plain["code"], plain["name"], plain["colour"]
    sound = type(code) is int and abs(code) <= LARGEST_CODE and isinstance(name, str)
    if not sound or not re.fullmatch(r"(#[0-9a-fA-F]{6})?", colour):
        raise ValueError("a class needs a whole code, a name and a #rrggbb colour")
    name.encode()  # half of a surrogate pair would crash GDAL
    return LandClass(code, name, colour)
