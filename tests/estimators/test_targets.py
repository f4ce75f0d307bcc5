"""Labels of every type, several targets with gaps, and numbers in the user's units."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score

from sksmg import NeuralSparseTransformer, SMGClassifier, SMGRegressor, masked_scorer, valid_smiles
from tests.estimators.tiny import (
    LABELS,
    LABELS_NEW,
    VALUES,
    VALUES_NEW,
    X_NEW,
    X,
    able,
    assert_same,
    each_classifier,
    each_estimator,
    fitted,
    make_graphs,
    respond,
    target,
    tiny,
)

RELABEL = {
    "strings": lambda y: np.array(["no", "yes"])[y].tolist(),
    "booleans": lambda y: y.astype(bool),
    "signs": lambda y: 2 * y - 1,
    "from one": lambda y: y + 1.0,
    "categories": lambda y: pd.Series(pd.Categorical.from_codes(1 - y, ["b", "a"]), y[::-1]),
    "nullable": lambda y: pd.Series(y, dtype="Int64"),
    "tensor": torch.tensor,
}


def with_gaps(table, seed=0):
    return np.where(np.random.default_rng(seed).random(table.shape) < 0.3, np.nan, table)


@each_classifier
def test_labels_come_back_as_they_were_given(cls):
    plain = fitted(cls)
    for relabel in RELABEL.values():
        model = tiny(cls).fit(X, relabel(LABELS))
        classes = np.asarray(relabel(np.arange(2)))
        assert model.classes_.tolist() == classes.tolist()
        assert model.predict(X_NEW).tolist() == classes[plain.predict(X_NEW)].tolist()
        assert model.score(X_NEW, relabel(LABELS_NEW)) == plain.score(X_NEW, LABELS_NEW)
        assert_same(model, plain)


@each_classifier
def test_three_classes_are_learned(cls):
    names = np.array(["low", "high", "higher"])
    y, y_new = (names[np.digitize(v, [0, 1])] for v in (VALUES, VALUES_NEW))
    model = able(cls, max_epochs=25).fit(X, y)
    assert model.predict_proba(X_NEW).shape == (16, 3)
    np.testing.assert_allclose(model.predict_proba(X_NEW).sum(axis=1), 1)
    assert model.score(X_NEW, y_new) > 0.7


@each_classifier
def test_gaps_in_several_labels_are_neither_learned_nor_scored(cls):
    y = np.column_stack([LABELS, 1 - LABELS, LABELS]).astype(float)
    # Read as zeros, these gaps would outvote the few ones that are left.
    y[6:, 2] = np.nan
    model = able(cls, max_epochs=20).fit(X, pd.DataFrame(y))
    truth = np.column_stack([LABELS_NEW, 1 - LABELS_NEW, LABELS_NEW])
    assert model.predict_proba(X_NEW).shape == (16, 3)
    assert (model.predict(X_NEW) == truth).mean(axis=0).min() > 0.8
    truth = model.predict(X_NEW).astype(float)
    truth[2:, 0], truth[0, 0] = np.nan, 1 - truth[0, 0]
    assert model.score(X_NEW, truth) == pytest.approx((0.5 + 1 + 1) / 3)


@each_classifier
def test_every_spelling_of_a_gap_is_one(cls):
    y = with_gaps(np.column_stack([LABELS, 1 - LABELS]))
    y[:, 1][:3] = y[:, 0][:3] = np.nan
    model = tiny(cls).fit(X, y)
    words = [[None if np.isnan(v) else "ny"[int(v)] for v in row] for row in y]
    for other in words, pd.DataFrame(y).astype("Int64"), pd.DataFrame(y).astype("boolean"):
        assert_same(tiny(cls).fit(X, other), model)
    assert set(tiny(cls).fit(X, words).predict(X).ravel()) <= {"n", "y"}


def test_gaps_in_several_numbers_are_neither_learned_nor_scored():
    def table(values):
        return np.column_stack([1000 + values, 1e-3 * values])

    model = able(SMGRegressor, max_epochs=25).fit(X, with_gaps(table(VALUES)))
    truth, predicted = with_gaps(table(VALUES_NEW)), model.predict(X_NEW)
    known = ~np.isnan(truth)
    scores = [r2_score(truth[known[:, j], j], predicted[known[:, j], j]) for j in range(2)]
    assert min(scores) > 0.8
    assert model.score(X_NEW, truth) == pytest.approx(np.mean(scores))
    assert masked_scorer("r2")(model, X_NEW, truth) == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1e3), (0, 1e-9), (0, 1e200), (0, 1e-200)])
def test_predictions_are_in_the_units_of_y(shift, scale):
    predicted = tiny(SMGRegressor).fit(X, shift + scale * VALUES).predict(X_NEW)
    np.testing.assert_allclose(
        (predicted - shift) / scale, respond(fitted(SMGRegressor)), atol=1e-4
    )


def test_constant_targets_and_the_shape_of_y_come_back():
    np.testing.assert_allclose(tiny(SMGRegressor).fit(X, [0.1] * 40).predict(X_NEW), 0.1, 1e-14)
    assert not tiny(SMGRegressor).fit(X, [0] * 40).predict(X_NEW).any()
    assert tiny(SMGRegressor).fit(X, VALUES[:, None]).predict(X_NEW).shape == (16, 1)


def test_the_sparsifier_learns_from_numbers_with_gaps():
    model = tiny(NeuralSparseTransformer).fit(X, with_gaps(np.column_stack([VALUES, -VALUES])))
    assert not np.isnan(respond(model)).any()


@each_estimator
@pytest.mark.parametrize("early_stopping", ["auto", True])
def test_six_graphs_and_a_class_of_one_fit(cls, early_stopping):
    model = tiny(cls, early_stopping=early_stopping, batch_size="auto")
    assert not np.isnan(respond(model.fit(X[:6], [0, 0, 0, 1, 1, 2]))).any()


@each_estimator
def test_bad_targets_are_named(cls):
    y = target(cls).astype(float)
    y[7] = np.nan
    for bad, message in [
        (y, "NaN or None, first in row 7"),
        (np.nan_to_num(y, nan=np.inf), "infinity in row 7"),
        (target(cls)[:-1], "X has 40, but y has 39"),
        (np.full((40, 2), np.nan), "No sample has both a label"),
        (np.zeros((40, 2, 2)), r"not \(40, 2, 2\)"),
        (None, "requires y"),
    ]:
        with pytest.raises(ValueError, match=message):
            tiny(cls).fit(X, bad)


@each_classifier
def test_a_classifier_refuses_what_is_no_label(cls):
    for bad, message in [
        (VALUES, "Unknown label type"),
        (np.arange(80).reshape(40, 2) % 3, "must hold two labels"),
        (np.array([1, "a"] * 20, dtype=object), "mixes labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            tiny(cls).fit(X, bad)


@pytest.mark.parametrize("variant", [None, "M-SMG-JK"])
def test_the_classifier_can_overfit_random_labels(variant):
    graphs, y = make_graphs(20)[0], np.random.default_rng(0).integers(3, size=20)
    settings = {"hidden_channels": 32, "max_epochs": 120, "lr": 0.01, "dropout": 0.0}
    settings |= {"batch_size": 20, "num_layers": 2, "random_state": 0}
    paper = variant and SMGClassifier.from_paper(variant, **settings)
    assert (paper or tiny(SMGClassifier, **settings)).fit(graphs, y).score(graphs, y) == 1


def test_the_regressor_can_overfit_random_numbers():
    y = np.random.default_rng(0).normal(size=16)
    model = able(SMGRegressor, hidden_channels=32, max_epochs=120, lr=0.01)
    assert model.fit(X_NEW, y).score(X_NEW, y) > 0.98


@each_classifier
def test_tox21_with_its_gaps(cls, data_dir):
    pytest.importorskip("rdkit")
    table = pd.read_csv(data_dir / "tox21.csv").sample(900, random_state=0)
    table = table[valid_smiles(table.smiles)]
    y, test = table.iloc[:, :12], table[600:]
    assert y.isna().to_numpy().mean() > 0.1
    model = tiny(cls, hidden_channels=32, max_epochs=8, batch_size=32, lr=0.01)
    probabilities = model.fit(table.smiles[:600], y[:600]).predict_proba(test.smiles)
    truth = y[600:].to_numpy()
    known = ~np.isnan(truth)
    scores = [
        roc_auc_score(t[k], p[k]) for t, p, k in zip(truth.T, probabilities.T, known.T, strict=True)
    ]
    assert masked_scorer("roc_auc")(model, test.smiles, y[600:]) == pytest.approx(np.mean(scores))
    assert np.mean(scores) > 0.58


def test_qm9_with_gaps_made_in_it(data_dir):
    pytest.importorskip("rdkit")
    table = pd.read_csv(data_dir / "qm9.csv.gz", nrows=20_000).sample(400, random_state=0)
    y = with_gaps(table.iloc[:, 2:].to_numpy())
    model = able(SMGRegressor, hidden_channels=32, batch_size=32, lr=0.01)
    scoring = masked_scorer("r2")
    assert cross_val_score(model, table.SMILES, y, cv=KFold(2), scoring=scoring).min() > 0.5
