"""The colour of each class, shared by pages, plots, QGIS styles and DXF layers."""

import colorsys
import re
from collections.abc import Iterator, Sequence
from itertools import count

# Neighbouring hues differ in lightness too, so that they stay apart for colour-blind readers and in greyscale print.
_NATURAL = {
    "#9c4632": ("building", "buildings", "house", "glasshouse"),
    "#d2e6ac": ("garden", "gardens", "multiple surface land", "land"),
    "#a6c46a": ("open land", "field", "grass", "general unmade land"),
    "#3f9078": ("natural", "woodland", "forest", "defined natural land cover"),
    "#55585f": ("road", "roads", "made road"),
    "#b9b8bd": ("roadside", "road side", "verge", "pavement"),
    "#e89c24": ("path", "track"),
    "#f6ebe6": ("paved",),
    "#62aef0": ("water", "inland water"),
    "#2b1f52": ("rail", "railway"),
    "#9468c8": ("structure",),
}
_BY_NAME = {name: colour for colour, names in _NATURAL.items() for name in names}

# For classes with no natural colour: the natural ones again, most distinct first, since they are known to be apart.
_SPARE = (
    "#62aef0", "#e89c24", "#3f9078", "#9c4632", "#d2e6ac", "#9468c8", "#55585f", "#a6c46a", "#b9b8bd", "#2b1f52",
    "#f6ebe6", "#f5e042", "#1d4fb0", "#f08fa8", "#8ff0ee", "#4a2a10",
)  # fmt: skip


def class_colours(names: Sequence[str]) -> list[str]:
    """A different hex colour for each class: its natural one where the name is known, or else a spare one.

    >>> class_colours(["Water", "0101", "open_land"])
    ['#62aef0', '#e89c24', '#a6c46a']
    """
    chosen: dict[int, str] = {}
    for position, name in enumerate(names):
        colour = _BY_NAME.get(re.sub(r"[\s_-]+", " ", name).strip().casefold())
        if colour and colour not in chosen.values():
            chosen[position] = colour
    spare = _spare_colours(taken=set(chosen.values()))
    return [chosen.get(position) or next(spare) for position in range(len(names))]


def _spare_colours(taken: set[str]) -> Iterator[str]:
    for step in count():
        colour = _SPARE[step] if step < len(_SPARE) else _spread_colour(step)
        if colour not in taken:
            taken.add(colour)
            yield colour


def _spread_colour(step: int) -> str:
    """Irrational strides through hue, lightness and saturation put each colour far from the last few."""
    rgb = colorsys.hls_to_rgb(step * 0.618034 % 1, 0.35 + step * 0.414214 % 1 * 0.45, 0.35 + step * 0.732051 % 1 * 0.35)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()
