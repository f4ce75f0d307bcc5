"""Graph neural networks as scikit-learn estimators."""

from sksmg.estimators.smg import SMGClassifier, SMGRegressor
from sksmg.estimators.sparse_classifier import NeuralSparseClassifier
from sksmg.estimators.sparse_transformer import NeuralSparseTransformer
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.inputs import valid_smiles
from sksmg.graphs.store import GraphStore
from sksmg.graphs.tables import from_tables
from sksmg.graphs.view import nodes
from sksmg.training.scoring import masked_scorer

__version__ = "0.1.0"

__all__ = [
    "GraphEncoder",
    "GraphStore",
    "NeuralSparseClassifier",
    "NeuralSparseTransformer",
    "SMGClassifier",
    "SMGRegressor",
    "from_tables",
    "masked_scorer",
    "nodes",
    "valid_smiles",
]
