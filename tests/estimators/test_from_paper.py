import copy

import numpy as np
import pytest
import torch
from sklearn.base import clone
from skorch.callbacks import Callback
from torch_geometric.data import Batch

from sksmg import SMGClassifier, SMGRegressor
from tests.estimators.tiny import LABELS, Watch, X, assert_same, each_estimator, target


@pytest.mark.parametrize("cls", [SMGClassifier, SMGRegressor])
@pytest.mark.parametrize("variant", ["SMG", "SMG-JK", "M-SMG", "M-SMG-JK"])
def test_the_network_has_the_papers_weights_and_no_others(cls, variant):
    model = cls.from_paper(variant, max_epochs=2, callbacks=[Watch()]).fit(X, target(cls))
    assert (model.lr, model.batch_size, model.dropout) == (5e-4, 128, 0.5)
    assert [len(row["trained_on"]) for row in model.history_] == [40, 40]

    def linear(n_in, n_out):
        return (n_in + 1) * n_out

    d, vector = 128, 128 * (3 if variant.endswith("JK") else 1)
    mask = 2 * linear(d, d) + linear(2 * d, d) + linear(d, d if variant.startswith("M") else 1)
    head = linear(vector, d) + linear(d, 2 if cls is SMGClassifier else 1)
    count = sum(parameter.numel() for parameter in model.module_.parameters())
    assert count == linear(3, d) + 3 * (mask + 2 * d * d) + head
    assert model.transform(X).shape == (40, vector)


def test_training_is_plain_adam_on_the_raw_features():
    start = []

    class KeepStart(Callback):
        def on_train_begin(self, net, **kwargs):
            start.append(copy.deepcopy(net.module_))

    settings = {"hidden_channels": 8, "dropout": 0.0, "max_epochs": 10, "lr": 0.01, "device": "cpu"}
    model = SMGClassifier.from_paper(callbacks=[KeepStart()], random_state=0, **settings)
    model.fit(X, LABELS)
    network, batch = start[0], Batch.from_data_list(X)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for row in model.history_:
        outputs = network(batch.x, batch.edge_index, batch.batch)
        loss = torch.nn.functional.cross_entropy(outputs, torch.tensor(LABELS))
        assert row["train_loss"] == pytest.approx(loss.item(), rel=1e-3)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    expected = network(batch.x, batch.edge_index, batch.batch).softmax(1).detach()
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-3)


@each_estimator
def test_it_survives_clone(cls):
    model = cls.from_paper(hidden_channels=8, max_epochs=2, random_state=0, device="cpu")
    assert set(vars(model)) == set(model.get_params(deep=False))
    assert_same(clone(model).fit(X, target(cls)), model.fit(X, target(cls)))


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="'M-SMG-JK'"):
        SMGClassifier.from_paper("GCN")
    with pytest.raises(ValueError, match="Invalid parameter 'epochs'"):
        SMGClassifier.from_paper(epochs=3)
