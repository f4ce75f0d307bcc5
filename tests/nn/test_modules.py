"""The soft-mask modules as plain torch modules, away from any estimator."""

import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import Sequential, global_add_pool

from sksmg.nn import ResidualSMGConv, SMGConv, SoftMask, SoftMaskGNN
from sksmg.nn.randomness import drawing_from
from tests import oracle
from tests.strategies import FEATURES, VARIANTS, make_network, random_graph, randomise

LAYERS = {SMGConv: oracle.paper_layer, ResidualSMGConv: oracle.residual_layer}


@pytest.mark.parametrize("layer", LAYERS)
def test_the_layers_compose_in_a_pyg_model(layer):
    steps = [
        (SoftMask(FEATURES, 5), "x, edge_index, weight -> mask"),
        (layer(FEATURES), "x, edge_index, mask, weight -> x"),
        (global_add_pool, "x, batch -> x"),
    ]
    model = randomise(Sequential("x, edge_index, weight, batch", steps), 0)
    graphs = [random_graph(6, 12, seed) for seed in range(3)]
    b, p = Batch.from_data_list([graph.data() for graph in graphs]), oracle.parameters_of(model)
    for graph, vector in zip(graphs, model(b.x, b.edge_index, b.edge_weight, b.batch), strict=True):
        A = oracle.dense_edges(graph)
        h = LAYERS[layer](p, "module_1", A, graph.x, oracle.soft_mask(p, "module_0", A, graph.x))
        assert_close(vector, torch.tensor(h.sum(axis=0)))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("edge_features", [False, True])
def test_gradients_reach_the_inputs_which_stay_unchanged(variant, edge_features):
    graph = random_graph(8, 20, 0, edge_features=edge_features)
    network, inputs = make_network(variant, 2, edge_features=edge_features), graph.tensors()
    edge_index = inputs.pop("edge_index")

    def output(*values):
        return network(edge_index=edge_index, **dict(zip(inputs, values, strict=True)))

    assert gradcheck(output, [value.requires_grad_() for value in inputs.values()], fast_mode=True)
    assert_close(inputs | {"edge_index": edge_index}, graph.tensors(), rtol=0, atol=0)


@pytest.mark.parametrize("architecture", ["paper", "residual"])
def test_a_plain_training_loop_learns_and_moves_every_parameter(architecture):
    graphs = [random_graph(6, 4 + 12 * (i % 2), i, weighted=False).data() for i in range(16)]
    for i, graph in enumerate(graphs):
        graph.x, graph.y = torch.ones(6, 1), torch.tensor([i % 2])
    b = next(iter(DataLoader(graphs, batch_size=16, generator=torch.Generator())))
    with drawing_from(torch.Generator().manual_seed(0)):
        network = SoftMaskGNN(1, 16, 2, 2, architecture=architecture)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for step in range(50):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(b.x, b.edge_index, b.batch), b.y).backward()
        assert step or all(parameter.grad.any() for parameter in network.parameters())
        optimizer.step()
    assert torch.equal(network(b.x, b.edge_index, b.batch).argmax(dim=1), b.y)


@pytest.mark.parametrize("variant", VARIANTS)
def test_learned_masks_can_be_passed_back(variant):
    network, inputs = make_network(variant), random_graph(8, 20, 0).tensors()
    learned = network.trace(**inputs)
    assert all(((mask >= 0) & (mask <= 1)).all() for mask in learned.masks)
    assert_close(network(**inputs, masks=learned.masks), learned.output)
    assert_close(
        network(**inputs, masks=[mask.squeeze(1) for mask in learned.masks]), learned.output
    )


def test_a_node_that_was_masked_is_not_stuck_at_one_half():
    mask = randomise(SoftMask(3, 8), 0)(torch.zeros(2, 3).double(), torch.tensor([[0], [1]]))
    assert len({0.5, *mask.ravel().tolist()}) == 3


def test_misuse_is_named():
    inputs = random_graph(4, 6, 0, edge_features=True).tensors()
    with pytest.raises(ValueError, match="edge_dim"):
        make_network("SMG")(**inputs)
    with pytest.raises(ValueError, match="3 layers, not 2"):
        make_network("SMG", edge_features=True)(**inputs, masks=torch.ones(2, 4))
    with pytest.raises(ValueError, match="'edge'"):
        SoftMaskGNN(3, 4, 2, 1, mask="edge")
