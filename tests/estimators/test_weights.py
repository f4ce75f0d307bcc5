import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from sksmg import NeuralSparseClassifier, SMGRegressor, nodes
from sksmg.datasets import make_noisy_neighbors
from tests.estimators.tiny import (
    LABELS,
    X_NEW,
    X,
    able,
    assert_same,
    each_classifier,
    each_estimator,
    fitted,
    respond,
    target,
    tiny,
)


@each_estimator
@pytest.mark.parametrize("label", [7, np.nan])
def test_a_graph_of_weight_zero_is_as_good_as_absent(cls, label):
    odd = X[0].clone()
    odd.x = odd.x * 1e6
    y, weight = np.append(label, target(cls)), np.append(0, np.ones(40))
    model = tiny(cls, early_stopping=True).fit([odd, *X], y, sample_weight=weight)
    assert_same(model, fitted(cls, early_stopping=True))


def test_a_node_of_weight_zero_loses_its_label():
    graph, y = make_noisy_neighbors(60, n_neighbors=4, random_state=0)
    view, known = nodes(graph), np.arange(60) < 30
    model = tiny(NeuralSparseClassifier, batch_size="auto")
    model.fit(view, np.where(known, y, -1), sample_weight=known)
    assert model.classes_.tolist() == [0, 1]
    alone = tiny(NeuralSparseClassifier, batch_size="auto").fit(view[:30], y[:30])
    assert_same(model, alone, view)


@each_estimator
def test_only_the_ratios_of_weights_matter(cls):
    assert_same(tiny(cls).fit(X, target(cls), sample_weight=np.full(40, 1e-6)), fitted(cls))


def test_weights_settle_a_contradiction():
    model = able(SMGRegressor, max_epochs=60).fit(X[:1] * 2, [0, 1], sample_weight=[1, 3])
    assert model.predict(X[:1]) == pytest.approx(0.75, abs=0.03)


@each_classifier
def test_class_weights_are_sample_weights(cls):
    y = (np.arange(40) % 4 == 0).astype(int)
    names = np.array(["rest", "rare"])[y]
    for setting in "balanced", {"rare": 5}:
        by_class = tiny(cls, class_weight=setting).fit(X, names)
        by_sample = tiny(cls).fit(X, names, sample_weight=compute_sample_weight(setting, names))
        np.testing.assert_allclose(respond(by_class), respond(by_sample), atol=1e-5)
    plain = tiny(cls).fit(X, names)
    assert respond(by_class)[:, 0].mean() > respond(plain)[:, 0].mean()


@each_classifier
def test_balanced_weights_apply_to_each_of_several_labels(cls):
    y = np.column_stack([np.arange(8) < 1, np.arange(8) < 7])
    model = able(cls, class_weight="balanced", max_epochs=30).fit(X[:1] * 8, y)
    np.testing.assert_allclose(model.predict_proba(X[:1]), 0.5, atol=0.1)


@each_estimator
def test_bad_weights_are_refused(cls):
    for weight in -np.ones(40), np.zeros(40), np.ones(39), np.full(40, np.nan), np.ones((40, 2)):
        with pytest.raises(ValueError, match="weight"):
            tiny(cls).fit(X, target(cls), sample_weight=weight)


@each_classifier
def test_bad_class_weights_are_refused(cls):
    for setting in {0: -1, 1: 1}, {0: 0, 1: 0}, {"a": 1}:
        with pytest.raises(ValueError, match="class_weight"):
            tiny(cls, class_weight=setting).fit(X, LABELS)


def test_score_takes_weights():
    model, y = fitted(SMGRegressor), target(SMGRegressor, new=True)
    weighted = model.score(X_NEW, y, sample_weight=np.arange(16) < 8)
    assert weighted == pytest.approx(model.score(X_NEW[:8], y[:8]), abs=1e-5)
    with pytest.raises(ValueError, match="sample_weight"):
        model.score(X_NEW, y, sample_weight=[1, 2])
