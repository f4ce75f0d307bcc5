import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import GraphConv

from sksmg.graphs.csr import Csr
from sksmg.nn import Sparsifier
from sksmg.nn.randomness import drawing_from
from sksmg.nn.sparsifier import draw
from sksmg.nn.top_k import keep_entries, relaxed_draws, top_k

# Few values, so that ties are common, with both zeros and both ends of the range.
SCORES = st.sampled_from([-3e38, -2.5, -1e-40, -0.0, 0.0, 1e-40, 1.0, 1.0000001, 3e38])


def rows_of(lengths):
    ptr = torch.tensor(np.cumsum([0, *lengths]))
    return Csr(ptr, torch.arange(int(ptr[-1])), None, int(ptr[-1]))


def seeded(seed=0):
    return drawing_from(torch.Generator().manual_seed(seed))


@given(st.lists(st.lists(SCORES, max_size=7), min_size=1, max_size=6), st.integers(1, 8))
def test_top_k_is_a_stable_sort_of_each_row(rows, k):
    expected = []
    for row in rows:
        best = sorted(range(len(row)), key=lambda i: -row[i])[:k]
        expected += [i in best for i in range(len(row))]
    matrix = rows_of(map(len, rows))
    keep = top_k(torch.tensor([score for row in rows for score in row]), matrix, k)
    assert keep.tolist() == expected
    kept, positions = keep_entries(matrix, keep)
    assert kept.ptr.diff().tolist() == [min(k, len(row)) for row in rows]
    assert kept.index.tolist() == positions.tolist() == np.flatnonzero(expected).tolist()


def test_draws_follow_the_scores_and_never_repeat_an_edge():
    pi, n = np.array([0.5, 0.3, 0.15, 0.05]), 20_000
    with seeded():
        keep, gate = draw(torch.tensor(np.log(pi)).float().repeat(n), rows_of([4] * n), 2, 0.5)
    keep = keep.view(n, 4).numpy()
    assert (keep.sum(axis=1) == 2).all() and (gate == 1).all()
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        either_order = pi[i] * pi[j] * (1 / (1 - pi[i]) + 1 / (1 - pi[j]))
        assert (keep[:, i] & keep[:, j]).mean() == pytest.approx(either_order, abs=0.012)


@pytest.mark.parametrize("tau", [1.0, 0.05])
@pytest.mark.parametrize("k", [1, 3, 9])
def test_relaxed_draws_are_one_softmax_per_draw(k, tau):
    lengths = [5, 0, 3, 1, 7, 4]
    noisy = torch.tensor(np.random.default_rng(0).normal(size=sum(lengths)), requires_grad=True)
    expected = []
    for row in noisy.split(lengths):
        left, found = list(range(len(row))), {}
        for _ in range(min(k, len(row))):
            soft = (row[left] / tau).softmax(0)
            found[left.pop(int(soft.argmax()))] = soft.max() if len(row) > k else 1 + 0 * row[0]
        expected += [found[i] for i in sorted(found)]
    matrix, expected = rows_of(lengths), torch.stack(expected)
    relaxed = relaxed_draws(noisy, matrix, top_k(noisy, matrix, k), k, tau)
    torch.testing.assert_close(relaxed, expected)
    pull = torch.arange(len(relaxed)).double()
    torch.testing.assert_close(*(torch.autograd.grad(v @ pull, noisy) for v in (relaxed, expected)))


def test_the_sparsifier_alone_trains_through_a_pyg_layer():
    rng = np.random.default_rng(0)
    x = torch.tensor(rng.normal(size=(12, 3))).float()
    edge_index = torch.tensor(rng.integers(12, size=(2, 90)))
    loops = edge_index[0] == edge_index[1]
    with seeded(), torch.random.fork_rng():
        sparsifier, conv = Sparsifier(3, k=2, edge_dim=1), GraphConv(3, 1)
        gate = sparsifier(
            x, edge_index, torch.linspace(-1, 1, 90), torch.arange(90.0)[:, None] / 90
        )
    degree = torch.bincount(edge_index[1, ~loops], minlength=12)
    kept = torch.bincount(edge_index[1, ~loops], gate[~loops].detach(), minlength=12)
    assert kept.tolist() == degree.clamp(max=2).tolist() and (gate[loops] == 1).all()
    conv(x, edge_index, gate).square().sum().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in sparsifier.parameters())


def test_the_sparsifier_alone_gives_ties_to_the_lower_source():
    with seeded():
        sparsifier = Sparsifier(1, k=2).eval()
    gate = sparsifier(torch.ones(5, 1), torch.tensor([[4, 2, 3, 1], [0, 0, 0, 0]]))
    assert gate.tolist() == [0, 1, 0, 1]
