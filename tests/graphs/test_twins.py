import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from sksmg import GraphEncoder, SMGClassifier
from sksmg.graphs.inputs import as_input
from sksmg.graphs.twins import TwinBatch, Twins
from sksmg.nn import SoftMaskGNN
from sksmg.nn.randomness import drawing_from


def graphs_with_twins(seed, weighted, wide):
    """Directed, with repeated edges, loops and few labels; some graphs twice, and one empty."""
    rng = np.random.default_rng(seed)
    graphs = []
    for n in rng.integers(1, 14, size=30):
        label = torch.tensor(rng.integers(2, size=n))
        x = torch.nn.functional.one_hot(label, 200 if wide else 2).float()
        graph = Data(x, torch.tensor(rng.integers(n, size=(2, n + 2))))
        if weighted:
            graph.edge_weight = torch.tensor(rng.choice([-1.0, 0.5], size=n + 2))
        graphs.append(graph)
    return [*graphs, *graphs[:5], Data(num_nodes=0)]


@pytest.mark.parametrize("mask", ["node", "channel", None])
@pytest.mark.parametrize("jumping_knowledge", [False, True])
@pytest.mark.parametrize(("weighted", "wide"), [(False, False), (True, True)])
def test_merging_twins_changes_neither_outputs_nor_gradients(
    mask, jumping_knowledge, weighted, wide
):
    packed = as_input(graphs_with_twins(0, weighted, wide)).pack()
    store = GraphEncoder(structural=(), scale=False)._learn(packed).store()
    with drawing_from(torch.Generator().manual_seed(0)):
        network = SoftMaskGNN(
            store.whole.x.width, 8, 3, 2, mask=mask, jumping_knowledge=jumping_knowledge
        )
    rows = np.random.default_rng(1).permutation(len(store))
    whole, merged = store.batch(rows), Twins(store, 6).batch(rows)
    assert len(merged.x) == 2
    assert merged.hops[-1].adjacency.n_rows < len(whole.x)
    results = []
    for batch in whole, merged:
        outputs = network._outputs(batch)
        loss = (outputs * torch.arange(outputs.numel()).view_as(outputs).cos()).sum()
        results.append([outputs, *torch.autograd.grad(loss, list(network.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def test_the_papers_network_trains_on_merged_batches_only_where_features_repeat(monkeypatch):
    seen, outputs = [], SoftMaskGNN._outputs
    monkeypatch.setattr(
        SoftMaskGNN, "_outputs", lambda self, batch: seen.append(batch) or outputs(self, batch)
    )
    graphs = graphs_with_twins(0, False, False)[:-1]
    model = SMGClassifier.from_paper(hidden_channels=4, max_epochs=1, device="cpu")
    y = np.arange(len(graphs)) % 2
    model.fit(graphs, y)
    generator = torch.Generator().manual_seed(0)
    model.fit([Data(torch.rand(g.x.shape, generator=generator), g.edge_index) for g in graphs], y)
    assert [isinstance(batch, TwinBatch) for batch in seen] == [True, False]
