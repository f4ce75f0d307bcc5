"""What the NeuralSparse classifier and transformer share: node and graph tasks, and training."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from sksmg.estimators.edge_choice import EdgeChooser, edge_table
from sksmg.estimators.parameters import AUTO, COUNT
from sksmg.estimators.planning import Task
from sksmg.estimators.predicting import GraphPredictor
from sksmg.graphs.encoded import EncodedGraphs
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.inputs import GraphInput
from sksmg.graphs.packed import Index
from sksmg.graphs.view import NodeView, as_view
from sksmg.nn.backbones import BACKBONES
from sksmg.nn.guided_sparse import GraphSparse, NodeSparse
from sksmg.nn.neural_sparse import NeuralSparse
from sksmg.nn.step import Network
from sksmg.training.node_samples import NodeSamples, Sampling
from sksmg.training.recipe import Recipe
from sksmg.training.run import Run
from sksmg.training.samples import Samples, Shape
from sksmg.training.scoring import OutputScorer

# With batch_size="auto", a node task on a graph larger than this trains in mini-batches.
WHOLE_GRAPH_EDGES, WHOLE_GRAPH_NODES = 2_000_000, 200_000
NODE_BATCH, GRAPH_BATCH = 512, 64
NODE_LR, GRAPH_LR = 0.02, 0.005
# max_epochs="auto" is EPOCHS, or what it takes to stay within these numbers of steps.
EPOCHS, FEWEST_EPOCHS = 50, 3
FEWEST_STEPS, MOST_NODE_STEPS, MOST_GRAPH_STEPS = 150, 1000, 5000


class NeuralSparseEstimator(GraphPredictor):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GraphPredictor._parameter_constraints,
        "k": [COUNT, None],
        "backbone": [StrOptions(set(BACKBONES))],
        "architecture": [StrOptions({"guided", "paper"})],
        "anneal_rate": [Interval(Real, 0, None, closed="left")],
        "fanout": [COUNT, AUTO],
        "lr": [Interval(Real, 0, None, closed="neither"), AUTO],
        "scoring": [*GraphPredictor._parameter_constraints["scoring"], AUTO],
    }

    k: int | None
    backbone: str
    architecture: str
    anneal_rate: float
    fanout: int | str
    lr: Any

    @classmethod
    def from_paper(cls, backbone: str = "gcn", **params: Any) -> Self:
        """The paper's scorer, Gumbel softmax and temperature schedule, with nothing added.

        The backbone is plain, and Adam trains at a constant rate for exactly `max_epochs` on all
        of X. Features are not scaled, and one-hot degree stands in where nodes have none.

        Parameters
        ----------
        backbone : {"gcn", "sage", "gat", "gin"}, default="gcn"
        **params
            Constructor parameters to override.

        Returns
        -------
        estimator
            Unfitted. Only constructor parameters are set, so it survives `clone`.
        """
        paper = {
            "architecture": "paper",
            "backbone": backbone,
            "max_epochs": 200,
            "lr": 0.01,
            "early_stopping": False,
            "encoder": GraphEncoder(structural="minimal", scale=False),
        }
        return cls().set_params(**paper | params)

    def edge_scores(
        self, X: Any, *, sample: bool = False, random_state: Any = None
    ) -> dict[str, np.ndarray]:
        """Score each directed edge, and tell whether it is kept.

        A score ranks an edge among the edges into the same node. Scores of edges into different
        nodes are not calibrated against each other, so don't apply one threshold to them all.

        Parameters
        ----------
        X : list of graphs, or a `nodes()` view
            A view stands for its whole graphs.
        sample : bool, default=False
            Keep a draw from the softmax of each node's scores, without replacement, in place of
            the top k.
        random_state : int, RandomState, Generator or None, default=None
            Seeds that draw.

        Returns
        -------
        table : dict of arrays, for `pandas.DataFrame`
            A row per directed edge, in the input's order: "graph" (its position in X), "edge"
            (its position among that graph's edges, which an undirected edge's two rows share),
            "source" and "target" (node ids), "score" and "kept". A self-loop scores infinity.
        """
        chooser = self._chooser(X, sample, random_state)
        return edge_table(chooser)

    def _chooser(self, X: Any, sample: bool, random_state: Any) -> EdgeChooser:
        check_is_fitted(self)
        device, batch_size = self._ready()
        view = as_view(X)
        return EdgeChooser(
            super()._read(X) if view is None else view,
            self.encoder_,
            self._members()[0],
            device,
            None if self._on_nodes else batch_size,
            read_node_label=not self._on_nodes,
            symmetric=self._symmetric(),
            sample=sample,
            random_state=random_state,
        )

    def _symmetric(self) -> str | None:
        return None

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any, warm: bool
    ) -> None:
        if not warm:
            self._on_nodes = as_view(X) is not None
        # X_val is often another slice of X's view, and the graph should be held only once.
        self._encoded: dict[int, EncodedGraphs] = {}
        super()._fit(X, y, sample_weight, groups, X_val, y_val, warm)
        del self._encoded

    def _default_encoder(self) -> GraphEncoder:
        return GraphEncoder(structural=("degree",))

    def _read(self, X: Any, y: Any = None) -> Any:
        view = as_view(X)
        if self._on_nodes and view is None:
            raise TypeError(
                "The samples in fit were nodes, but these are not. Pass nodes(graph), or a slice."
            )
        if view is None:
            return super()._read(X, y)
        if not self._on_nodes:
            raise TypeError(
                "The samples in fit were graphs, but this is a nodes() view. Pass a list of graphs."
            )
        if not len(view):
            raise ValueError("X is empty: found 0 samples, but at least one node is needed.")
        view.check_target(y)
        return view

    def _samples(self, source: Any, rows: Index) -> Samples:
        if not isinstance(source, NodeView):
            return super()._samples(source, rows)
        return NodeSamples(self._encode(source), source.index[rows])

    def _encode(self, view: NodeView) -> EncodedGraphs:
        packed = view.pack(self.encoder_._fitted_selection())
        return self.encoder_._encode(packed, np.arange(len(packed)))

    def _training_samples(self, source: Any, rows: Index, learn: bool) -> tuple[Samples, Shape]:
        if not isinstance(source, NodeView):
            if learn and self.encoder is None and _featureless(source, rows):
                # Degree alone tells the scorer too little about which edges close a cycle.
                self.encoder_.set_params(structural=("degree", "walks"))
            return super()._training_samples(source, rows, learn)
        key, encoder = id(source.graphs), self.encoder_
        if learn:
            encoding = encoder._learn(source.pack(encoder._selection(), warn_unused=True))
            self._encoded[key] = encoding.store()
        elif key not in self._encoded:
            self._encoded[key] = self._encode(source)
        graphs = self._encoded[key]
        samples = NodeSamples(graphs, source.index[rows], self._sampling(graphs, len(rows)))
        return samples, Shape.of(graphs.whole)

    def _sampling(self, graphs: EncodedGraphs, n_samples: int) -> Sampling | None:
        """None if every step is to see the whole graph."""
        k = self.k or 0
        fanout = max(10, 2 * k) if self.fanout == "auto" else int(self.fanout)
        if fanout < k:
            raise ValueError(f"fanout={fanout} offers fewer edges than k={k} keeps. Raise it.")
        small = (
            graphs.edge_ptr[-1] <= WHOLE_GRAPH_EDGES and graphs.node_ptr[-1] <= WHOLE_GRAPH_NODES
        )
        one_batch = self.batch_size == "auto" or int(self.batch_size) >= n_samples
        if small and one_batch and self.fanout == "auto":
            return None
        return Sampling(min(fanout, max(int(graphs.edge_ptr[-1]), 1)), self.num_layers, self.k)

    def _asked(self) -> dict[str, Any]:
        names = ("k", "backbone", "architecture", "dropout", "anneal_rate")
        asked = super()._asked() | {name: getattr(self, name) for name in names}
        return {name: v.item() if isinstance(v, np.generic) else v for name, v in asked.items()}

    def _network_settings(self, shape: Shape) -> dict[str, Any]:
        settings = self._asked() | {
            "in_channels": shape.in_channels,
            "out_channels": self._target.n_outputs,
            "edge_dim": shape.edge_dim,
            "covariate_dim": shape.covariate_dim,
            "on_nodes": self._on_nodes,
        }
        if self.architecture == "paper":
            return settings
        dense, sparse = np.split(~self.encoder_._plan["computed"], [shape.dense_channels])
        settings["given_channels"] = int(dense.sum())
        if self._on_nodes:
            settings.update(
                dense_channels=shape.dense_channels,
                words=bool(sparse.any()),
                task=self._target.kind,
            )
        return settings

    def _build_network(self, settings: dict[str, Any]) -> NeuralSparse:
        if settings.pop("architecture") == "paper":
            return NeuralSparse(**settings)
        return NodeSparse(**settings) if settings["on_nodes"] else GraphSparse(**settings)

    def _recipe(self, shape: Shape, n_samples: int) -> Recipe:
        batch_size = GRAPH_BATCH
        if self.batch_size != "auto":
            batch_size = int(self.batch_size)
        elif self._on_nodes:
            graphs = next(iter(self._encoded.values()))
            batch_size = NODE_BATCH if self._sampling(graphs, n_samples) else n_samples
        epochs = self.max_epochs
        if isinstance(epochs, str):
            per_epoch = math.ceil(n_samples / batch_size)
            most = MOST_NODE_STEPS if self._on_nodes else MOST_GRAPH_STEPS
            steps = min(max(EPOCHS * per_epoch, FEWEST_STEPS), most)
            epochs = max(round(steps / per_epoch), FEWEST_EPOCHS)
        lr = (NODE_LR if self._on_nodes else GRAPH_LR) if isinstance(self.lr, str) else self.lr
        one_cycle = self.architecture == "guided"
        return Recipe(epochs, batch_size, lr, one_cycle=one_cycle, even_batches=True)

    def _scorer(self, valid: Task | None) -> OutputScorer | None:
        if self.scoring != "auto":
            return super()._scorer(valid)
        # Self-training makes the model surer, so its loss rises long before its accuracy peaks.
        plain_classes = self._target.kind == "classes" and self.class_weight is None
        if valid is None or not (self._on_nodes and plain_classes):
            return None
        return OutputScorer("accuracy", self._target, valid.y, valid.measured, valid.sample_weight)

    def _after_training(self, members: list[Network], runs: list[Run]) -> None:
        for member in members:
            if isinstance(member, NodeSparse):
                member.self_training.forget()


def _featureless(source: GraphInput, rows: Index) -> bool:
    # Molecules that do not parse are left for the full pass, which reports them all at once.
    probe = rows[:32][source.valid(rows[:32])]
    return len(probe) > 0 and not source.pack(probe).nodes
