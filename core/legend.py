"""Classes with their codes, names and colours, and how users' labels become classes."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Union

import numpy as np

from . import limits
from .colours import customary_colour, palette_colour
from .errors import UserError

Label = Union[int, float, str, None]

# What R, spreadsheets and databases write for a missing value.
_MISSING = frozenset(("na", "n/a", "#n/a", "nan", "null", "none", "-"))
_LARGEST_CODE = 2**31 - 2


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


def clean_labels(values: Iterable[Any]) -> list[Label]:
    """`clean_label` of each. Among numbers, words such as NA are blanks, and not classes."""
    labels = [clean_label(value) for value in values]
    words = {label for label in labels if isinstance(label, str)}
    among_numbers = any(isinstance(label, (int, float)) for label in labels)
    if among_numbers and all(word.casefold() in _MISSING for word in words):
        return [None if label in words else label for label in labels]
    return labels


def name_key(name: Label) -> str:
    """What two spellings of one class name have in common."""
    return str(clean_label(name)).casefold()


def code_labels(
    labels: Sequence[Any],
    where: str,
    names: Sequence[Any] = (),
    colours: Sequence[str] = (),
    earlier: Legend | None = None,
) -> tuple[Legend, list[int | None]]:
    """The classes among `labels`, and each label's code (None where it is blank).

    Whole numbers keep their codes. Names get the code they have in `earlier`, or else the next
    free ones in sorted order. `names` and `colours` follow `labels`; `where` is for messages.
    """
    cleaned = clean_labels(labels)
    distinct = Counter(label for label in cleaned if label is not None)
    _refuse_non_classes(distinct, where)
    known = (earlier or Legend()).known
    code_of = _assign_codes(distinct, known)
    codes = [None if label is None else code_of[label] for label in cleaned]
    own_names = [None if label == code else label for label, code in zip(cleaned, codes)]
    if not all(isinstance(label, int) for label in distinct):
        own_names = cleaned
    given, spelled = _commonest(codes, map(clean_label, names)), _commonest(codes, own_names)
    painted = _commonest(codes, (colour or None for colour in colours))
    for code in set(code_of.values()):
        before = known.get(code, LandClass(code))
        _refuse_renaming(before, given.get(code), code in spelled, where)
        name = before.name or given.get(code) or spelled.get(code, "")
        known[code] = LandClass(code, name, before.colour or painted.get(code, ""))
    return Legend(tuple(known.values())).keeping(code_of.values()), codes


def _assign_codes(distinct: Iterable[Label], known: Mapping[int, LandClass]) -> dict[Label, int]:
    by_name = {name_key(item.name): code for code, item in known.items() if item.name}
    numbers = {label: label for label in distinct if isinstance(label, int)}
    if all(isinstance(label, int) for label in distinct):
        return {label: by_name.get(name_key(label), code) for label, code in numbers.items()}
    by_name = {**{str(code): code for code in known}, **by_name}
    new = sorted({name_key(label) for label in distinct} - by_name.keys())
    by_name.update({key: code for code, key in enumerate(new, max([0, *known]) + 1)})
    return {label: by_name[name_key(label)] for label in distinct}


def _commonest(codes: Sequence[int | None], values: Iterable[Label]) -> dict[int, str]:
    pairs = Counter((c, str(v)) for c, v in zip(codes, values) if c is not None and v is not None)
    rising = sorted(sorted(pairs, reverse=True), key=pairs.__getitem__)
    return dict(rising)


def _refuse_renaming(before: LandClass, name: str | None, by_name: bool, where: str) -> None:
    if name and before.name and not by_name and name_key(name) != name_key(before.name):
        raise UserError(
            f"Code {before.code} is '{name}' in {where} but '{before.name}' among the earlier "
            "classes. Use the field of names as the class field, or correct the code."
        )


def _refuse_non_classes(distinct: Iterable[Label], where: str) -> None:
    remedy = "Choose the field or raster that holds class codes or names."
    for label in distinct:
        decimal = isinstance(label, str) and re.fullmatch(r"[+-]?[0-9]*[.,][0-9]{3,}", label)
        if isinstance(label, float) or decimal:
            raise UserError(f"{where} is continuous: it has values such as {label}. {remedy}")
        if isinstance(label, str) and "\ufffd" in label:  # different names may have become one
            raise UserError(
                f"{where} has unreadable letters, as in '{label}'. Save the file as UTF-8, or set "
                "its encoding in the layer's properties."
            )
        if isinstance(label, int) and abs(label) > _LARGEST_CODE:
            raise UserError(f"{where} has the code {label}, too large for a raster. {remedy}")
    count = len({name_key(label) for label in distinct})
    limits.refuse_above(
        limits.CLASSES, count, f"classes in {where}", f"It may be continuous. {remedy}"
    )


def _plain_class(plain: Mapping[str, Any]) -> LandClass:
    code, name, colour = plain["code"], plain["name"], plain["colour"]
    sound = type(code) is int and abs(code) <= _LARGEST_CODE and isinstance(name, str)
    if not sound or not re.fullmatch(r"(#[0-9a-fA-F]{6})?", colour):
        raise ValueError("a class needs a whole code, a name and a #rrggbb colour")
    name.encode()  # half of a surrogate pair would crash GDAL
    return LandClass(code, name, colour)
