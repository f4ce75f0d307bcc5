"""Scores that skip the cells of y that were not measured."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import _check_sample_weight

from sksmg.training.targets import Target, read_target


class _Numbers(RegressorMixin, BaseEstimator):
    """Stands in for a model whose predictions are made already: they are its X."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


class _Probabilities(ClassifierMixin, BaseEstimator):
    def __init__(self, classes_: np.ndarray) -> None:
        self.classes_ = classes_

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[X.argmax(axis=1)]


def score_responses(
    scoring: Any,
    classes: np.ndarray | None,
    responses: np.ndarray,
    y: np.ndarray,
    measured: np.ndarray,
    sample_weight: Any = None,
) -> float:
    """The mean over targets of a scorer on each one's measured rows.

    `responses` are numbers without `classes`; with them, the probability of each class for a
    1-D y, and of the second class for each column of a 2-D y.
    """
    scorer = get_scorer(scoring)
    model = _Numbers() if classes is None else _Probabilities(classes)
    y, measured = y.reshape(len(y), -1), measured.reshape(len(y), -1)
    responses = responses.reshape(len(responses), -1)
    one_of_several = classes is not None and y.shape[1] == 1
    if len(responses) != len(y) or not (one_of_several or responses.shape == y.shape):
        raise ValueError(f"y has shape {y.shape}, but the predictions have {responses.shape}.")
    weight = None if sample_weight is None else _check_sample_weight(sample_weight, y)
    scores = []
    measured = measured if weight is None else measured & (weight != 0)[:, None]
    for j in np.flatnonzero(measured.any(axis=0)):
        rows = measured[:, j]
        given, truth = responses[rows] if one_of_several else responses[rows, j], y[rows, j]
        if classes is not None and not one_of_several:
            given, truth = np.column_stack([1 - given, given]), truth.astype(classes.dtype)
        weights = {} if weight is None else {"sample_weight": weight[rows]}
        try:
            scores.append(scorer(model, given, truth, **weights))
        except ValueError:
            # Where a class is absent, ROC-AUC is NaN, but the log loss and others raise.
            if classes is None or not set(truth.tolist()) < set(classes.tolist()):
                raise
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else float("nan")


@dataclass(frozen=True)
class OutputScorer:
    """Scores a network's raw outputs against validation targets."""

    scoring: Any
    target: Target
    y: np.ndarray
    measured: np.ndarray
    weight: np.ndarray | None

    def __call__(self, outputs: np.ndarray) -> float:
        responses, classes = self.target.respond(outputs), self.target.classes
        weight = self.weight if _takes_weights(get_scorer(self.scoring)) else None
        return score_responses(self.scoring, classes, responses, self.y, self.measured, weight)


def _takes_weights(scorer: Any) -> bool:
    """scikit-learn's scorers all take weights, but fail if their metric does not."""
    if isinstance(scorer, _MaskedScorer):
        return _takes_weights(scorer.scoring)
    return "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters


@dataclass(frozen=True)
class _MaskedScorer:
    scoring: Any
    __name__ = "masked_score"  # under which skorch's scoring callbacks record it

    def set_score_request(self, **requests: Any) -> Self:
        """Ask metadata routing for `sample_weight`, as with any scikit-learn scorer."""
        self.scoring.set_score_request(**requests)
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.scoring)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        classes = None
        if is_classifier(estimator):
            responses, classes = estimator.predict_proba(X), estimator.classes_
            classes = classes[0] if np.ndim(classes[0]) else classes
            if isinstance(responses, list):  # scikit-learn's own models give an array per target
                responses = np.column_stack([part[:, -1] for part in responses])
        else:
            responses = estimator.predict(X)
        y, measured = read_target(y)
        return score_responses(
            self.scoring, classes, np.asarray(responses), y, measured, sample_weight
        )


def masked_scorer(scoring: Any) -> Any:
    """Make a scorer for several targets, in which NaN means "not measured".

    Each target is scored on its measured rows, and the scores are averaged. A target is left out
    if it has no measured row or its score is undefined, as ROC-AUC is on one class.

    Parameters
    ----------
    scoring : str or callable
        A scikit-learn scorer or its name, such as "roc_auc" or "neg_mean_absolute_error".

    Returns
    -------
    scorer : callable
        `scorer(estimator, X, y)`, for the `scoring` of `GridSearchCV` or `cross_val_score`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.dummy import DummyRegressor
    >>> from sksmg import masked_scorer
    >>> model = DummyRegressor().fit([[0]], [[1.0, 2.0]])
    >>> masked_scorer("neg_mean_absolute_error")(model, [[0], [0]], [[1, np.nan], [1, 3]])
    -0.5
    """
    # An unknown name fails here, and not inside a search.
    return _MaskedScorer(copy.deepcopy(get_scorer(scoring)))
