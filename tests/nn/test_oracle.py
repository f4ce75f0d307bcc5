"""Outputs and gradients of the tuned code against the dense equations, by both routes into it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from torch_geometric.data import Batch

from sksmg import GraphEncoder, SMGRegressor
from sksmg.graphs.inputs import as_input
from sksmg.graphs.twins import Twins
from tests import oracle
from tests.strategies import (
    CHANNELS,
    OUTPUTS,
    VARIANTS,
    cases,
    make_graph,
    make_network,
    random_graph,
)

each_variant = pytest.mark.parametrize("variant", VARIANTS)


def assert_agrees(network, trace, graphs, settings, masks=None, covariates=None):
    """Everything in the trace, and the gradient of each parameter along a random direction."""
    rng, p = np.random.default_rng(0), oracle.parameters_of(network)

    def expected(p):
        return [
            oracle.run(
                p,
                graph,
                masks=None if masks is None else masks[i],
                covariates=() if covariates is None else covariates[i],
                **settings,
            )
            for i, graph in enumerate(graphs)
        ]

    def close(actual, parts):
        assert_allclose(actual.detach(), np.vstack(parts), rtol=1e-7, atol=1e-8)

    runs = expected(p)
    close(trace.output, [run.output for run in runs])
    if hasattr(trace, "masks"):
        close(trace.graph_vectors, [run.vector for run in runs])
        close(trace.node_embeddings, [run.node_embeddings for run in runs])
        for k, mask in enumerate(trace.masks):
            close(mask, [run.masks[k] for run in runs])

    mix = rng.normal(size=(len(graphs), OUTPUTS))
    network.zero_grad()
    (trace.output * torch.tensor(mix)).sum().backward()
    directions = {name: rng.normal(size=value.shape) for name, value in p.items()}
    # One direction for each part of the network, so that a failure names the part.
    for part in ("embedding", "soft_masks", "convs", "head"):
        own = {n: v for n, v in network.named_parameters() if n.startswith(part)}

        def loss(t, own=own):
            moved = p | {name: p[name] + t * directions[name] for name in own}
            return (np.vstack([run.output for run in expected(moved)]) * mix).sum()

        slope = sum(
            (v.grad.numpy() * directions[n]).sum() for n, v in own.items() if v.grad is not None
        )
        assert_allclose(slope, oracle.derivative(loss, 0, 1), rtol=1e-6, atol=1e-7, err_msg=part)


def some_graphs(**options):
    sizes = [(7, 16), (0, 0), (40, 70), (1, 1), (5, 0), (9, 25), (0, 0)]
    return [in_float32(random_graph(n, m, seed, **options)) for seed, (n, m) in enumerate(sizes)]


def in_float32(graph):
    """Rounded as the encoder rounds, so that both sides can then compute in float64."""
    floats = {k: v for k, v in vars(graph).items() if v is not None and v.dtype.kind == "f"}
    return replace(graph, **{k: v.astype(np.float32).astype(float) for k, v in floats.items()})


def stored(X):
    store = GraphEncoder(structural=(), scale=False)._learn(as_input(X).pack()).store()
    return replace(
        store, whole=store.whole.map(lambda t: t.double() if t.is_floating_point() else t)
    )


def packed(X, rows):
    return stored(X).batch(rows)


@each_variant
@settings(max_examples=10)
@given(st.data(), st.booleans())
def test_the_public_call_on_random_graphs(variant, data, given_masks):
    case = data.draw(cases(variant))
    masks = case.free_masks if given_masks else None
    given = torch.tensor(masks) if given_masks else None
    trace = case.network.trace(**case.graph.tensors(), masks=given)
    assert_agrees(case.network, trace, [case.graph], VARIANTS[variant], [masks])


@each_variant
@pytest.mark.parametrize("edge_features", [False, True])
def test_the_public_call_on_a_pyg_batch(variant, edge_features):
    graphs = some_graphs(edge_features=edge_features)
    network = make_network(variant, edge_features=edge_features, covariate_dim=2)
    covariates = np.random.default_rng(0).normal(size=(len(graphs), 2))
    b = Batch.from_data_list([graph.data() for graph in graphs])
    options = {"covariates": torch.tensor(covariates), "num_graphs": b.num_graphs}
    trace = network.trace(b.x, b.edge_index, b.batch, b.edge_weight, b.edge_attr, **options)
    assert_agrees(network, trace, graphs, VARIANTS[variant], covariates=covariates)


@each_variant
@pytest.mark.parametrize("symmetric", [False, True], ids=["directed", "symmetric"])
@pytest.mark.parametrize("edges", ["plain", "weights", "features"])
def test_packed_batches(variant, symmetric, edges):
    gated = edges == "features"
    graphs = some_graphs(symmetric=symmetric, weighted=edges != "plain", edge_features=gated)
    if symmetric:
        # One edge each way between two nodes: only then is the transpose known to be equal.
        pairs = [np.sort(g.edge_index, axis=0)[:, : g.edge_index.shape[1] // 2] for g in graphs]
        firsts = [np.unique(pair, axis=1, return_index=True)[1] for pair in pairs]
        graphs = [
            graph.take_edges(np.concatenate([first, first + pair.shape[1]]))
            for graph, pair, first in zip(graphs, pairs, firsts, strict=True)
        ]
    rows = np.array([5, 1, 2, 0, 3, 5, 4, 6])
    batch = packed([graph.data() for graph in graphs], rows)
    assert batch.adjacency.symmetric == symmetric
    network = make_network(variant, edge_features=gated).train()
    assert_agrees(network, network._trace(batch), [graphs[i] for i in rows], VARIANTS[variant])


@each_variant
@pytest.mark.parametrize("n_nodes", [20, 200], ids=["small", "large enough to fold"])
@pytest.mark.parametrize("layout", ["sparse", "sparse and dense"])
def test_sparse_features(variant, n_nodes, layout):
    graphs, X = [], []
    for seed in range(2):
        graph = in_float32(random_graph(n_nodes // (1 + 9 * seed), n_nodes, seed))
        x = sparse.random_array((len(graph), 70), density=0.05, dtype=np.float32, rng=seed)
        X.append(graph.data().update({"x": torch.tensor(x.toarray())}))
        graphs.append(replace(graph, x=x.toarray()))
        if layout == "sparse and dense":
            X[-1].node_type = torch.arange(len(graph)) % 2
            graphs[-1] = replace(graph, x=np.hstack([np.eye(2)[X[-1].node_type], x.toarray()]))
    batch = packed(X, np.array([1, 0]))
    assert batch.x.sparse.n_columns == 70
    network = make_network(variant, 2, in_channels=batch.x.width)
    assert_agrees(network, network._trace(batch), graphs[::-1], VARIANTS[variant])


@pytest.mark.parametrize("variant", ["SMG", "SMG-JK", "M-SMG", "M-SMG-JK"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("width", [1, 2, 70])
def test_batches_with_twin_nodes_merged(variant, weighted, width):
    # A long path keeps splitting its classes until the last hop; the others settle early.
    path = make_graph(16, [(i, i + 1) for i in range(15)], 0, weighted=False, symmetric=True)
    graphs = [
        replace(
            graph,
            x=np.eye(width)[(graph.x[:, 0] > 1) % width],
            edge_weight=np.sign(graph.edge_weight) + 0.5 if weighted else None,
        )
        for graph in some_graphs()
    ]
    graphs.append(replace(path, x=np.eye(width)[[0] * 16]))
    twins = Twins(stored([graph.data() for graph in graphs]), n_hops=6)
    network = make_network(variant, in_channels=width)
    for rows in [7, 1, 2, 0, 3, 5, 5, 4, 6], [7], [4], [1]:
        result = SimpleNamespace(output=network._outputs(twins.batch(np.array(rows))))
        assert_agrees(network, result, [graphs[i] for i in rows], VARIANTS[variant])


@each_variant
def test_given_masks_and_their_gradients_on_a_packed_batch(variant):
    graphs, rng = some_graphs(), np.random.default_rng(0)
    width = CHANNELS if VARIANTS[variant].get("mask") == "channel" else 1
    masks = [rng.uniform(0.1, 1, (3, len(graph), width)) for graph in graphs]
    given = torch.tensor(np.concatenate(masks, axis=1), requires_grad=True)
    network, batch = make_network(variant), packed([g.data() for g in graphs], np.arange(7))
    assert_agrees(network, network._trace(batch, given), graphs, VARIANTS[variant], masks)

    p, direction = oracle.parameters_of(network), rng.normal(size=masks[0].shape)
    (gradient,) = torch.autograd.grad(network._trace(batch, given).output[0].sum(), given)
    expected = oracle.derivative(
        lambda m: oracle.run(p, graphs[0], masks=m, **VARIANTS[variant]).output.sum(),
        masks[0],
        direction,
    )
    assert_allclose((gradient[:, : len(graphs[0])].numpy() * direction).sum(), expected, rtol=1e-6)
    assert not gradient[:, len(graphs[0]) :].any()


@pytest.mark.parametrize("architecture", ["paper", "residual"])
def test_without_masks(architecture):
    graphs, settings = some_graphs(), {"architecture": architecture, "mask": None}
    network, batch = (
        make_network("SMG", **settings),
        packed([g.data() for g in graphs], np.arange(7)),
    )
    assert_agrees(network, network._trace(batch), graphs, settings)


@pytest.mark.parametrize("variant", ["SMG", "SMG-JK", "M-SMG", "M-SMG-JK", "default"])
def test_a_fitted_estimator_computes_the_equations(variant):
    default = variant == "default"
    graphs = [random_graph(6 + seed, 50, seed, edge_features=default) for seed in range(6)]
    X, y = [graph.data() for graph in graphs], np.arange(12.0).reshape(6, 2) % 5
    sizes = {"hidden_channels": 8, "max_epochs": 2, "random_state": 0}
    model = SMGRegressor(**sizes) if default else SMGRegressor.from_paper(variant, **sizes)
    model.set_params(encoder=GraphEncoder(structural=(), scale=False) if default else model.encoder)
    network = model.fit(X, y).module_
    settings = {
        name: getattr(model, name) for name in ("architecture", "mask", "jumping_knowledge")
    }
    if default:
        settings |= {
            name: getattr(network, f"_{name}") for name in ("message_scale", "readout_scale")
        }
    runs = [oracle.run(oracle.parameters_of(network), graph, **settings) for graph in graphs]
    outputs = np.array([run.output for run in runs])
    assert_allclose(model.transform(X), [run.vector for run in runs], rtol=1e-3, atol=1e-4)
    assert_allclose(model.predict(X), model._target.respond(outputs[None])[0], atol=1e-4)
