import copy

import numpy as np
import pytest

from sksmg import SMGClassifier, SMGRegressor
from tests.estimators.tiny import (
    VALUES,
    VALUES_NEW,
    X_NEW,
    X,
    able,
    column,
    fitted,
    make_graphs,
    respond,
    tiny,
)


def members(ensemble):
    for module in ensemble.module_:
        member = copy.deepcopy(ensemble)
        member.module_ = module
        yield member


@pytest.mark.parametrize("cls", [SMGClassifier, SMGRegressor])
def test_members_differ_and_are_averaged_or_laid_side_by_side(cls):
    model = fitted(cls, n_estimators=3)
    each = [respond(member) for member in members(model)]
    assert np.abs(each[0] - each[1]).max() > 1e-3
    np.testing.assert_allclose(respond(model), np.mean(each, axis=0))
    vectors = np.hstack([member.transform(X_NEW) for member in members(model)])
    np.testing.assert_array_equal(model.transform(X_NEW), vectors)
    assert len(model.get_feature_names_out()) == vectors.shape[1]
    assert model.node_embeddings(X_NEW)[0].shape == (X_NEW[0].num_nodes, 24)
    assert column(model, "epoch") == [1, 2, 3]


def test_a_warm_start_continues_each_member():
    model = fitted(SMGClassifier, n_estimators=2, warm_start=True)
    before = respond(model)
    model.set_params(lr=1e-9).fit(X, np.arange(40) % 2)
    np.testing.assert_allclose(respond(model), before, atol=1e-5)
    with pytest.raises(ValueError, match="'n_estimators': 2"):
        model.set_params(n_estimators=3).fit(X, np.arange(40) % 2)


def test_the_standard_deviation_finds_the_noise_in_the_units_of_y():
    graphs, _, values = make_graphs(400, seed=2)
    y = 1000 * (values + np.random.default_rng(0).normal(0, 0.5, 400))
    model = able(SMGRegressor, n_estimators=3, batch_size=64, max_epochs=8)
    mean, std = model.fit(graphs[:200], y[:200]).predict(graphs[200:], return_std=True)
    np.testing.assert_array_equal(mean, model.predict(graphs[200:]))
    assert 400 < np.median(std) < 700
    assert 0.88 < np.mean(np.abs(y[200:] - mean) < 2 * std) <= 1


def test_one_network_gives_its_validation_error_for_each_target():
    y, y_val = (np.column_stack([values, 50 * values]) for values in (VALUES, VALUES_NEW))
    model = tiny(SMGRegressor).fit(X, y, X_val=X_NEW, y_val=y_val)
    mean, std = model.predict(X_NEW, return_std=True)
    error = np.sqrt(np.mean((mean - y_val) ** 2, axis=0))
    np.testing.assert_allclose(std, np.broadcast_to(error, (16, 2)), rtol=1e-4)


def test_without_members_or_validation_there_is_no_standard_deviation():
    with pytest.raises(ValueError, match="n_estimators"):
        fitted(SMGRegressor).predict(X_NEW, return_std=True)
