"""A linear probe: logistic regression on a trained network's embeddings, which refits in a moment."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from toposhape.arrays import Floats, Ints
from toposhape.models.folds import deal_folds
from toposhape.models.network.architecture import Params
from toposhape.models.network.dataset import GraphDataset
from toposhape.threads import single_threaded_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_CODES = 5000
_FOLDS = 5
_OWN_SHAPE, _NEIGHBOURS, _EVIDENCE = 0.3, 0.5, 2.0  # weights of these features, against the polygon's own embedding


def probe_features(dataset: GraphDataset, params: Params) -> Floats:
    """For each node: its embedding, its own features, and its neighbours' mean embedding."""
    from scipy.sparse import csr_array

    graph, embeddings = dataset.graph, dataset.predict(params)["embeddings"]
    adjacency = csr_array((graph.edge_weight, graph.neighbour, graph.indptr), shape=(len(dataset), len(dataset)))
    features = np.hstack([embeddings, _OWN_SHAPE * graph.x, _NEIGHBOURS * (adjacency @ embeddings)])
    return features if graph.node_evidence is None else beside_evidence(features, graph.node_evidence)


def beside_evidence(features: Floats, inputs: "csr_array") -> Floats:
    """The features, and then the inputs of some evidence."""
    return np.hstack([features, _EVIDENCE * inputs.toarray()])


def probe(features: Floats, codes: Ints, classes: int) -> Floats:
    """Class probabilities for every row, by logistic regression on the coded ones."""
    from sklearn.linear_model import LogisticRegression

    coded = np.flatnonzero(codes >= 0)
    _, one_of_each = np.unique(codes[coded], return_index=True)
    coded = np.union1d(coded[:: -(-len(coded) // _MOST_CODES)], coded[one_of_each])
    probabilities = np.zeros((len(features), classes), np.float32)
    if len(one_of_each) == 1:
        probabilities[:, codes[coded[0]]] = 1
        return probabilities
    with single_threaded_blas(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one example of each is a fair start
        regression = LogisticRegression(C=0.3, tol=1e-3, max_iter=1000).fit(features[coded], codes[coded])
        probabilities[:, regression.classes_] = regression.predict_proba(features)
    return probabilities


def probe_accuracy(features: Floats, codes: Ints, classes: int) -> float:
    """The accuracy cross-validated over the coded rows, and drawn toward a half when they are few."""
    features, codes = features[codes >= 0], codes[codes >= 0]
    folds, right = deal_folds(codes >= 0, _FOLDS, seed=0), 0
    for fold in np.unique(folds) if len(codes) > 1 else ():
        predicted = probe(features, np.where(folds == fold, -1, codes), classes).argmax(axis=1)
        right += int((predicted == codes)[folds == fold].sum())
    return (right + 1) / (len(codes) + 2)
