import numpy as np

from toposhape.neighbours.squashing import squash


def test_columns_are_squashed_as_numpy_would():
    sizes = np.r_[0, np.geomspace(1e-6, 1e9, 998)].astype(np.float32)
    signed = sizes * np.resize([1, -1], len(sizes)).astype(np.float32)
    table = np.column_stack([sizes, signed, signed])
    squash(table, np.array([True, False, False]), np.array([False, True, False]))
    expected = np.column_stack([np.log(sizes + 0.004), np.arcsinh(signed), signed])
    np.testing.assert_allclose(table, expected, rtol=1e-6, atol=1e-6)
