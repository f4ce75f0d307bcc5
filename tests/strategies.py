"""Hypothesis strategies: small directed graphs, and networks with random weights.

Hypothesis draws the structure, which it can shrink. Numbers come from a drawn seed, because its
own floats are mostly 0 and 1, and those would hide a message that should not have been sent.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

from sksmg.nn import SoftMaskGNN

FEATURES, EDGE_FEATURES, CHANNELS, OUTPUTS = 3, 2, 6, 2
VARIANTS = {
    "SMG": {},
    "SMG-JK": {"jumping_knowledge": True},
    "M-SMG": {"mask": "channel"},
    "M-SMG-JK": {"mask": "channel", "jumping_knowledge": True},
    "residual": {"architecture": "residual", "jumping_knowledge": True},
    "residual-channel": {"architecture": "residual", "mask": "channel"},
}

seeds = st.integers(0, 2**32 - 1)


@dataclass(frozen=True)
class Graph:
    x: np.ndarray
    edge_index: np.ndarray
    edge_weight: np.ndarray | None = None
    edge_attr: np.ndarray | None = None

    def __len__(self):
        return len(self.x)

    def take(self, nodes):
        """The subgraph induced by `nodes`, numbered in their order."""
        place = np.full(len(self), -1)
        place[nodes] = np.arange(len(nodes))
        renamed = replace(self, x=self.x[nodes], edge_index=place[self.edge_index])
        return renamed.take_edges((renamed.edge_index >= 0).all(axis=0))

    def take_edges(self, edges):
        weight, attr = (v if v is None else v[edges] for v in (self.edge_weight, self.edge_attr))
        return Graph(self.x, self.edge_index[:, edges], weight, attr)

    def tensors(self):
        return {name: torch.tensor(v) for name, v in vars(self).items() if v is not None}

    def data(self):
        return Data(**self.tensors())


def make_graph(n, edges, seed, *, weighted=True, edge_features=False, symmetric=False):
    rng = np.random.default_rng(seed)
    index = np.array(edges, dtype=np.int64).reshape(-1, 2).T
    weight = rng.normal(size=len(edges))
    if symmetric:
        index, weight = np.hstack([index, index[::-1]]), np.tile(weight, 2)
    attr = rng.normal(size=(len(weight), EDGE_FEATURES)) if edge_features else None
    return Graph(rng.normal(size=(n, FEATURES)), index, weight if weighted else None, attr)


def random_graph(n, n_edges, seed, **options):
    edges = np.random.default_rng([seed, 1]).integers(0, max(n, 1), (n_edges, 2))
    return make_graph(n, edges, seed, **options)


@st.composite
def graphs(draw, min_nodes=1, **options):
    """Directed, with signed weights, self-loops, parallel edges and isolated nodes."""
    n = draw(st.integers(min_nodes, 9))
    node = st.integers(0, max(n - 1, 0))
    n_edges = draw(st.integers(0, 3 * n))
    edges = draw(st.lists(st.tuples(node, node), min_size=n_edges, max_size=n_edges))
    return make_graph(n, edges, draw(seeds), **{"weighted": draw(st.booleans())} | options)


def subsets(n):
    """Boolean masks over n nodes, with at least one set."""
    return st.sets(st.integers(0, n - 1), min_size=1).map(lambda s: np.isin(range(n), list(s)))


def randomise(module, seed):
    """Float64, with no bias left at zero and no norm at the identity."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in module.double().eval().parameters():
        torch.nn.init.normal_(parameter, std=0.5, generator=generator)
    return module


def make_network(
    variant, num_layers=3, seed=0, *, edge_features=False, in_channels=FEATURES, **more
):
    options = VARIANTS[variant] | more | {"edge_dim": EDGE_FEATURES * edge_features}
    return randomise(SoftMaskGNN(in_channels, CHANNELS, num_layers, OUTPUTS, **options), seed)


@dataclass(frozen=True)
class Case:
    """A network, a graph, a node set S, and masks drawn at random for every layer."""

    network: SoftMaskGNN
    graph: Graph
    inside: np.ndarray
    free_masks: np.ndarray  # (layers, nodes, 1 or channels)


@st.composite
def cases(draw, variant, min_layers=1):
    edge_features, num_layers = draw(st.booleans()), draw(st.integers(min_layers, 5))
    graph = draw(graphs(min_nodes=2, edge_features=edge_features))
    network = make_network(variant, num_layers, draw(seeds), edge_features=edge_features)
    width = CHANNELS if VARIANTS[variant].get("mask") == "channel" else 1
    # Clipped, so that some of the free masks are exactly 0 or 1.
    free = np.random.default_rng(draw(seeds)).uniform(-0.1, 1.1, (num_layers, len(graph), width))
    return Case(network, graph, draw(subsets(len(graph))), free.clip(0, 1))


def lemma_masks(graph, inside, free_masks, *, boundary=True):
    """1 on S; 0 in layers 1, 3, … on outside nodes with an edge into S; otherwise free."""
    masks = free_masks.copy()
    source, target = graph.edge_index
    if boundary:
        masks[::2, source[inside[target]]] = 0
    masks[:, inside] = 1
    return masks
