import numpy as np
import pytest
import shapely

from toposhape.geometry import rings_of
from toposhape.models.network.atlas import Atlas, cut_patch
from toposhape.models.network.calibration import fit_temperature, match_accuracy
from toposhape.models.network.layers import Pass, new_weights, softmax
from toposhape.models.network.noise import Noise
from toposhape.models.network.optimiser import Optimiser
from toposhape.synthetic import synthetic_town


@pytest.fixture(scope="module")
def atlas():
    return Atlas([rings_of(synthetic_town(0, 1).geometry)], linked=True)


def random_weights(rounds):
    random = np.random.default_rng(0)
    weights = new_weights(rounds, 3, random)
    return {name: values + random.normal(0, 0.05, values.shape).astype(np.float32) for name, values in weights.items()}


@pytest.mark.parametrize("noisy", [False, True])
def test_every_gradient_matches_a_finite_difference(atlas, noisy):
    random = np.random.default_rng(1)
    weights = {name: values.astype(float) for name, values in random_weights(2).items()}
    # Jitter parts the equal messages of symmetric shapes, where a maximum has no gradient.
    nodes, links = (part + random.normal(0, 0.1, part.shape) for part in atlas.graph[:2])
    graph, codes = atlas.graph._replace(nodes=nodes, links=links), random.integers(-1, 3, atlas.rows)
    slopes = random.normal(size=(atlas.rows, 3))

    def trip(weights):
        network = Pass(weights, Noise(np.random.default_rng(2)) if noisy else None)
        scores, backward = network.scores(graph, codes)
        backward(slopes)
        return (scores * slopes).sum(), network.gradients

    _, gradients = trip(weights)
    assert gradients.keys() == weights.keys()
    for name, values in weights.items():
        step = random.normal(0, 1e-8, values.shape)
        rise = trip(weights | {name: values + step})[0] - trip(weights | {name: values - step})[0]
        assert rise / 2 == pytest.approx((gradients[name] * step).sum(), rel=1e-3), name


def test_prediction_in_chunks_equals_the_pass_that_training_makes(atlas):
    weights, codes = random_weights(3), np.random.default_rng(0).integers(-1, 3, atlas.rows)
    np.testing.assert_allclose(atlas.scores(weights, codes), Pass(weights).scores(atlas.graph, codes)[0], atol=1e-5)


def test_a_patch_holds_its_core_and_then_their_neighbours():
    atlas = Atlas([rings_of(shapely.box(x, 0, x + 1, 1) for x in range(6))], linked=True)
    patch, rows = cut_patch(atlas.graph, np.flatnonzero(atlas.source_rows == 2))
    boxes = atlas.source_rows[rows]
    assert (boxes[0], sorted(boxes[1:])) == (2, [1, 3])
    assert np.diff(patch.starts).tolist() == [4, 2, 2]
    assert patch.other[4:].tolist() == [0, 0, 0, 0]


def test_maps_that_share_coordinates_are_not_linked():
    pair = rings_of([shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)])
    atlas = Atlas([pair, pair], linked=True)
    assert atlas.graph.other.tolist() == [1, 1, 0, 0, 3, 3, 2, 2]


def test_the_optimiser_descends_on_matrices_and_vectors():
    goals = {"matrix": np.eye(4, 6, dtype=np.float32), "bias": np.ones(3, np.float32)}
    weights = {name: np.zeros_like(goal) for name, goal in goals.items()}
    optimiser = Optimiser(weights)
    for rate in np.linspace(0.05, 0, 300).tolist():
        for name in weights:
            optimiser.step(name, weights[name] - goals[name], rate)
    for name in weights:
        np.testing.assert_allclose(weights[name], goals[name], atol=0.05)


def test_calibration_recovers_a_known_temperature():
    random = np.random.default_rng(0)
    scores = random.normal(0, 2, (8000, 4))
    codes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_temperature(scores * 2.5, codes, 1) == pytest.approx(2.5, rel=0.06)
    assert match_accuracy(scores * 2.5, softmax(scores).max(axis=1).mean()) == pytest.approx(2.5, rel=0.03)
    assert fit_temperature(scores[:0], codes[:0], 2) == pytest.approx(2, rel=0.03)
