"""`explain` as a method: targets, batches, ensembles, variants and torch's modes."""

import contextlib
import copy
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from sksmg import GraphEncoder, SMGClassifier, SMGRegressor
from sksmg.datasets import make_motif_graphs
from tests.graphs.conversions import random_graph

TINY = {"hidden_channels": 8, "num_layers": 2, "max_epochs": 2, "random_state": 0}
FIELDS = "node_scores", "edge_scores", "node_contributions", "masks"
X = [random_graph(seed, n=4 + seed % 4) for seed in range(12)]
LABELS = np.array(["a", "b", "c"] * 4)


@pytest.fixture(scope="module")
def model():
    return SMGClassifier(**TINY).fit(X, LABELS)


def joined(explanations, field="node_contributions"):
    return np.concatenate([getattr(explanation, field).ravel() for explanation in explanations])


def assert_alike(first, second, atol=0.0):
    for field in FIELDS:
        assert_allclose(joined(first, field), joined(second, field), rtol=0, atol=atol)


def test_it_is_deterministic_and_survives_pickling(model):
    state = torch.get_rng_state()
    assert_alike(model.explain(X), model.explain(X))
    assert_alike(model.explain(X), pickle.loads(pickle.dumps(model)).explain(X))
    assert torch.equal(state, torch.get_rng_state())


def test_it_does_not_depend_on_the_batch(model, house_model, houses):
    for fitted, graphs in (model, X), (house_model, houses[2][:5]):
        together = fitted.explain(graphs)
        assert_alike(together, [fitted.explain([graph])[0] for graph in graphs], 1e-3)
        in_threes = copy.copy(fitted).set_params(batch_size=3)
        assert_alike(together, in_threes.explain(graphs[::-1])[::-1], 1e-3)


def test_an_unweighted_graph_is_explained_alike_beside_a_weighted_one():
    plain, heavy = nx.path_graph(5), nx.path_graph(5)
    heavy.edges[0, 1]["weight"] = 4.0
    model = SMGClassifier(**TINY).fit([plain, heavy] * 3, [0, 1] * 3)
    assert_alike(model.explain([plain]), model.explain([plain, heavy])[:1], 1e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, contextlib.nullcontext])
def test_it_works_in_any_gradient_mode_and_leaves_the_module_alone(model, mode):
    expected, weights = model.explain(X), copy.deepcopy(model.module_.state_dict())
    with mode():
        enabled = torch.is_grad_enabled()
        assert_alike(model.explain(X), expected)
        assert torch.is_grad_enabled() == enabled
    for name, parameter in model.module_.named_parameters():
        assert parameter.grad is None
        assert parameter.requires_grad
        assert torch.equal(parameter, weights[name])


def test_the_default_target_is_the_predicted_class(house_model, houses):
    graphs = houses[0][:10]
    explanations, predicted = house_model.explain(graphs), house_model.predict(graphs)
    assert [explanation.target for explanation in explanations] == predicted.tolist()
    assert set(predicted) == {0, 1}
    for label in 0, 1:
        rows, asked = np.flatnonzero(predicted == label), house_model.explain(graphs, label)
        assert_alike([explanations[i] for i in rows], [asked[i] for i in rows], 1e-6)


def test_what_speaks_for_one_of_two_classes_speaks_against_the_other(house_model, houses):
    against, for_it = (house_model.explain(houses[2], target) for target in (0, 1))
    assert_allclose(joined(against), -joined(for_it), atol=1e-5)


def test_a_class_is_chosen_by_its_label(model):
    a, c = (model.explain(X, target=label) for label in "ac")
    assert {explanation.target for explanation in c} == {"c"}
    assert not np.allclose(joined(a), joined(c), atol=1e-4)


@pytest.mark.parametrize("target", ["d", 0, ["a"]])
def test_an_unknown_class_is_refused(model, target):
    with pytest.raises(ValueError, match=r"target must be.*'a', 'b', 'c'"):
        model.explain(X, target)


def test_it_needs_a_fit_and_a_list(model):
    with pytest.raises(NotFittedError):
        SMGClassifier().explain(X)
    with pytest.raises(ValueError, match="list"):
        model.explain(nx.path_graph(3))


def test_contributions_are_in_the_targets_units():
    y = np.arange(12.0)
    small, large = (SMGRegressor(**TINY).fit(X, t).explain(X) for t in (y, 1000 * y + 5))
    assert_allclose(joined(large), 1000 * joined(small), rtol=1e-3, atol=1e-2)
    assert not joined(SMGRegressor(**TINY).fit(X, np.ones(12)).explain(X)).any()


def test_an_ensemble_averages_its_members():
    ensemble = SMGRegressor(**TINY, n_estimators=3).fit(X, np.arange(12.0))
    alone = []
    for member in ensemble.module_:
        single = copy.copy(ensemble)
        single.module_ = member
        alone.append(single.explain(X))
    explanations = ensemble.explain(X)
    assert_allclose(joined(explanations), np.mean([joined(e) for e in alone], axis=0), atol=1e-5)
    assert_array_equal(explanations[0].masks, np.stack([e[0].masks for e in alone], axis=2))


@pytest.mark.parametrize(
    ("mask", "n_estimators", "last"),
    [
        ("node", 1, ()),
        (None, 1, ()),
        ("channel", 1, (8,)),
        ("node", 2, (2,)),
        ("channel", 2, (16,)),
    ],
)
def test_masks_can_be_passed_back(mask, n_estimators, last):
    model = SMGClassifier(**TINY, mask=mask, n_estimators=n_estimators).fit(X, LABELS)
    masks = [explanation.masks for explanation in model.explain(X)]
    assert masks[1].shape == (2, 5, *last)
    assert (masks[1] == 1).all() == (mask is None)
    expected = np.vstack(model.node_embeddings(X))
    assert_allclose(np.vstack(model.node_embeddings(X, masks)), expected, atol=1e-5)


@pytest.mark.parametrize("variant", ["SMG", "SMG-JK", "M-SMG", "M-SMG-JK"])
@pytest.mark.parametrize("constant", [False, True])
def test_the_papers_variants(variant, constant):
    graphs = [(a != 0, np.ones((len(a), 2))) for a, _ in X] if constant else X
    model = SMGClassifier.from_paper(variant, **TINY).fit(graphs, LABELS)
    explanations = model.explain(graphs)
    assert all(explanation.node_scores.max() == 1 for explanation in explanations)
    assert np.ptp(explanations[3].node_contributions) > 0
    given = model.node_embeddings(graphs, [explanation.masks for explanation in explanations])
    assert_allclose(np.vstack(given), np.vstack(model.node_embeddings(graphs)), atol=1e-5)


def test_an_encoder_in_a_pipeline_gives_the_same_contributions_of_given_features():
    graphs, y = make_motif_graphs(20, node_features=True, random_state=0)
    encoder = GraphEncoder(structural=["wl"])
    pipe = make_pipeline(encoder, SMGClassifier(**TINY)).fit(graphs, y)
    expected = SMGClassifier(**TINY, encoder=encoder).fit(graphs, y).explain(graphs)
    assert_allclose(
        joined(pipe[-1].explain(pipe[:-1].transform(graphs))), joined(expected), atol=1e-4
    )
