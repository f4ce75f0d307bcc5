import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier

from sksmg import masked_scorer

X = np.arange(6.0)[:, None]
Y = np.array([[0, 1], [0, 0], [0, 1], [1, 1], [0, 0], [1, 0]])


def stump(y):
    return DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, y)


@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "neg_log_loss", "f1"])
def test_on_one_target_it_is_the_plain_scorer(name):
    model, scorer = stump(Y[:, 0]), pickle.loads(pickle.dumps(masked_scorer(name)))
    assert scorer(model, X, Y[:, 0]) == get_scorer(name)(model, X, Y[:, 0])


@pytest.mark.filterwarnings("ignore:Only one class")
@pytest.mark.parametrize("name", ["roc_auc", "neg_log_loss"])
def test_a_target_without_a_score_is_left_out(name):
    model, scorer = stump(Y), masked_scorer(name)
    unmeasured, one_class = Y.astype(float), Y.astype(float)
    unmeasured[:, 1], one_class[Y[:, 1] == 1, 1] = np.nan, np.nan
    assert scorer(model, X, one_class) == scorer(model, X, unmeasured) != scorer(model, X, Y)
    assert np.isnan(scorer(model, X, np.full(Y.shape, np.nan)))


def test_a_wrong_name_or_shape_is_an_error():
    with pytest.raises(ValueError, match="not a valid scoring"):
        masked_scorer("auc")
    with pytest.raises(ValueError, match=r"y has shape \(6, 1\)"):
        masked_scorer("r2")(DummyRegressor().fit(X, Y), X, Y[:, 0])
