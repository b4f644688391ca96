"""Predictions in the codes that a class map renamed."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from toposhape.arrays import Ints
from toposhape.columns import plain_type, text_array, to_arrow
from toposhape.feedback import notice
from toposhape.labels import class_names, spelling_key, typed_labels
from toposhape.pipeline.map import Map
from toposhape.text import listed


def own_codes(map: Map, classes: pa.Array, given: Ints | None) -> Callable[[slice, Ints], dict[str, pa.Array]]:
    """A function from some rows and their predictions to ``pred_code``, or to nothing if there is no class map.

    A row keeps its own code if that stands for the predicted class. Otherwise it gets the class's code, if it has
    just one. `given` and the predictions are positions in `classes`.
    """
    source = map.source
    if not source.class_map:
        return lambda rows, predicted: {}
    column = None if given is None else source.label_column(map.label)
    stored = pa.nulls(0, pa.int64()) if column is None else source.column(column).combine_chunks()
    stored = stored.cast(plain_type(stored.type))

    # A code that the class map leaves alone stands for the class of its own name. The map's spelling comes first.
    key, found = spelling_key(source.options.exact_labels), class_names(stored.unique().drop_null())
    renamed, codes_of = {key(old): new for old, new in source.class_map.items()}, defaultdict[str, dict[str, str]](dict)
    for code in [*found, *source.class_map]:
        codes_of[key(renamed.get(key(code), code))].setdefault(key(code), code)
    choices = {name: [*codes_of[key(name)].values()] for name in class_names(classes)}
    if not any(choices.values()):
        notice("The class map changes nothing without `label=`: it renames no code to a class that the model has.")
        return lambda rows, predicted: {}
    if unclear := [name for name, codes in choices.items() if len(codes) != 1]:
        notice(f"No single code stands for {listed(unclear, 10)}, so pred_code is null where that is a new prediction.")

    sole = [codes[0] for codes in choices.values() if len(codes) == 1]
    table = typed_labels(sole, stored.type) if sole else text_array([]).cast(stored.type)
    stored, has_code = stored.cast(table.type), np.array([*(len(codes) == 1 for codes in choices.values()), False])

    def columns(rows: slice, predicted: Ints) -> dict[str, pa.Array]:
        kept = np.zeros(len(predicted), bool) if given is None else (given[rows] == predicted) & (predicted >= 0)
        places = np.where(kept, len(table) + np.arange(len(predicted)), np.cumsum(has_code)[predicted] - 1)
        codes = pa.concat_arrays([table, stored[rows]])
        return {"pred_code": codes.take(to_arrow(places, null=~(kept | has_code[predicted])))}

    return columns
