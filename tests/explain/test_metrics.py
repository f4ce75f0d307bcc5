import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from sksmg import GraphEncoder, SMGClassifier, SMGRegressor
from sksmg.explain import fidelity
from tests.graphs.conversions import random_graph


def test_the_explanation_is_more_faithful_than_its_opposite(house_model, houses):
    graphs = houses[2]
    removed, kept = fidelity(house_model, graphs)
    opposite = [-explanation.node_scores for explanation in house_model.explain(graphs)]
    removed_opposite, kept_opposite = fidelity(house_model, graphs, opposite)
    assert removed.shape == kept.shape == (len(graphs),)
    assert removed.mean() > removed_opposite.mean() + 0.3
    assert kept.mean() < kept_opposite.mean() - 0.3


def test_two_classes_fall_in_opposite_directions(house_model, houses):
    falls = [fidelity(house_model, houses[2], target=target) for target in (0, 1)]
    assert_allclose(falls[0], np.negative(falls[1]), atol=1e-6)


@pytest.mark.parametrize("n_estimators", [1, 2])
def test_masking_nodes_equals_deleting_them_where_nothing_else_reads_the_graph(n_estimators):
    X, y = [random_graph(seed) for seed in range(12)], np.arange(24.0).reshape(12, 2) ** 2
    model = SMGRegressor(
        hidden_channels=8,
        max_epochs=2,
        batch_size=5,
        mask=None,
        n_estimators=n_estimators,
        encoder=GraphEncoder(structural=()),
        random_state=0,
    ).fit(X, y)
    falls = fidelity(model, X, [np.arange(6)] * 12, top=2, target=1)
    for fall, part in zip(falls, (slice(4), slice(4, 6)), strict=True):
        rest = [(adjacency[part, part], x[part]) for adjacency, x in X]
        assert_allclose(fall, (model.predict(X) - model.predict(rest))[:, 1], atol=1e-3)


def test_the_other_masks_are_frozen(house_model, houses):
    # With every node kept, masks set to 1 in place of the learned ones would show here.
    assert_allclose(fidelity(house_model, houses[2], top=1.0)[1], 0, atol=1e-6)


def test_an_empty_graph_has_nothing_to_lose(house_model):
    assert_allclose(fidelity(house_model, [nx.Graph()]), 0)


def test_bad_arguments(house_model):
    X = [nx.path_graph(3)] * 2
    with pytest.raises(ValueError, match="2, not 1"):
        fidelity(house_model, X, [np.ones(3)])
    with pytest.raises(ValueError, match=r"graph 1 have shape \(4,\)"):
        fidelity(house_model, X, [np.ones(3), np.ones(4)])
    with pytest.raises(ValueError, match=r"graph 0.*1 NaN"):
        fidelity(house_model, X, [[0, np.nan, 1]] * 2)
    with pytest.raises(TypeError, match=r"pipe\[-1\]"):
        fidelity(make_pipeline(house_model), X)
    with pytest.raises(NotFittedError):
        fidelity(SMGClassifier(), X)
