"""A grid search, an ensemble and prediction by partitions, on a Dask cluster.

    python examples/dask_cluster.py                        # two workers on this machine
    python examples/dask_cluster.py tcp://scheduler:8786   # your own cluster

It needs the `dask` extra, and sksmg on every worker.
"""

import argparse
from contextlib import nullcontext
from typing import Any

import joblib
import numpy as np
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from sksmg import SMGClassifier
from sksmg.datasets import make_motif_graphs


def local_cluster() -> LocalCluster:
    """Two workers of one thread each, which listen on the loopback address only."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def search(model: SMGClassifier, X: Any, y: np.ndarray) -> GridSearchCV:
    # joblib puts each large array on one worker, and it is lost if that worker dies. Lists travel
    # with the task, which Dask can then run again elsewhere.
    folds = [(train.tolist(), test.tolist()) for train, test in StratifiedKFold(2).split(y, y)]
    grid = GridSearchCV(model, {"num_layers": [1, 3]}, cv=folds, scoring="neg_log_loss")
    return grid.set_params(refit=False).fit(X, y.tolist())


def predict_by_partitions(model: SMGClassifier, X: Any, size: int = 100) -> np.ndarray:
    """X is a list or a GraphStore. A worker is sent only the path and the rows of a store."""
    parts = (X[start : start + size] for start in range(0, len(X), size))
    return np.concatenate(joblib.Parallel()(joblib.delayed(model.predict_proba)(p) for p in parts))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and predict on a Dask cluster.")
    parser.add_argument("scheduler", nargs="?", help="its address; by default, a local cluster")
    address = parser.parse_args().scheduler
    X, y = make_motif_graphs(600, random_state=0)
    model = SMGClassifier(max_epochs=10, random_state=0)
    cluster = nullcontext(address) if address else local_cluster()
    with cluster as scheduler, Client(scheduler), joblib.parallel_config(backend="dask"):
        best = search(model, X[:300], y[:300]).best_params_
        ensemble = clone(model).set_params(n_estimators=4, **best).fit(X[:300], y[:300])
        probabilities = predict_by_partitions(ensemble, X[300:])
    accuracy = np.mean(ensemble.classes_[probabilities.argmax(axis=1)] == y[300:])
    print(f"Best parameters: {best}. Accuracy of the ensemble on new graphs: {accuracy:.3f}")


if __name__ == "__main__":
    main()
