import numpy as np
import pytest
import torch
from scipy import sparse

from sksmg.graphs.batch import Features, GraphBatch
from sksmg.graphs.csr import Csr
from sksmg.graphs.sampling import NeighbourSampler
from sksmg.nn.backbones import NODE_BACKBONES, Backbone
from sksmg.nn.randomness import drawing_from


def make_graph(n=60, n_edges=240):
    """Each edge's feature is its position, and some nodes have no edges."""
    rng = np.random.default_rng(0)
    target, source = torch.tensor(rng.integers(n - 3, size=(2, n_edges)))
    adjacency = Csr.from_entries(target, source, None, (n, n))[0]
    words = Csr.from_scipy(sparse.random_array((n, 9), density=0.3, format="csr", rng=rng))
    x = Features(torch.tensor(rng.normal(size=(n, 2))).float(), words)
    edge_attr = torch.arange(n_edges).float().unsqueeze(1)
    return GraphBatch(x, adjacency, edge_attr, torch.tensor([0, n]), None)


@pytest.mark.parametrize("kind", NODE_BACKBONES)
def test_a_batch_with_every_neighbour_gives_the_whole_graphs_outputs(kind):
    whole, samples = make_graph(), np.array([7, 59, 3, 7])
    with drawing_from(torch.Generator().manual_seed(0)):
        net = Backbone(NODE_BACKBONES[kind], [11, 8, 3], 1, 0.0, self_path=True).eval()
    sampler = NeighbourSampler(whole, fanout=100, hops=2, k=None)
    sampler.batch(np.array([1, 2]), np.random.default_rng(0))  # must leave nothing behind
    batch = sampler.batch(samples, np.random.default_rng(0))
    part = batch.graph
    assert len(part.x) < len(whole.x) and batch.origin[batch.samples].tolist() == samples.tolist()
    torch.testing.assert_close(
        net(part.x, part.adjacency, part.edge_attr / 240)[batch.samples],
        net(whole.x, whole.adjacency, whole.edge_attr / 240)[samples],
    )


def test_drawn_edges_are_real_distinct_and_equally_likely():
    whole, rng = make_graph(), np.random.default_rng(0)
    degree = whole.adjacency.ptr.diff()
    sampler, seen = NeighbourSampler(whole, fanout=3, hops=1, k=2), torch.zeros(240)
    for _ in range(600):
        part = sampler.batch(np.arange(60), rng).graph
        edges = part.edge_attr[:, 0].long()
        assert len(edges.unique()) == len(edges)
        assert torch.equal(part.adjacency.index, whole.adjacency.index[edges])
        assert torch.equal(part.adjacency.ptr.diff(), degree.clamp(max=3))
        seen[edges] += 1 / 600
    expected = (3 / degree).clamp(max=1)[whole.adjacency.row]
    torch.testing.assert_close(seen, expected, atol=0.08, rtol=0)


@pytest.mark.parametrize("k", [None, 2])
def test_nodes_seem_to_have_the_degree_that_they_have_in_prediction(k):
    whole = make_graph()
    sampler = NeighbourSampler(whole, fanout=2, hops=2, k=k)
    batch = sampler.batch(np.arange(5), np.random.default_rng(0))
    part, degree = batch.graph.adjacency, whole.adjacency.ptr.diff()[batch.origin].float()
    totals = torch.zeros(part.n_rows).index_add(0, part.row, part.value)
    torch.testing.assert_close(totals, degree if k is None else degree.clamp(max=k))
