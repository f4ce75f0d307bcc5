"""Small graphs and small models, so that one test can run through every estimator."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback
from torch_geometric.data import Data

from sksmg import NeuralSparseClassifier, NeuralSparseTransformer, SMGClassifier, SMGRegressor

CLASSIFIERS = [SMGClassifier, NeuralSparseClassifier]
ESTIMATORS = [*CLASSIFIERS, SMGRegressor, NeuralSparseTransformer]

each_classifier = pytest.mark.parametrize("cls", CLASSIFIERS)
each_estimator = pytest.mark.parametrize("cls", ESTIMATORS)


def make_graphs(n=40, seed=0):
    """Directed graphs, the number that their first feature lies around, and its sign."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 2
    values = (2 * labels - 1) * rng.uniform(0.5, 1.5, n)
    graphs = []
    for value in values:
        size = int(rng.integers(5, 9))
        x = rng.normal(0, 0.3, (size, 3)) + np.array([value, 0, 0])
        edges = np.stack(np.nonzero(rng.random((size, size)) < 0.5))
        graphs.append(Data(x=torch.tensor(x, dtype=torch.float32), edge_index=torch.tensor(edges)))
    return graphs, labels, values


X, LABELS, VALUES = make_graphs()
X_NEW, LABELS_NEW, VALUES_NEW = make_graphs(16, seed=1)


def target(cls, new=False):
    if cls is SMGRegressor:
        return VALUES_NEW if new else VALUES
    return LABELS_NEW if new else LABELS


def tiny(cls, **params):
    settings = {"hidden_channels": 8, "num_layers": 2, "max_epochs": 3, "batch_size": 16}
    settings |= {"device": "cpu", "random_state": 0}
    if cls in (NeuralSparseClassifier, NeuralSparseTransformer):
        settings |= {"k": 2}
    else:
        settings |= {"n_estimators": 1}
    return cls(**settings | params)


def able(cls, **params):
    """A model that trains for long enough to learn these graphs."""
    return tiny(cls, **{"max_epochs": 12, "lr": 0.02, "dropout": 0.0} | params)


def fitted(cls, **params):
    return tiny(cls, **params).fit(X, target(cls))


def respond(model, graphs=X_NEW):
    """The numbers that show most of what a model has learned."""
    if isinstance(model, NeuralSparseTransformer):
        return model.edge_scores(graphs)["score"]
    return model.predict_proba(graphs) if hasattr(model, "predict_proba") else model.predict(graphs)


def assert_same(a, b, graphs=X_NEW):
    np.testing.assert_array_equal(respond(a, graphs), respond(b, graphs))


def column(model, name):
    return [row[name] for row in model.history_]


class Watch(Callback):
    """Records in the history which graphs each epoch saw, and where it ran."""

    def on_epoch_end(self, net, dataset_train, dataset_valid, **kwargs):
        net.history.record("trained_on", dataset_train.X.positions.tolist())
        if dataset_valid is not None:
            net.history.record("held_out", dataset_valid.X.positions.tolist())
        net.history.record("pid", os.getpid())
        net.history.record("threads", torch.get_num_threads())


class KillOnce(Callback):
    """In the middle of an epoch, kill the first process to get there, but never `spared`."""

    def __init__(self, marker, epoch, spared):
        self.marker, self.epoch, self.spared = str(marker), epoch, spared

    def on_grad_computed(self, net, *args, **kwargs):
        if len(net.history) == self.epoch and os.getpid() != self.spared:
            try:
                Path(self.marker).touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)
