import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, log_loss, make_scorer, mean_absolute_error

from sksmg import SMGClassifier, SMGRegressor, masked_scorer
from tests.estimators.tiny import (
    LABELS,
    LABELS_NEW,
    VALUES,
    VALUES_NEW,
    X_NEW,
    Watch,
    X,
    able,
    column,
    each_classifier,
    each_estimator,
    fitted,
    target,
    tiny,
)


@each_classifier
def test_it_stops_and_restores_the_best_weights(cls):
    # The validation labels are the opposite, so that learning makes the loss worse.
    model = able(cls, n_iter_no_change=3).fit(X, LABELS, X_val=X_NEW, y_val=1 - LABELS_NEW)
    losses = column(model, "valid_loss")
    assert model.best_epoch_ == np.argmin(losses) + 1 == len(losses) - 3 < 9
    restored = log_loss(1 - LABELS_NEW, model.predict_proba(X_NEW))
    assert restored == pytest.approx(min(losses), abs=1e-5)


def test_a_scorer_is_watched_in_the_units_of_y():
    model = able(SMGRegressor, scoring="neg_mean_absolute_error", n_iter_no_change=2)
    model.fit(X, 100 * VALUES, X_val=X_NEW, y_val=30 * VALUES_NEW)
    scores = column(model, "valid_score")
    assert model.best_epoch_ == np.argmax(scores) + 1 == len(scores) - 2
    error = mean_absolute_error(30 * VALUES_NEW, model.predict(X_NEW))
    assert error == pytest.approx(-max(scores), rel=1e-4)


@each_classifier
def test_any_scorer_sees_the_users_labels(cls):
    def plain(estimator, X, y):
        return np.mean(estimator.predict(X) == y)

    y, y_val = (np.array(["no", "yes"])[labels] for labels in (LABELS, LABELS_NEW))
    for scoring in plain, make_scorer(f1_score, pos_label="yes"), masked_scorer("roc_auc"):
        model = tiny(cls, scoring=scoring).fit(X, y, X_val=X_NEW, y_val=y_val)
        assert max(column(model, "valid_score")) == pytest.approx(scoring(model, X_NEW, y_val))
    tiny(cls, scoring=plain, early_stopping=True).fit(X, y, sample_weight=np.arange(40) + 1)


def test_a_score_that_the_split_leaves_undefined_falls_back_on_the_loss():
    y = np.append(2, LABELS[1:])
    model = tiny(SMGClassifier, scoring="neg_log_loss", early_stopping=True).fit(X, y)
    assert np.isnan(column(model, "valid_score")).all()
    assert model.best_epoch_ == np.argmin(column(model, "valid_loss")) + 1


@each_estimator
def test_x_val_is_used_in_place_of_a_split(cls):
    model = tiny(cls, early_stopping=True, callbacks=[Watch()])
    row = model.fit(X, target(cls), X_val=X_NEW, y_val=target(cls, new=True)).history_[0]
    assert (len(row["trained_on"]), len(row["held_out"])) == (40, 16)
    assert "held_out" not in fitted(cls, callbacks=[Watch()]).history_[0]


def test_without_early_stopping_x_val_is_only_recorded():
    model = tiny(SMGClassifier, early_stopping=False, n_iter_no_change=1, scoring="accuracy")
    model.fit(X, LABELS, X_val=X_NEW, y_val=1 - LABELS_NEW)
    assert len(column(model, "valid_score")) == model.best_epoch_ == 3
    np.testing.assert_array_equal(model.predict_proba(X), fitted(SMGClassifier).predict_proba(X))


@each_classifier
def test_the_split_is_stratified_and_shuffled(cls):
    y = np.repeat([0, 1], [30, 10])
    splits = set()
    for seed in range(3):
        model = tiny(cls, early_stopping=True, callbacks=[Watch()], random_state=seed, max_epochs=1)
        row = model.fit(X, y).history_[0]
        assert np.bincount(y[row["held_out"]]).tolist() == [3, 1]
        assert sorted(row["held_out"] + row["trained_on"]) == list(range(40))
        splits.add(tuple(row["held_out"]))
    assert len(splits) == 3


@each_estimator
def test_the_split_keeps_groups_apart(cls):
    sites = np.arange(40) // 4
    named = pd.Series([f"site {site}" for site in sites], index=sites)
    for groups in named, named.to_frame(), sites[:, None], np.where(sites, sites, np.nan):
        model = tiny(cls, early_stopping=True, callbacks=[Watch()], max_epochs=1)
        row = model.fit(X, target(cls), groups=groups).history_[0]
        assert len(row["held_out"]) == 4
        assert not set(sites[row["held_out"]]) & set(sites[row["trained_on"]])


def test_it_warns_if_nothing_can_be_held_out():
    with pytest.warns(UserWarning, match="None of the 40 samples can be held out"):
        model = tiny(SMGClassifier, early_stopping=True).fit(X, LABELS, groups=[0] * 40)
    assert len(model.history_) == 3


@each_classifier
def test_bad_validation_data_is_named(cls):
    for arguments, message in [
        ({"X_val": X_NEW}, "both X_val and y_val"),
        ({"X_val": X_NEW, "y_val": LABELS}, "X_val has 16, but y_val has 40"),
        ({"X_val": X_NEW, "y_val": LABELS_NEW + 1}, "y_val has the label 2"),
        ({"X_val": X_NEW, "y_val": ["a"] * 16}, "y_val has the label 'a'"),
        ({"groups": [1, 2]}, "X has 40, but groups has 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            tiny(cls).fit(X, LABELS, **arguments)
