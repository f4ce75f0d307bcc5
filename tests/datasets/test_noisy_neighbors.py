import numpy as np
import pytest
from scipy import stats

from sksmg.datasets import make_noisy_neighbors


@pytest.mark.parametrize(("options", "best"), [({}, 0.76), ({"separation": 2}, stats.norm.cdf(1))])
def test_the_best_possible_accuracy(options, best):
    graph, y = make_noisy_neighbors(100_000, n_neighbors=0, random_state=0, **options)
    assert np.bincount(y).tolist() == [50_000, 50_000]
    assert np.mean((graph.x.sum(1) > 0).numpy() == y) == pytest.approx(best, abs=0.005)
    np.testing.assert_allclose(np.cov(graph.x.numpy()[y == 1].T), np.eye(2), atol=0.03)


@pytest.mark.parametrize("n_nodes", [11, 15, 500])
def test_each_node_hears_ten_other_nodes(n_nodes):
    graph, _ = make_noisy_neighbors(n_nodes, random_state=0)
    assert set(graph.keys()) == {"x", "edge_index"} and graph.validate()
    assert np.bincount(graph.edge_index[1]).tolist() == [10] * n_nodes
    assert graph.edge_index.unique(dim=1).shape[1] == 10 * n_nodes
    assert not graph.has_self_loops()


def test_neighbours_are_uniform_and_say_nothing_about_the_class():
    graph, y = make_noisy_neighbors(400, n_neighbors=100, random_state=0)
    source, target = graph.edge_index.numpy()
    assert np.mean(y[source] == y[target]) == pytest.approx(0.5, abs=0.01)
    assert stats.chisquare(np.bincount(source)).pvalue > 0.01


def test_the_seed_decides():
    first, again, other = (make_noisy_neighbors(50, random_state=seed)[0] for seed in (0, 0, 1))
    assert first.x.equal(again.x) and first.edge_index.equal(again.edge_index)
    assert not first.edge_index.equal(other.edge_index)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_nodes": 10}, "n_neighbors == 10, must be <= 9"),
        ({"separation": np.nan}, "finite"),
        ({"n_nodes": 10**12}, "SKSMG_MAX_NODES"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        make_noisy_neighbors(**options)
