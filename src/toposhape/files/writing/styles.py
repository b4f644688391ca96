"""The styles that QGIS applies on opening a GeoPackage."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from toposhape.palette import class_colours

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def class_style(column: str, classes: Sequence[str]) -> str:
    """QML for a fill colour per class, and none for a row without one."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=column)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    fills = [",".join(map(str, [*bytes.fromhex(colour[1:]), 255])) for colour in class_colours(classes)]
    for number, (value, fill) in enumerate([*zip(classes, fills, strict=True), ("", "0,0,0,0")]):
        SubElement(categories, "category", value=value, label=value or "no class", symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", name=str(number), type="fill", alpha="1")
        settings = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}), "Option", type="Map")
        for key, setting in {"color": fill, "outline_color": "60,60,60,110", "outline_width": "0.1"}.items():
            SubElement(settings, "Option", name=key, value=setting, type="QString")
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", tostring(root, encoding="unicode"))
