"""Colours for classes that were given none."""

import colorsys
import re

# Paul Tol's muted scheme, then Okabe and Ito's: both stay distinct with colour blindness.
_PALETTE = (
    "#117733", "#ddcc77", "#cc6677", "#88ccee", "#332288", "#999933", "#aa4499", "#44aa99",
    "#882255", "#e69f00", "#0072b2", "#f0e442", "#d55e00", "#777777",
)  # fmt: skip
# Words in a class's name, and the colour of the palette that readers of a map expect for it.
_CUSTOMARY = (
    (r"wetland|marsh|swamp|bog\b|mangrove", "#44aa99"),
    (r"water|lake|river|sea\b|ocean", "#0072b2"),
    (r"forest|wood|tree", "#117733"),
    (r"urban|built|developed|settlement|artificial|impervious", "#cc6677"),
    (r"crop|agri|arable|cultivated|farm", "#e69f00"),
    (r"grass|herbaceous|pasture|meadow", "#ddcc77"),
    (r"shrub|scrub|heath", "#999933"),
    (r"bare|barren|rock|sand|soil|sediment", "#777777"),
    (r"snow|ice\b|glacier", "#88ccee"),
)


def customary_colour(name: str) -> str:
    """Empty for a name that suggests none, or denies one, as non-forest does."""
    if re.search(r"\b(non|no|not)\b", name.replace("_", " "), re.IGNORECASE):
        return ""
    return next((c for words, c in _CUSTOMARY if re.search(rf"\b(?:{words})", name, re.I)), "")


def palette_colour(index: int) -> str:
    """The palette's colours in turn, then as many more as are needed."""
    if index < len(_PALETTE):
        return _PALETTE[index]
    golden_hue = index * 0.618034 % 1
    channels = colorsys.hls_to_rgb(golden_hue, (0.35, 0.55, 0.75)[index % 3], 0.6)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
