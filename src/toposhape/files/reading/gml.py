"""Reading GML. GDAL writes a .gfs file beside what it reads, so it is given a private copy."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.parsers import expat

from toposhape.files.gdal import cut_short
from toposhape.files.layer import Layer, Spool
from toposhape.files.reading.gdal_layer import spooled
from toposhape.files.reading.retyping import with_exact_types, with_timestamps
from toposhape.files.sidecars import sidecar


class Elements:
    """What a file holds, by the elements' names. GDAL stops without a word at a feature that it cannot read."""

    def __init__(self, path: Path) -> None:
        self.features = Counter[str]()  # the elements that stand where GML puts features: inside a member of the root
        self.properties = defaultdict[str, set[str]](set)  # those inside each kind of feature
        self.attributes = dict[str, str]()  # the XML attributes, by the name of the column that GDAL makes of each
        inside: list[str] = []

        def enter(tag: str, attributes: dict[str, str]) -> None:
            inside.append(name := tag.rpartition(":")[2])
            if len(inside) == 3:
                self.features[name] += 1
            elif len(inside) == 4:
                self.properties[inside[2]].add(name)
            for key in attributes:
                self.attributes[f"{name}_{key.rpartition(':')[2]}"] = key.rpartition(":")[2]

        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = enter, lambda _: inside.pop()
        try:
            with path.open("rb") as file:
                parser.ParseFile(file)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise cut_short(path, f"its XML is not well formed ({error})") from error


@contextmanager
def private_copy(path: Path, *schemas: str) -> Iterator[Path]:
    """A temporary copy of a file, and of its sidecars with these suffixes."""
    with tempfile.TemporaryDirectory(prefix="toposhape-") as folder:
        copy = shutil.copyfile(path, Path(folder, path.name))  # first, as GDAL ignores a .gfs file that is older
        for suffix in schemas:
            if schema := sidecar(path, suffix):
                shutil.copyfile(schema, copy.with_suffix(suffix))
        yield copy


def read_gml(copy: Path, name: str, elements: Elements, spool: Spool, *, is_typed: bool = True) -> Layer:
    """One kind of feature. Where no schema gave the types, every column comes as text."""
    layer, count = spooled(copy, name, spool), elements.features[name]
    if layer.row_count < count:
        raise cut_short(copy, f"{name} number {layer.row_count + 1:,} of {count:,} has geometry that cannot be read")
    for field in layer.schema:  # a code is often a link, with a title; the other XML attributes are no data
        key, bare = elements.attributes.get(field.name.rpartition("|")[2]), field.name.removesuffix("_href")
        if key == "href" and (bare not in layer.attributes or layer.column(bare).null_count == layer.row_count):
            layer = layer.without([bare]).recast({field.name: field.with_name(bare)})
        elif key not in (None, "href", "title") and not is_typed:
            layer = layer.without([field.name])
    return with_timestamps(layer) if is_typed else with_exact_types(layer, layer.attributes)
