"""Which of a drawing's layers bound its faces."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from toposhape.arrays import Array, Bools
from toposhape.feedback import notice
from toposhape.files import Source
from toposhape.files.reading.drawings import layer_column
from toposhape.geometry import MetricFrame
from toposhape.linework import Verdict, judge_layers
from toposhape.text import listed

_MOST_SINGLE_BLOCKS = 50  # beyond this, a drawing has a block for each feature, and those are no kinds


class Layers(NamedTuple):
    """A verdict on each layer of a drawing. Each block on a layer is judged by itself, as if it were a layer."""

    rows: pd.DataFrame  # for each entity: layer, block or "", whether it has lines, and verdict

    @staticmethod
    def of(drawing: Source, geometries: Array, frame: MetricFrame, gap: float) -> "Layers":
        """Judge the layers, unless the user has chosen them."""
        layer = drawing.column(layer_column(drawing)).cast("string").fill_null("").to_numpy()
        rows = pd.DataFrame({"layer": layer, "block": _blocks(drawing), "has_lines": shapely.length(geometries) > 0})
        if drawing.options.layer is not None:
            verdicts = np.array([Verdict.NO_LINES, Verdict.BOUNDARIES])
            return Layers(rows.assign(verdict=verdicts[rows.has_lines.to_numpy(int)]))
        groups = rows.groupby(["layer", "block"])
        group, is_block = groups.ngroup().to_numpy(), groups.block.first().to_numpy() != ""
        return Layers(rows.assign(verdict=np.array(judge_layers(geometries, group, is_block, frame, gap))[group]))

    @property
    def is_clutter(self) -> Bools:
        """Which entities are lines that bound no face."""
        return np.asarray(self.rows.has_lines & self.rows.verdict.isin([each for each in Verdict if each.is_clutter]))

    def announce(self) -> None:
        """Say what is left out, and why."""
        layers, blocks = defaultdict[Verdict, list[str]](list), defaultdict[Verdict, list[str]](list)
        for layer, (verdict, others) in self._by_layer().items():
            layers[verdict].append(layer)
            for block, own in others.items():
                blocks[own].append(block)
        reasons = [
            f"  {what}{'s' * (len(names) > 1)} {listed(names, 12)}: {verdict.value}."
            for verdict in Verdict
            for what, names in (("Layer", layers[verdict]), ("Block", sorted(set(blocks[verdict]))))
            if verdict.is_clutter and names
        ]
        if reasons:
            advice = "To choose the layers yourself, give `layer=`; `toposhape.info` lists them."
            notice("\n".join(["These bound no polygon, since they do not behave as boundaries:", *reasons, advice]))

    def summary(self) -> dict[str, dict[str, Any]]:
        """Each layer's counts and verdict, as plain data."""
        counts = self.rows.assign(clutter=self.is_clutter).groupby("layer")[["has_lines", "clutter"]]
        entities, sums = counts.size(), counts.sum()
        return {
            layer: {
                "entities": int(entities[layer]),
                "lines": int(sums.has_lines[layer]),
                "left_out": int(sums.clutter[layer]),
                "verdict": verdict.name.lower().replace("_", " "),
            }
            for layer, (verdict, _) in self._by_layer().items()
        }

    def _by_layer(self) -> dict[str, tuple[Verdict, dict[str, Verdict]]]:
        """Each layer's verdict, and those of its blocks that differ."""
        parts: defaultdict[str, dict[str, Verdict]] = defaultdict(dict)
        for layer, block, _, verdict in self.rows.drop_duplicates(["layer", "block", "has_lines"]).to_numpy():
            if verdict != Verdict.NO_LINES or block not in parts[layer]:
                parts[layer][block] = verdict
        found = {}
        for layer, own in sorted(parts.items()):
            whole = min(own.values(), key=lambda each: (each != Verdict.BOUNDARIES, each == Verdict.NO_LINES))
            whole = own[""] if whole.is_clutter and own.get("", Verdict.NO_LINES).is_clutter else whole
            found[layer] = whole, {block: each for block, each in own.items() if each != whole and block}
        return found


def _blocks(drawing: Source) -> Array | str:
    if "Block" not in drawing.attributes:
        return ""
    names, references = (drawing.column(name).to_pandas() for name in ("Block", "BlockReference"))
    is_single = references.groupby(names).transform("nunique") < 2
    return np.asarray((names.mask(is_single) if names[is_single].nunique() > _MOST_SINGLE_BLOCKS else names).fillna(""))
