"""`GraphEncoder`: the scikit-learn face of feature encoding."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, TransformerTags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from sksmg.graphs.columns import Kind, as_text
from sksmg.graphs.encoded import EncodedGraphs
from sksmg.graphs.encoding import STRUCTURAL, Encoding, Options, Plan
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Index, Names, PackedGraphs, Selection, as_names
from sksmg.graphs.saved import SavedState
from sksmg.graphs.view import NodeView, as_view


class GraphOutputMixin:
    """For transformers whose output is graphs, which `set_output` leaves as they are."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept a Pipeline's output setting. Graphs are not a table, so it has no effect."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the input's columns, which pass through, or else "graph"."""
        check_is_fitted(self)
        return np.array(["graph"] if input_features is None else input_features, dtype=object)


class GraphEncoder(GraphOutputMixin, SavedState, BaseEstimator):
    """Choose and encode node and edge attributes, and add structural features.

    Floats and booleans are numbers. Strings and integers are categories and are one-hot encoded,
    but an integer column with more than 128 distinct values is a number. Kinds, vocabularies and
    scales are frozen at `fit`, and a category first seen later is encoded as all zeros. So is one
    of an edge attribute or covariate that is not among its column's 256 commonest.

    Give it to an estimator as `encoder`, or use it as a Pipeline step.

    Parameters
    ----------
    node_attrs, edge_attrs : list of str, default=None
        The attributes to read. None reads the standard ones: `x`, `node_type`, `edge_attr`,
        `edge_type` and networkx's `label`. An empty list reads none. Weights are always read.
    categorical, numeric : list of str, default=()
        Attributes or covariates to treat as categories or as numbers, whatever their type.
    structural : "auto", "minimal" or list of str, default="auto"
        Node features computed from the edges, any of:

        - "degree": one-hot and logarithmic degree, and the mean weight of a node's edges;
        - "rings": the number of cycles of 3 to 6 nodes through the node;
        - "walks": the chance that a random walk is back after 2 to 8 steps;
        - "wl": the node's Weisfeiler-Lehman colours after 1 to 3 rounds.

        "auto" takes rings and walks where they are quick to count, and colours where most of
        them recur across graphs. It adds nothing to complete graphs with `node_identity`.
        "minimal" is one-hot degree, and only if nodes have no features. `()` adds nothing.
    node_identity : bool, default=False
        One-hot encode each node's position, for graphs whose nodes are the same named things.
    scale : bool, default=True
        Standardise numbers, and divide edge weights by their median size. Heavy tails are first
        compressed by `arcsinh`, which keeps signs.

    Attributes
    ----------
    structural_ : tuple of str
        The structural features in use.

    Examples
    --------
    >>> import numpy as np
    >>> from sksmg import GraphEncoder
    >>> path = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    >>> GraphEncoder(structural="minimal").fit_transform([path])[0].x
    tensor([[1., 0.],
            [0., 1.],
            [1., 0.]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "node_attrs": [list, tuple, str, None],
        "edge_attrs": [list, tuple, str, None],
        "categorical": [list, tuple, str],
        "numeric": [list, tuple, str],
        "structural": [list, tuple, StrOptions({"auto", "minimal", *STRUCTURAL})],
        "node_identity": ["boolean"],
        "scale": ["boolean"],
    }

    def __init__(
        self,
        *,
        node_attrs: Names | None = None,
        edge_attrs: Names | None = None,
        categorical: Names = (),
        numeric: Names = (),
        structural: Names = "auto",
        node_identity: bool = False,
        scale: bool = True,
    ) -> None:
        self.node_attrs = node_attrs
        self.edge_attrs = edge_attrs
        self.categorical = categorical
        self.numeric = numeric
        self.structural = structural
        self.node_identity = node_identity
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the kinds, vocabularies and scales from a list of graphs or a `nodes()` view."""
        self._fit(_read(X))
        return self

    def transform(self, X: Any) -> Any:
        """Return PyG graphs marked as encoded, to which estimators add nothing.

        Their `x` is a sparse tensor if it has wide, mostly empty columns. WL colours are not in
        `x`: `node_type` numbers them from 1, with 0 for an unknown one. A `nodes()` view gives a
        view, and a DataFrame with covariates keeps them.
        """
        check_is_fitted(self)
        X = _read(X, self._plan["covariates"])
        if isinstance(X, NodeView):
            graphs = X.pack(self._fitted_selection())
        else:
            labels = not self._plan.get("on_nodes")
            graphs = X.pack(None, self._fitted_selection(), read_node_label=labels)
        return _unpack(X, Encoding(graphs, np.arange(len(graphs)), self._plan))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform` in one pass."""
        X = _read(X)
        return _unpack(X, self._fit(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def _selection(self) -> Selection:
        self._validate_params()
        return Selection.of(self.node_attrs, self.edge_attrs)

    def _fitted_selection(self) -> Selection:
        return Selection(*self._plan["selection"])

    def _fit(self, X: Any) -> Encoding:
        encoding = self._learn(X.pack(selection=self._selection(), warn_unused=True))
        # A view leaves the nodes' labels unread, and so must `transform` on a list of graphs.
        self._plan["on_nodes"] = isinstance(X, NodeView)
        return encoding

    def _learn(self, graphs: PackedGraphs) -> Encoding:
        selection = self._selection()
        plan: Plan = {"selection": (selection.node_attrs, selection.edge_attrs)}
        encoding = Encoding(graphs, np.arange(len(graphs)), plan, self._options(graphs))
        self._plan = plan
        used = [name.removesuffix("_code") for name in plan["structural"]]
        self.structural_ = tuple(name for name in STRUCTURAL if name in used)
        return encoding

    def _encode(self, graphs: PackedGraphs, rows: Index) -> EncodedGraphs:
        return Encoding(graphs, rows, self._plan).store()

    def _options(self, graphs: PackedGraphs) -> Options:
        kinds: dict[str, Kind] = dict.fromkeys(as_names(self.categorical), "categories")
        for name in as_names(self.numeric):
            if kinds.setdefault(name, "numbers") != "numbers":
                raise ValueError(f"{name!r} is in both `categorical` and `numeric`. Choose one.")
        present = [*graphs.nodes, *graphs.edges, *graphs.covariates]
        if absent := [name for name in kinds if name not in present]:
            raise ValueError(
                f"`categorical` or `numeric` names {absent}, but the attributes read are "
                f"{present}. Choose others with `node_attrs` and `edge_attrs`."
            )
        structural: str | tuple[str, ...] = as_names(self.structural)
        if self.structural in ("auto", "minimal"):
            structural = structural[0]
        elif unknown := [name for name in structural if name not in STRUCTURAL]:
            raise ValueError(f"Unknown structural features {unknown}. Choose from {STRUCTURAL}.")
        return Options(kinds, structural, self.node_identity, self.scale)


def _read(X: Any, covariates: Any = ()) -> Any:
    view = as_view(X)
    return as_input(X, covariates=covariates) if view is None else view


def _unpack(X: Any, encoding: Encoding) -> Any:
    from torch_geometric.data import Data

    packed = encoding.graphs
    dense, wide = encoding.node_features()
    x = dense if wide is None else sparse.hstack([sparse.csr_array(dense), wide], format="csr")
    edge_attr, colours = encoding.edge_features(), encoding.colours
    # Self-loops are kept so that edges stay in line with the input's, though no layer reads them.
    weight = np.ones(packed.num_edges, dtype=np.float32)
    weight[encoding.topology.order] = encoding.weights()
    weighted = (weight != 1).any()
    graphs = []
    for nodes, edges in zip(pairwise(packed.node_ptr), pairwise(packed.edge_ptr), strict=True):
        own = slice(*edges)
        ends = np.stack([packed.source[own], packed.target[own]])
        graphs.append(
            Data(
                x=_tensor(x[slice(*nodes)]),
                node_type=None if colours is None else _tensor(colours[slice(*nodes)]),
                edge_index=torch.tensor(ends, dtype=torch.long),
                edge_attr=None if edge_attr is None else _tensor(edge_attr[own]),
                edge_weight=_tensor(weight[own]) if weighted else None,
                sksmg_encoded=True,
            )
        )
    return X.over(graphs) if isinstance(X, NodeView) else _keep_kinds(X.wrap(graphs), encoding)


def _keep_kinds(table: Any, encoding: Encoding) -> Any:
    """Turn numbers that are `categorical` into text, so that the next step reads them so too."""
    for name, values in encoding.graphs.covariates.items():
        if values.dtype.kind == "f" and "keys" in encoding.plan["covariates"][name]:
            if isinstance(table, np.ndarray):
                table[:, int(name)] = as_text(values[:, 0])
            else:
                table[next(c for c in table.columns if str(c) == name)] = as_text(values[:, 0])
    return table


def _tensor(values: Any) -> torch.Tensor:
    if isinstance(values, np.ndarray):
        return torch.tensor(values)
    entries = values.tocoo()
    index = torch.tensor(np.stack(entries.coords), dtype=torch.long)
    return torch.sparse_coo_tensor(
        index, torch.tensor(entries.data), entries.shape, check_invariants=False
    ).coalesce()
