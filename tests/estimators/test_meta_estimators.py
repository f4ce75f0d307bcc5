"""Each of scikit-learn's tools, run on lists of graphs."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sksmg import (
    GraphEncoder,
    NeuralSparseClassifier,
    NeuralSparseTransformer,
    SMGClassifier,
    SMGRegressor,
    masked_scorer,
)
from tests.estimators.tiny import (
    LABELS,
    LABELS_NEW,
    VALUES,
    VALUES_NEW,
    X_NEW,
    Watch,
    X,
    able,
    assert_same,
    each_classifier,
    each_estimator,
    fitted,
    target,
    tiny,
)

NAMES = np.array(["no", "yes"])
RATES = {"lr": [1e-9, 0.02]}

AROUND_A_CLASSIFIER = {
    "pipeline": lambda model: make_pipeline(GraphEncoder(), tiny(NeuralSparseTransformer), model),
    "grid": lambda model: model_selection.GridSearchCV(model, RATES, cv=2, scoring="neg_log_loss"),
    "halving": lambda model: model_selection.HalvingGridSearchCV(
        model, RATES, cv=2, min_resources=32, scoring="neg_log_loss", random_state=0
    ),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "threshold": lambda model: model_selection.TunedThresholdClassifierCV(model, cv=2),
    "voting": lambda model: ensemble.VotingClassifier(
        [("a", model), ("b", able(SMGClassifier))], voting="soft"
    ),
    "stacking": lambda model: ensemble.StackingClassifier([("a", model)], cv=2),
    "one vs rest": OneVsRestClassifier,
}


def as_column(graphs):
    return np.fromiter(graphs, dtype=object)[:, None]


@each_classifier
@pytest.mark.parametrize("name", AROUND_A_CLASSIFIER)
def test_a_meta_classifier_learns(cls, name):
    model = AROUND_A_CLASSIFIER[name](able(cls, max_epochs=8)).fit(X, NAMES[LABELS])
    assert np.mean(model.predict(X_NEW) == NAMES[LABELS_NEW]) > 0.85


@each_classifier
@pytest.mark.parametrize("meta", [ensemble.BaggingClassifier, ensemble.AdaBoostClassifier])
def test_bagging_and_boosting_take_a_column_of_graphs(cls, meta):
    model = meta(able(cls, max_epochs=8), n_estimators=2, random_state=0)
    model.fit(as_column(X), NAMES[LABELS])
    assert model.score(as_column(X_NEW), NAMES[LABELS_NEW]) > 0.85


def test_meta_regressors_learn():
    model, y, y_new = able(SMGRegressor), np.exp(VALUES), np.exp(VALUES_NEW)
    for meta in [
        TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp),
        TransformedTargetRegressor(model, transformer=StandardScaler()),
        ensemble.VotingRegressor([("a", model), ("b", able(SMGRegressor, random_state=1))]),
        ensemble.StackingRegressor([("a", model)], cv=2),
        make_pipeline(model, Ridge()),
    ]:
        assert meta.fit(X, y).score(X_NEW, y_new) > 0.7
    bagging = ensemble.BaggingRegressor(model, n_estimators=2, random_state=0)
    assert bagging.fit(as_column(X), y).score(as_column(X_NEW), y_new) > 0.7


@each_classifier
def test_cross_val_predict_gives_each_folds_predictions(cls):
    folds = [(np.arange(20), np.arange(20, 40)), (np.arange(20, 40), np.arange(20))]
    for y in NAMES[LABELS], np.column_stack([LABELS, 1 - LABELS, LABELS]):
        found = model_selection.cross_val_predict(tiny(cls), X, y, cv=folds, method="predict_proba")
        np.testing.assert_array_equal(
            found[20:], tiny(cls).fit(X[:20], y[:20]).predict_proba(X[20:])
        )


@each_classifier
def test_plain_and_masked_scorers_agree_on_several_labels_without_gaps(cls):
    y = np.column_stack([LABELS, VALUES > 1, VALUES < -1]).astype(int)
    scoring = {"plain": "roc_auc", "masked": masked_scorer("roc_auc")}
    scores = model_selection.cross_validate(tiny(cls), X, y, cv=2, scoring=scoring)
    np.testing.assert_allclose(scores["test_plain"], scores["test_masked"], equal_nan=False)


@pytest.mark.parametrize("cls", [SMGClassifier, SMGRegressor, NeuralSparseClassifier])
def test_learning_curve(cls):
    sizes, _, scores = model_selection.learning_curve(
        able(cls), X, target(cls), train_sizes=[4, 20], cv=2, error_score="raise"
    )
    assert sizes.tolist() == [4, 20]
    assert scores[1].mean() > 0.7


def test_a_search_reaches_the_sparsifier_and_the_encoder():
    pipeline = make_pipeline(
        tiny(NeuralSparseTransformer), tiny(SMGClassifier, encoder=GraphEncoder())
    )
    grid = {"neuralsparsetransformer__k": np.arange(1, 3), "smgclassifier__encoder__scale": [False]}
    search = model_selection.GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss")
    scores = search.fit(X, LABELS).cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()
    assert scores[0] != scores[1]
    assert search.best_estimator_[-1].encoder_.scale is False


@pytest.mark.parametrize("columns", ["smiles", ["smiles"]])
def test_a_column_transformer_joins_graph_vectors_to_numbers(columns):
    pytest.importorskip("rdkit")
    smiles = ["C" * n + end for n in range(1, 7) for end in "ON"]
    table = pd.DataFrame({"smiles": smiles, "ph": np.arange(12.0)}, index=list("abcdefghijkl"))
    y = np.arange(12) % 2
    join = ColumnTransformer([("g", able(SMGClassifier), columns), ("n", StandardScaler(), ["ph"])])
    pipeline = (
        make_pipeline(join, LogisticRegression()).set_output(transform="pandas").fit(table, y)
    )
    assert pipeline.score(table, y) == 1
    joined, vectors = join.transform(table), able(SMGClassifier).fit(smiles, y).transform(smiles)
    names = [f"g__smgclassifier{i}" for i in range(vectors.shape[1])]
    assert joined.columns.tolist() == join.get_feature_names_out().tolist() == [*names, "n__ph"]
    assert joined.index.equals(table.index)
    np.testing.assert_array_equal(joined[names], vectors)


def test_set_output_passes_through_steps_that_give_graphs():
    pipeline = make_pipeline(GraphEncoder(), tiny(NeuralSparseTransformer), tiny(SMGRegressor))
    vectors = pipeline.set_output(transform="pandas").fit_transform(X, VALUES)
    assert vectors.columns[0] == "smgregressor0"
    assert pipeline.get_feature_names_out().tolist() == vectors.columns.tolist()
    assert isinstance(pipeline.predict(X_NEW), np.ndarray)
    with sklearn.config_context(transform_output="pandas"):
        pipeline = make_pipeline(GraphEncoder(), tiny(NeuralSparseTransformer), tiny(SMGRegressor))
        pd.testing.assert_frame_equal(pipeline.fit_transform(X, VALUES), vectors)


@each_estimator
def test_weights_and_groups_are_routed(cls):
    y, weight, groups = target(cls), np.arange(40.0) % 5, np.arange(40) // 4
    model = tiny(cls, early_stopping=True)
    with sklearn.config_context(enable_metadata_routing=True):
        results = model_selection.cross_validate(
            model.set_fit_request(sample_weight=True),
            X,
            y,
            cv=model_selection.GroupKFold(2),
            scoring=lambda *args: 0,
            params={"sample_weight": weight, "groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = results["indices"]["train"][0]
    model.fit([X[row] for row in rows], y[rows], sample_weight=weight[rows], groups=groups[rows])
    assert_same(results["estimator"][0], model)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_passes_weights_to_the_masked_scorer(routing):
    y, weight = np.column_stack([VALUES, -VALUES]), np.arange(40.0) % 3
    y[::5, 1] = np.nan
    folds, model = [(np.arange(20), np.arange(20, 40))], tiny(SMGRegressor)
    with sklearn.config_context(enable_metadata_routing=routing):
        scoring = masked_scorer("r2")
        if routing:
            model.set_fit_request(sample_weight=True)
            scoring.set_score_request(sample_weight=True)
        search = model_selection.GridSearchCV(model, {}, cv=folds, scoring=scoring, refit=False)
        search.fit(X, y, sample_weight=weight)
    model.fit(X[:20], y[:20], sample_weight=weight[:20])
    assert search.best_score_ == pytest.approx(model.score(X[20:], y[20:], weight[20:]))


def test_x_val_goes_through_a_pipeline():
    last = tiny(SMGClassifier, callbacks=[Watch()])
    make_pipeline(last).fit(X, LABELS, smgclassifier__X_val=X_NEW, smgclassifier__y_val=LABELS_NEW)
    assert len(last.history_[0]["held_out"]) == 16
    sparsifier = fitted(NeuralSparseTransformer)
    train, valid = sparsifier.transform(X), sparsifier.transform(X_NEW)
    by_hand = tiny(SMGClassifier).fit(train, LABELS, X_val=valid, y_val=LABELS_NEW)
    with sklearn.config_context(enable_metadata_routing=True):
        first = tiny(NeuralSparseTransformer).set_fit_request(X_val=False, y_val=False)
        last.set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(first, last, transform_input=["X_val"])
        pipeline.fit(X, LABELS, X_val=X_NEW, y_val=LABELS_NEW)
    assert last.history_[-1]["valid_loss"] == by_hand.history_[-1]["valid_loss"]
