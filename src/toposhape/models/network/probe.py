"""A quick classifier on what a trained network already sees in each polygon."""

import warnings

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.models.network.atlas import Atlas
from toposhape.models.network.layers import Weights
from toposhape.models.network.messages import normalise
from toposhape.threads import single_threaded_blas

_MOST_CODES = 5000
_FOLDS = 5
_OWN_SHAPE, _NEIGHBOURS = 0.3, 0.5  # weights of these views, against the polygon's own state


def views_of(atlas: Atlas, weights: Weights) -> Floats:
    """For each polygon: its state, its own shape, and its neighbours' mean state."""
    from scipy.sparse import csr_array

    graph, states = atlas.graph, normalise(atlas.states(weights))[0]
    around = csr_array((graph.weight, graph.other, graph.starts), shape=(atlas.rows, atlas.rows)) @ states
    return np.hstack([states, _OWN_SHAPE * graph.nodes, _NEIGHBOURS * around])


def guess(views: Floats, codes: Ints, class_count: int) -> Floats:
    """Class probabilities for every row, by logistic regression on the coded ones."""
    from sklearn.linear_model import LogisticRegression

    coded = np.flatnonzero(codes >= 0)
    _, one_of_each = np.unique(codes[coded], return_index=True)
    coded = np.union1d(coded[:: -(-len(coded) // _MOST_CODES)], coded[one_of_each])
    probabilities = np.zeros((len(views), class_count), np.float32)
    if len(one_of_each) == 1:
        probabilities[:, codes[coded[0]]] = 1
        return probabilities
    with single_threaded_blas(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one example of each is a fair start
        regression = LogisticRegression(C=0.3, tol=1e-3, max_iter=1000).fit(views[coded], codes[coded])
        probabilities[:, regression.classes_] = regression.predict_proba(views)
    return probabilities


def accuracy_of_guesses(views: Floats, codes: Ints, class_count: int) -> float:
    """Cross-validated over the coded rows, and drawn toward a half when they are few."""
    views, codes = views[codes >= 0], codes[codes >= 0]
    folds, right = np.arange(len(codes)) % _FOLDS, 0
    for fold in np.unique(folds):
        guesses = guess(views, np.where(folds == fold, -1, codes), class_count).argmax(axis=1)
        right += int((guesses == codes)[folds == fold].sum())
    return (right + 1) / (len(codes) + 2)
