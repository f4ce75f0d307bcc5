"""Lemma 3.1 on fitted models, through `node_embeddings` alone."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksmg import GraphEncoder, SMGClassifier, SMGRegressor
from tests.strategies import graphs, lemma_masks, random_graph, seeds, subsets

LAYERS, CHANNELS = 4, 8
KINDS = ["default", "regressor ensemble", "SMG", "SMG-JK", "M-SMG", "M-SMG-JK"]


@cache
def fitted(kind, structural=()):
    params = {"hidden_channels": CHANNELS, "num_layers": LAYERS, "max_epochs": 2, "random_state": 0}
    encoder = GraphEncoder(structural=structural)
    if kind == "default":
        model = SMGClassifier(encoder=encoder, **params)
    elif kind == "regressor ensemble":
        model = SMGRegressor(encoder=encoder, n_estimators=2, **params)
    else:
        model = SMGClassifier.from_paper(kind, **params)
    X = [random_graph(8, 30, seed, edge_features=True).data() for seed in range(10)]
    return model.fit(X, [0, 1] * 5)


def check_lemma(model, graph, inside, free, boundary=True):
    nodes = np.flatnonzero(inside)
    masks = [lemma_masks(graph, inside, free, boundary=boundary), np.ones((LAYERS, len(nodes)))]
    whole, part = model.node_embeddings([graph.data(), graph.take(nodes).data()], masks=masks)
    assert_allclose(whole[nodes], part, rtol=1e-4, atol=1e-5 * np.abs(part).max())


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(st.data(), graphs(min_nodes=2, edge_features=True), seeds, st.booleans())
def test_the_lemma_holds(kind, data, graph, seed, per_channel):
    shape = (LAYERS, len(graph), CHANNELS)[: 2 + per_channel]
    free = np.random.default_rng(seed).random(shape)
    check_lemma(fitted(kind), graph, data.draw(subsets(len(graph))), free)


def test_control_it_needs_the_boundary_masks_and_no_structural_features():
    case = random_graph(9, 30, 0, edge_features=True), np.arange(9) < 4, np.full((LAYERS, 9), 0.7)
    for kind in KINDS:
        check_lemma(fitted(kind), *case)
        with pytest.raises(AssertionError):
            check_lemma(fitted(kind), *case, boundary=False)
    with pytest.raises(AssertionError):
        check_lemma(fitted("default", ("degree",)), *case)
