"""NeuralSparse as a classifier of nodes or graphs."""

from typing import Any

import torch

from sksmg.estimators.predicting import GraphClassifier
from sksmg.estimators.sparse_base import NeuralSparseEstimator
from sksmg.graphs.encoder import GraphEncoder


class NeuralSparseClassifier(NeuralSparseEstimator, GraphClassifier):
    """A graph network that learns which k of its incoming edges each node should listen to.

    The samples are graphs, or nodes if X is a `nodes()` view. A node task reads every edge and
    feature of the view's graphs, but no labels other than y; a node of weight 0 counts as
    unlabelled. A y with several columns is multi-label, with NaN for "not measured".

    Parameters
    ----------
    k : int or None, default=5
        The most incoming edges that a node keeps. None keeps all, and changes nothing else.
    backbone : {"gcn", "sage", "gat", "gin"}, default="gcn"
        The network that runs on the kept edges, and whose loss trains the scorer.
    architecture : {"guided", "paper"}, default="guided"
        "guided" starts the scores from the agreement of the two ends, and lets a node lean on
        its own features. For the paper's model, use `from_paper`.
    anneal_rate : float, default=0.01
        r in the paper's temperature, max(0.05, exp(-r · epoch)). Only "paper" has one.
    hidden_channels : int, default=32
    num_layers : int, default=2
    dropout : float, default=0.5
    max_epochs : int or "auto", default="auto"
        "auto" is 50, but more to reach 150 steps, and fewer, down to 3, to stay within 1,000
        steps on nodes or 5,000 on graphs.
    batch_size : int or "auto", default="auto"
        Samples per step. "auto" is 64 graphs; or all nodes at once, but 512 with sampled
        neighbours past 2 million edges or 200,000 nodes.
    fanout : int or "auto", default="auto"
        Edges drawn per node and layer for a mini-batch of nodes, among which k are then chosen.
        "auto" is max(10, 2k). A number turns mini-batches on.
    lr : float or "auto", default="auto"
        "auto" is 0.02 for nodes and 0.005 for graphs.
    early_stopping : bool or "auto", default="auto"
        "auto" stops early only if `fit` gets `X_val`. True otherwise holds out a tenth of X.
    n_iter_no_change : int, default=100
        Epochs without a better validation result before training stops.
    scoring : str or callable, default="auto"
        That validation result: "loss", or a scikit-learn scorer or its name. "auto" is accuracy
        for unweighted classes of nodes, and otherwise the loss.
    class_weight : dict, "balanced" or None, default=None
    encoder : GraphEncoder or None, default=None
        None adds the structural feature "degree", and "walks" for a graph task whose nodes have
        no features.
    callbacks : list of skorch callbacks or None, default=None
    warm_start : bool, default=False
        Continue from the fitted weights.
    checkpoint : path or None, default=None
        A folder in which to save each epoch. The same fit resumes from it.
    on_invalid : {"raise", "nan"}, default="raise"
        "nan" gives NaN probabilities for molecules that do not parse.
    device : str or torch.device, default="auto"
    random_state : int, RandomState, Generator or None, default=None
    verbose : int, default=0

    Attributes
    ----------
    classes_ : ndarray
        With several labels, a row for each.
    module_ : torch.nn.Module
        The scorer and the backbone.
    encoder_ : GraphEncoder
    history_ : list of dict
        A row per epoch.
    best_epoch_ : int
        The epoch whose weights the model has.

    References
    ----------
    Zheng et al., "Robust Graph Representation Learning via Neural Sparsification", ICML 2020.

    Examples
    --------
    >>> from sksmg import NeuralSparseClassifier, nodes
    >>> from sksmg.datasets import make_noisy_neighbors
    >>> graph, y = make_noisy_neighbors(200, separation=4, random_state=0)
    >>> V = nodes(graph)
    >>> model = NeuralSparseClassifier(k=3, max_epochs=30, random_state=0).fit(V[:100], y[:100])
    >>> model.score(V[100:], y[100:]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        k: int | None = 5,
        backbone: str = "gcn",
        architecture: str = "guided",
        anneal_rate: float = 0.01,
        hidden_channels: int = 32,
        num_layers: int = 2,
        dropout: float = 0.5,
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        fanout: int | str = "auto",
        lr: float | str = "auto",
        early_stopping: bool | str = "auto",
        n_iter_no_change: int = 100,
        scoring: Any = "auto",
        class_weight: Any = None,
        encoder: GraphEncoder | None = None,
        callbacks: Any = None,
        warm_start: bool = False,
        checkpoint: Any = None,
        on_invalid: str = "raise",
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
