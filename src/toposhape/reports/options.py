"""What a user can choose about a page that has a map."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from toposhape.errors import InputError

MAX_POLYGONS = 250_000
# No more than a Content-Security-Policy can name, and nothing that could end the policy's directive.
_ORIGIN = re.compile(r"https?://[a-z\d.-]+(:\d+)?(?=[/?])", re.IGNORECASE | re.ASCII)


class Basemap(NamedTuple):
    """An XYZ tile service: the only thing outside itself that a page may ask for."""

    address: str
    origin: str

    @staticmethod
    def at(address: str) -> "Basemap":
        """Check the address of the tiles.

        >>> Basemap.at("https://tiles.example/aerial/{z}/{x}/{y}.jpg").origin
        'https://tiles.example'
        """
        address = re.sub("%7B(z|x|-?y)%7D", r"{\1}", address, flags=re.IGNORECASE)  # as a browser's bar gives it
        origin, fields = _ORIGIN.match(address), set(re.findall(r"\{(.*?)\}", address))
        if origin is None or fields not in ({"z", "x", "y"}, {"z", "x", "-y"}):
            raise InputError(
                "`basemap=` needs the address of XYZ tiles, with {z}, {x} and {y} and no other blanks or user name, "
                "such as https://tiles.example/aerial/{z}/{x}/{y}.jpg."
            )
        return Basemap(address, origin[0])


class PageOptions(NamedTuple):
    id_column: str | None = None
    show: Sequence[str] = ()  # columns for the card
    basemap: Basemap | None = None
    credit: str | None = None
    max_polygons: int = MAX_POLYGONS

    @staticmethod
    def of(id_column: str | None, show: str | Sequence[str], basemap: str | None, **others: Any) -> "PageOptions":
        """From the keywords as a user gives them."""
        columns = [show] if isinstance(show, str) else list(dict.fromkeys(show))
        return PageOptions(id_column, columns, None if basemap is None else Basemap.at(basemap), **others)
