"""Models that a release wrote must give the same results for ever. Add a folder for a new format; never remake one."""

import json
from pathlib import Path

import numpy as np
import pytest

import toposhape


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*/*.toposhape")), ids=lambda path: path.stem)
def test_a_released_model_gives_the_results_that_it_gave_then(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    result = toposhape.classify(path.with_name("synthetic-town.parquet"), path)
    assert result.pred_class.tolist() == expected["pred_class"]
    np.testing.assert_allclose(result.pred_conf, expected["pred_conf"], atol=1e-3)
