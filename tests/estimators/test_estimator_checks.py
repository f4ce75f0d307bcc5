"""scikit-learn's own checks. They pass tables, so an adapter makes a graph of each row."""

import inspect

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from sksmg import NeuralSparseClassifier, NeuralSparseTransformer, SMGClassifier, SMGRegressor
from sksmg.graphs.encoder import GraphEncoder
from tests.estimators.tiny import each_estimator

# Nodes 0 and 3 each have two edges in, so that a sparsifier with k=1 has a choice.
ADJACENCY = np.array([[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1], [0, 0, 0, 0]], dtype=np.float32)
SCALES = np.array([[1.0], [0.9], [0.8], [0.7]])


class OnTables:
    """Only the reading of X is replaced: y, weights and all the rest take the real path."""

    def _read(self, X, y=None):
        if hasattr(X, "pack"):
            return X
        table = validate_data(self, X, dtype=np.float64, reset=not hasattr(self, "module_"))
        return super()._read([(ADJACENCY, SCALES * row) for row in table], y)

    def _default_encoder(self):
        return GraphEncoder(structural=())

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class TableSMGClassifier(OnTables, SMGClassifier):
    pass


class TableSMGRegressor(OnTables, SMGRegressor):
    pass


class TableSparseClassifier(OnTables, NeuralSparseClassifier):
    pass


class TableSparseTransformer(OnTables, NeuralSparseTransformer):
    def transform(self, X):
        """The kept edges as a table, since the checks compare outputs as numbers."""
        check_is_fitted(self)
        graphs = super().transform(self._read(X))
        return np.array([np.ravel(adjacency) for adjacency, _ in graphs], dtype=np.float32)


SMALL = {"hidden_channels": 8, "num_layers": 1, "max_epochs": 3, "lr": 0.03, "dropout": 0.0}
SMALL |= {"batch_size": 32, "device": "cpu"}


def expected_failures(estimator):
    if isinstance(estimator, TableSparseTransformer):
        return {}
    return {
        "check_sample_weight_equivalence_on_dense_data": (
            "A weight of 2 is not a repeated row: repeats change the mini-batches and the "
            "encoder's scales. Weight 0 does equal removal, and test_weights.py holds that."
        ),
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        TableSMGClassifier(n_estimators=1, **SMALL),
        TableSMGRegressor(n_estimators=1, **SMALL),
        TableSparseClassifier(k=1, **SMALL),
        TableSparseTransformer(k=1, **SMALL),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@each_estimator
def test_parameters_are_keyword_only_constrained_and_documented(cls):
    parameters = inspect.signature(cls).parameters
    shared = "hidden_channels num_layers dropout max_epochs batch_size lr early_stopping encoder"
    assert {*shared.split(), "callbacks", "device", "random_state", "verbose"} <= set(parameters)
    for name, parameter in parameters.items():
        assert parameter.kind is parameter.KEYWORD_ONLY
        assert name in cls._parameter_constraints
        assert f"{name} :" in cls.__doc__ or f"{name}, " in cls.__doc__


@each_estimator
def test_a_bad_parameter_is_named_at_fit(cls):
    for name in inspect.signature(cls).parameters:
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            cls(**{name: object()}).fit([ADJACENCY] * 2, [0, 1])
