"""Files written by released versions must open for good. They are never regenerated.

Run this module to write the files of a new format version into a new folder.
"""

from pathlib import Path

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sksmg import (
    GraphEncoder,
    GraphStore,
    NeuralSparseClassifier,
    NeuralSparseTransformer,
    SMGClassifier,
    SMGRegressor,
    nodes,
)
from sksmg.graphs.saved import FORMAT_VERSION

FIXTURES = Path(__file__).with_name("fixtures")
VERSIONS = range(1, FORMAT_VERSION + 1)
SMILES = ["CCO", "CCN", "CCCO", "CCCN", "c1ccccc1O", "c1ccccc1N", "C1CC1C(=O)O", "[Na+].[Cl-]"]


def graphs():
    """Written out by formula, so that no random stream or generator has to stay the same."""
    result = []
    for i in range(8):
        n, steps = 6 + i % 3, [1, 2][: 1 + i % 2]
        graph = nx.Graph()
        graph.add_nodes_from(range(n))
        graph.add_edges_from((v, (v + step) % n) for step in steps for v in range(n))
        graph.add_edge(0, len(graph))
        for v, attributes in graph.nodes(data=True):
            attributes.update(x=[np.sin(v + i), np.cos(3 * v)], label="ab"[v % 2])
        for u, v, attributes in graph.edges(data=True):
            attributes.update(weight=1 + np.sin(u + 2 * v + i) / 2, label="st"[abs(u - v) == 1])
        result.append(graph)
    return result


def cases():
    """Each fixture's unfitted estimator, X and y."""
    small = {"hidden_channels": 4, "num_layers": 2, "max_epochs": 8, "random_state": 0}
    X, y = graphs(), np.array(["no", "yes"] * 4)
    table = pd.DataFrame({"smiles": SMILES, "ph": np.arange(8.0), "site": list("abababab")})
    numbers = np.column_stack([np.arange(8.0), 100 + np.arange(8.0) ** 2])
    on_nodes = nodes(X[:2]), np.arange(15) % 2
    everything = GraphEncoder(structural=["degree", "rings", "walks", "wl"], node_identity=True)
    paper = small | {"lr": 0.02}
    return {
        "encoder": (everything, X, y),
        "smg-classifier": (SMGClassifier(encoder=everything, **small), X, y),
        "smg-paper": (SMGClassifier.from_paper("M-SMG-JK", **paper), X, y),
        "smg-regressor": (SMGRegressor(n_estimators=2, **small), table, numbers),
        "sparse-classifier": (NeuralSparseClassifier(k=2, backbone="gin", **small), X, y),
        "sparse-nodes": (NeuralSparseClassifier(k=2, **small), *on_nodes),
        "sparse-paper": (
            NeuralSparseClassifier.from_paper(k=2, backbone="gat", **paper),
            *on_nodes,
        ),
        "sparse-transformer": (NeuralSparseTransformer(k=2, backbone="sage", **small), X, y),
    }


def outputs(model, X):
    if isinstance(model, GraphEncoder):
        encoded = model.transform(X)
        return {
            key: np.vstack([g[key] for g in encoded]) for key in ("x", "node_type", "edge_attr")
        }
    found = {}
    if hasattr(model, "predict_proba"):
        found["probabilities"] = model.predict_proba(X)
    if isinstance(model, SMGRegressor):
        found["mean"], found["std"] = model.predict(X, return_std=True)
    if hasattr(model, "explain"):
        found["vectors"] = model.transform(X)
        found["contributions"] = np.concatenate([e.node_contributions for e in model.explain(X)])
    if hasattr(model, "edge_scores"):
        found["scores"] = np.asarray(model.edge_scores(getattr(X, "graphs", X))["score"])
    return found


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", cases())
def test_a_saved_model_gives_its_outputs(version, name):
    folder = FIXTURES / f"format-{version}"
    found = outputs(joblib.load(folder / f"{name}.joblib"), cases()[name][1])
    with np.load(folder / f"{name}.npz") as expected:
        for key, values in expected.items():
            assert np.ptp(values) > 0
            assert_allclose(found[key], values, rtol=1e-3, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_saved_store_holds_its_graphs(version):
    folder = FIXTURES / f"format-{version}"
    store = GraphStore.open(folder / "graphs.store")
    found = outputs(joblib.load(folder / "smg-classifier.joblib"), store)
    with np.load(folder / "smg-classifier.npz") as expected:
        for key, values in expected.items():
            assert_allclose(found[key], values, rtol=1e-3, atol=1e-4, err_msg=key)


if __name__ == "__main__":
    target = FIXTURES / f"format-{FORMAT_VERSION}"
    target.mkdir(parents=True)
    GraphStore.write(target / "graphs.store", graphs())
    for name, (model, X, y) in cases().items():
        joblib.dump(model.fit(X, y), target / f"{name}.joblib", compress=True)
        np.savez_compressed(target / f"{name}.npz", **outputs(model, X))
