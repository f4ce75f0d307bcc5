"""joblib's worker processes. The tests share one pool, because starting it takes seconds."""

import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline

from sksmg import GraphStore, SMGClassifier, SMGRegressor
from sksmg.datasets import load_tu
from sksmg.training import samples
from tests.estimators.tiny import LABELS, VALUES, Watch, X, each_classifier, fitted, respond, tiny


@pytest.fixture(scope="module", autouse=True)
def pool():
    # joblib passes on a thread count from the environment, and sets its own only without one.
    with pytest.MonkeyPatch.context() as patch:
        for library in "OMP", "MKL", "OPENBLAS":
            patch.delenv(f"{library}_NUM_THREADS", raising=False)
        yield
    get_reusable_executor().shutdown()


def test_two_jobs_share_the_cores_and_train_the_same_ensemble():
    model = fitted(SMGClassifier, n_estimators=2, n_jobs=2, callbacks=[Watch()])
    assert model.history_[0]["pid"] != os.getpid()
    assert model.history_[0]["threads"] <= max(joblib.cpu_count() // 2, 1)
    local = fitted(SMGClassifier, n_estimators=2)
    np.testing.assert_allclose(respond(model), respond(local), atol=1e-4)


@each_classifier
def test_workers_cross_validate_on_a_store(cls, tmp_path):
    store = GraphStore.write(tmp_path / "store", X)
    settings = {"cv": 2, "method": "predict_proba"}
    there = cross_val_predict(tiny(cls), store, LABELS, n_jobs=2, **settings)
    np.testing.assert_allclose(
        there, cross_val_predict(tiny(cls), X, LABELS, **settings), atol=1e-4
    )


def test_workers_stream_a_store_for_an_ensemble(monkeypatch, tmp_path):
    monkeypatch.setattr(samples, "CHUNK_SIZE", 200)
    store = GraphStore.write(tmp_path / "store", X)
    models = (tiny(SMGRegressor, n_estimators=2, n_jobs=n).fit(store, VALUES) for n in (1, 2))
    np.testing.assert_allclose(*(m.predict(X, return_std=True) for m in models), atol=1e-4)


def test_the_best_model_of_a_search_on_mutag_loads_in_a_new_process(data_dir, tmp_path):
    graphs, y = load_tu(data_dir / "MUTAG.zip")
    pipeline = make_pipeline(tiny(SMGClassifier, hidden_channels=16, max_epochs=8, lr=0.01))
    search = GridSearchCV(pipeline, {"smgclassifier__num_layers": [1, 2]}, cv=2, n_jobs=2)
    assert search.fit(graphs, y).best_score_ > 0.7
    joblib.dump((search.best_estimator_, graphs), tmp_path / "model")
    script = (
        "import joblib, numpy; model, X = joblib.load('model');"
        "numpy.save('found', model.predict_proba(X))"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), search.predict_proba(graphs))
