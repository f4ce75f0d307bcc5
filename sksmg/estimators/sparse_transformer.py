"""NeuralSparse as a transformer: graphs in, sparser graphs out."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils._param_validation import StrOptions

from sksmg.estimators.sparse_base import NeuralSparseEstimator
from sksmg.graphs.encoder import GraphEncoder, GraphOutputMixin
from sksmg.graphs.export import keep_edges
from sksmg.graphs.packed import Index
from sksmg.graphs.view import NodeView
from sksmg.training.targets import Target

# With task="auto", whole numbers are classes unless they take more values than this and than √n.
FEW_VALUES = 20


class NeuralSparseTransformer(
    GraphOutputMixin,
    TransformerMixin,
    NeuralSparseEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Keep the k incoming edges of each node that matter most to a supervised task.

    `fit` trains an edge scorer together with a network that predicts y, for graphs or, if X is a
    `nodes()` view, for nodes. `transform` then sparsifies any graph with the same features.

    Parameters
    ----------
    k : int or None, default=5
        The most incoming edges that a node keeps. None keeps all, and changes nothing else.
    symmetric : {"union", "mutual"} or None, default=None
        Keep both directions of an edge if either was chosen, or only if both were. A union can
        give a node more than k edges, and adds the reverse of an edge that had none.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" is regression if y has fractions, several columns that are not all yes or no, or
        more distinct numbers than both 20 and the square root of its length.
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
    device : str or torch.device, default="auto"
    random_state : int, RandomState, Generator or None, default=None
    verbose : int, default=0

    Attributes
    ----------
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
    >>> from sksmg import NeuralSparseTransformer, nodes
    >>> from sksmg.datasets import make_noisy_neighbors
    >>> graph, y = make_noisy_neighbors(100, n_neighbors=10, random_state=0)
    >>> sparsifier = NeuralSparseTransformer(k=3, max_epochs=10, random_state=0)
    >>> sparsifier.fit(nodes(graph), y).transform([graph])[0].num_edges
    300
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeuralSparseEstimator._parameter_constraints,
        "symmetric": [StrOptions({"union", "mutual"}), None],
        "task": [StrOptions({"auto", "classification", "regression"})],
    }

    def __init__(
        self,
        *,
        k: int | None = 5,
        symmetric: str | None = None,
        task: str = "auto",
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
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Learn which edges help to predict y.

        Parameters
        ----------
        X : list of graphs, or a `nodes()` view
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Classes or numbers; required. With several targets, NaN marks a gap.
        sample_weight : array-like of shape (n_samples,), default=None
            A graph of weight 0 is dropped, and a node of weight 0 loses its label.
        groups : array-like of shape (n_samples,), default=None
            The split for early stopping keeps each group on one side.
        X_val, y_val : default=None
            Validation data, used in place of a split of X.

        Returns
        -------
        self
        """
        super().fit(X, y, sample_weight, groups=groups, X_val=X_val, y_val=y_val)
        self._fitted_symmetric = self.symmetric
        return self

    def transform(self, X: Any, *, sample: bool = False, random_state: Any = None) -> Any:
        """Fresh graphs in which each node has its min(k, in-degree) best incoming edges.

        Every attribute is kept. Self-loops pass through and don't count toward k, and ties go to
        the lower source index. The order of nodes and graphs does not matter where a node's k-th
        and next scores differ by more than 1e-4.

        Parameters
        ----------
        X : list of graphs, or a `nodes()` view
        sample : bool, default=False
            Draw each node's edges from the softmax of their scores, without replacement.
        random_state : int, RandomState, Generator or None, default=None
            Seeds that draw.

        Returns
        -------
        graphs : list, DataFrame or view
            PyG graphs and matrices stay so, networkx graphs become directed, and molecules become
            PyG graphs. A DataFrame with covariates keeps them, and a view gives a view of the
            same nodes over the whole sparsified graphs.
        """
        chooser = self._chooser(X, sample, random_state)
        graphs = [keep_edges(choice.graph, choice.keep, choice.reverse) for choice in chooser]
        source = chooser.source
        return source.over(graphs) if isinstance(source, NodeView) else source.wrap(graphs)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """`fit`, then `transform`. Each of `params` goes to the one that takes it."""
        drawing = {name: params.pop(name) for name in ("sample", "random_state") if name in params}
        return self.fit(X, y, **params).transform(X, **drawing)

    def _symmetric(self) -> str | None:
        return self._fitted_symmetric

    def _learn_target(self, y: np.ndarray, measured: np.ndarray, used: Index) -> Target:
        regression = self.task == "regression"
        if self.task == "auto" and y.dtype.kind in "fiu":
            values = np.unique(y[used][measured[used]])
            most = 2 if y[0].size > 1 else max(FEW_VALUES, len(used) ** 0.5)
            regression = len(values) > most or bool((values % 1).any())
        if regression:
            return Target.of_numbers(y[used], measured[used])
        return Target.of_classes(y, measured)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags
