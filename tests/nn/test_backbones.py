import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.utils import remove_self_loops

from sksmg.nn import edgewise
from sksmg.nn.backbones import BACKBONES
from sksmg.nn.randomness import drawing_from
from sksmg.nn.sparse import as_adjacency

RNG = np.random.default_rng(0)
X = torch.tensor(RNG.normal(size=(10, 4))).float()
# Directed, with parallel edges, and with a last node that has no edges.
EDGES = remove_self_loops(torch.tensor(RNG.integers(9, size=(2, 40))))[0]
WEIGHT = torch.tensor(RNG.normal(size=EDGES.shape[1])).float()
ATTR = torch.tensor(RNG.normal(size=(EDGES.shape[1], 2))).float()
each_kind = pytest.mark.parametrize("kind", BACKBONES)


def layer(kind, edge_dim=0):
    with drawing_from(torch.Generator().manual_seed(0)):
        return BACKBONES[kind](4, 16, edge_dim, False).eval()


def run(conv, weight=None, attr=None):
    return conv(X, *as_adjacency(EDGES, len(X), weight, attr))


@each_kind
@torch.no_grad()
def test_each_backbone_is_pygs(kind):
    conv = layer(kind)
    W = conv.weight.t()
    if kind == "gcn":
        twin = pyg.GCNConv(4, 16, bias=False)
        twin.lin.weight.copy_(W)
    elif kind == "sage":
        twin = pyg.SAGEConv(4, 16, bias=False)
        twin.lin_l.weight.copy_(W[:16])
        twin.lin_r.weight.copy_(W[16:])
    elif kind == "gat":
        twin = pyg.GATConv(4, 16, bias=False)
        twin.lin.weight.copy_(W)
        twin.att_src.copy_(conv.attention[:, 0])
        twin.att_dst.copy_(conv.attention[:, 1])
    else:
        twin = pyg.GINConv(lambda total: conv.mlp(total @ conv.weight))
    torch.testing.assert_close(run(conv), twin(X, EDGES))


def test_gcn_sends_signed_weights_and_normalises_by_their_size():
    conv = layer("gcn")
    A = torch.eye(len(X)).index_put((EDGES[1], EDGES[0]), WEIGHT, accumulate=True)
    scale = torch.ones(len(X)).index_add(0, EDGES[1], WEIGHT.abs()).rsqrt()[:, None]
    torch.testing.assert_close(run(conv, WEIGHT), (scale * A * scale.t()) @ X @ conv.weight)


@each_kind
def test_signs_and_edge_features_change_the_output(kind):
    conv = layer(kind, edge_dim=2)
    output = run(conv, WEIGHT, ATTR)
    assert not torch.allclose(output, run(conv, WEIGHT.abs(), ATTR), atol=1e-3)
    assert not torch.allclose(output, run(conv, WEIGHT, -ATTR), atol=1e-3)


@each_kind
def test_prediction_in_parts_equals_the_whole(kind, monkeypatch):
    conv = layer(kind, edge_dim=2)
    monkeypatch.setitem(edgewise.EDGES_AT_ONCE, "cpu", 7)
    with torch.no_grad():
        in_parts = run(conv, WEIGHT, ATTR)
    torch.testing.assert_close(in_parts, run(conv, WEIGHT, ATTR))


@pytest.mark.parametrize("width", [0, 2, 6])
@torch.no_grad()
def test_edge_dots(width, monkeypatch):
    monkeypatch.setitem(edgewise.EDGES_AT_ONCE, "cpu", 7)
    adjacency, x = as_adjacency(EDGES, len(X))[0], X.repeat(1, 2)[:, :width]
    expected = (x @ x.t())[adjacency.row, adjacency.index]
    torch.testing.assert_close(edgewise.edge_dots(adjacency, x), expected)
