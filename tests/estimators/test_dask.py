"""The steps of examples/dask_cluster.py, on a cluster that the test starts on loopback."""

import os
import runpy

import joblib
import numpy as np
import pytest

from sksmg import GraphStore, SMGClassifier
from tests.conftest import ROOT
from tests.estimators.tiny import KillOnce, Watch, make_graphs, tiny

distributed = pytest.importorskip("distributed")
example = runpy.run_path(str(ROOT / "examples" / "dask_cluster.py"))

# Enough graphs that, as arrays, y and the folds would be placed on one worker alone.
X, y, _ = make_graphs(300)


@pytest.fixture(scope="module")
def client():
    with example["local_cluster"]() as cluster, distributed.Client(cluster) as client:
        yield client


def model(**params):
    return tiny(SMGClassifier, max_epochs=2, batch_size=100, **params)


def test_an_ensemble_and_its_predictions_equal_the_local_ones(client, tmp_path):
    store = GraphStore.write(tmp_path / "store", X)
    with joblib.parallel_config(backend="dask"):
        ensemble = model(n_estimators=2, callbacks=[Watch()]).fit(store, y)
        found = [example["predict_by_partitions"](ensemble, graphs) for graphs in (store, X)]
    assert ensemble.history_[0]["pid"] in client.run(os.getpid).values()
    local = model(n_estimators=2).fit(X, y)
    expected = example["predict_by_partitions"](local, X)
    np.testing.assert_array_equal(found, [expected, expected])
    np.testing.assert_allclose(expected, local.predict_proba(X), atol=1e-5)


def test_a_search_equals_the_local_one_though_a_worker_is_killed(client, tmp_path):
    killer = KillOnce(tmp_path / "killed", epoch=2, spared=os.getpid())
    with joblib.parallel_config(backend="dask"):
        found = example["search"](model(callbacks=[killer], checkpoint=tmp_path), X, y)
    assert (tmp_path / "killed").exists()
    for name in "split0_test_score", "split1_test_score":
        expected = example["search"](model(), X, y).cv_results_[name]
        np.testing.assert_array_equal(found.cv_results_[name], expected)
