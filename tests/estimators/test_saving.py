import copy
import pickle

import joblib
import numpy as np
import pytest
import skops.io
import torch
from sklearn.exceptions import NotFittedError

from sksmg import GraphEncoder, NeuralSparseClassifier, SMGRegressor, nodes
from sksmg.datasets import make_noisy_neighbors
from sksmg.graphs import saved
from tests.estimators.tiny import (
    LABELS,
    X_NEW,
    X,
    assert_same,
    each_classifier,
    each_estimator,
    fitted,
    make_graphs,
    respond,
    target,
    tiny,
)


def leaves(value):
    if type(value) is dict:
        value = [*value, *value.values()]
    if type(value) in (list, tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def through_skops(model):
    data, cls = skops.io.dumps(model), type(model)
    trusted = skops.io.get_untrusted_types(data=data)
    assert trusted == [f"{cls.__module__}.{cls.__name__}"]
    return skops.io.loads(data, trusted=trusted)


@each_estimator
def test_every_route_gives_the_model_back(cls, tmp_path):
    model = fitted(cls, early_stopping=True, encoder=GraphEncoder(structural=["degree", "wl"]))
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    for loaded in pickle.loads(pickle.dumps(model)), mapped, through_skops(model):
        assert_same(loaded, model)
        assert (repr(loaded), loaded.history_) == (repr(model), model.history_)
    assert_same(*(m.set_params(warm_start=True).fit(X, target(cls)) for m in (mapped, model)))


@each_estimator
def test_the_state_is_arrays_and_builtins(cls, tmp_path):
    params = {"encoder": GraphEncoder(), "device": torch.device("cpu"), "checkpoint": tmp_path}
    state = fitted(cls, early_stopping=True, **params).__getstate__()
    assert state["format_version"] == saved.FORMAT_VERSION
    assert set(map(type, leaves(state))) <= {np.ndarray, str, int, float, bool, type(None)}


@each_classifier
def test_labels_survive_skops(cls):
    for y in np.array(["no", "yes"], dtype=object)[LABELS], np.column_stack([LABELS, LABELS]):
        model = tiny(cls).fit(X, y)
        np.testing.assert_array_equal(through_skops(model).predict(X_NEW), model.predict(X_NEW))


def test_an_ensemble_keeps_its_uncertainty_and_its_explanations():
    model = fitted(SMGRegressor, n_estimators=2)
    both = model, through_skops(model)
    np.testing.assert_array_equal(*(m.predict(X_NEW, return_std=True) for m in both))
    np.testing.assert_array_equal(*(m.explain(X_NEW)[0].node_scores for m in both))


@each_estimator
def test_the_size_does_not_grow_with_the_training_data(cls):
    model = tiny(cls, encoder=GraphEncoder(structural=()), max_epochs=1, batch_size=200)
    few, many = (len(pickle.dumps(model.fit(*make_graphs(n)[:2]))) for n in (20, 200))
    assert many - few < 100


def test_a_node_model_holds_nothing_per_node():
    sizes = []
    for n in 50, 500:
        graph, y = make_noisy_neighbors(n, n_neighbors=4, random_state=0)
        model = tiny(NeuralSparseClassifier, batch_size="auto", encoder=GraphEncoder(structural=()))
        sizes.append(len(pickle.dumps(model.fit(nodes(graph)[:30], y[:30]))))
    assert sizes[1] - sizes[0] < 100
    assert_same(through_skops(model), model, nodes(graph))


@each_estimator
@pytest.mark.parametrize("module", [pickle, skops.io])
def test_a_newer_format_is_refused(cls, module, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved, "FORMAT_VERSION", saved.FORMAT_VERSION + 1)
        data = module.dumps(fitted(cls, max_epochs=1))
    trust = {} if module is pickle else {"trusted": skops.io.get_untrusted_types(data=data)}
    with pytest.raises(ValueError, match="Upgrade sksmg"):
        module.loads(data, **trust)


@each_estimator
def test_a_cuda_model_predicts_where_there_is_no_gpu(cls, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model = fitted(cls)
    loaded = pickle.loads(pickle.dumps(copy.deepcopy(model).set_params(device="cuda")))
    with pytest.warns(UserWarning, match="using the CPU"):
        assert_same(loaded, model)


@each_estimator
def test_an_unfitted_model_stays_unfitted(cls):
    with pytest.raises(NotFittedError):
        respond(through_skops(cls.from_paper()))
