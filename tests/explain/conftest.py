import pytest

from sksmg import SMGClassifier
from sksmg.datasets import make_motif_graphs


@pytest.fixture(scope="session")
def houses():
    """A house or none among decoy rings: training data, and held-out graphs with a house."""
    X, y = make_motif_graphs(200, motifs=(None, "house"), n_decoys=2, random_state=0)
    return X[:160], y[:160], [graph for graph in X[160:] if graph.node_gt.any()]


@pytest.fixture(scope="session")
def house_model(houses):
    return SMGClassifier(hidden_channels=32, max_epochs=20, random_state=0).fit(*houses[:2])
