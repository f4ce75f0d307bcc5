"""The inputs that users bring, at the level of predictions, for every estimator."""

import copy
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from rdkit import Chem
from scipy import sparse
from sklearn.pipeline import make_pipeline
from torch_geometric.data import Batch, Data, InMemoryDataset

from sksmg import (
    GraphEncoder,
    GraphStore,
    NeuralSparseClassifier,
    NeuralSparseTransformer,
    SMGClassifier,
    SMGRegressor,
)
from sksmg.graphs.inputs import MemoryInput, object_array
from tests.graphs.conversions import FORMS, as_data, random_graph

KINDS = ["classifier", "regressor", "sparse", "pipeline"]
SMILES = ["CCO", "c1ccccc1O", "CC(=O)N", "C[C@H](N)C(=O)O", "CCCl", "C1CCNCC1", "C/C=C/C", "OCCO"]
EMPTY = np.zeros((0, 0))

each_kind = pytest.mark.parametrize("kind", KINDS)


def make(kind, k=2, **params):
    params = {"hidden_channels": 8, "num_layers": 2, "max_epochs": 2, "random_state": 0} | params
    if kind == "sparse":
        return NeuralSparseClassifier(k=k, **params)
    if kind == "pipeline":
        first = NeuralSparseTransformer(k=k, **params | {"max_epochs": 2})
        return make_pipeline(first, SMGClassifier(**params))
    return (SMGClassifier if kind == "classifier" else SMGRegressor)(**params)


def learner(kind, **params):
    settings = {"hidden_channels": 16, "max_epochs": 25, "lr": 0.02, "dropout": 0.0}
    return make(kind, **settings | params)


def fit(kind, X, **params):
    return make(kind, **params).fit(X, np.arange(len(X)) % 2)


def respond(model, X):
    """One number per graph: the prediction, or the probability of the second class."""
    values = model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)
    assert values.ndim == 1
    return values


def assert_same(actual, expected):
    assert np.isfinite(expected).all()
    assert_allclose(actual, expected, atol=2e-5)


def assert_distinct(values):
    assert np.diff(np.sort(values)).min() > 1e-6


def assert_learns(model, X, y):
    half = len(y) // 2
    predicted = respond(model.fit(X[:half], y[:half]), X[half:]) > 0.5
    assert np.mean(predicted == y[half:]) >= 0.9


def pairs():
    return [random_graph(seed) for seed in range(8)]


def labelled(graph, node_labels="ab", edge_labels="xy"):
    for i, (_, attributes) in enumerate(graph.nodes(data=True)):
        attributes["label"] = node_labels[i % len(node_labels)]
    for i, (*_, attributes) in enumerate(graph.edges(data=True)):
        attributes["label"] = edge_labels[i % len(edge_labels)]
    return graph


@cache
def fitted(kind, data):
    """Shared between tests, which only predict with it."""
    shapes = [family(n) for n in range(3, 7) for family in (nx.path_graph, nx.cycle_graph)]
    X = {
        "pairs": pairs(),
        "shapes": shapes,
        "labelled": [labelled(graph.copy()) for graph in shapes],
        "molecules": SMILES,
    }[data]
    return fit(kind, X)


@each_kind
def test_every_form_gives_the_same_prediction(kind):
    model, graphs = fitted(kind, "pairs"), pairs()[:3]
    expected = respond(model, graphs)
    assert_distinct(expected)
    for form in FORMS.values():
        assert_same(respond(model, [form(*graph) for graph in graphs]), expected)


@each_kind
@pytest.mark.parametrize("form", ["pyg", "digraph"])
def test_every_form_trains_the_same_model_and_is_left_unchanged(kind, form):
    X = [FORMS[form](*graph) for graph in pairs()]
    before = copy.deepcopy(X)
    assert_same(respond(fit(kind, X), X), respond(fitted(kind, "pairs"), pairs()))
    for graph, original in zip(X, before, strict=True):
        if form == "pyg":
            torch.testing.assert_close(graph.to_dict(), original.to_dict(), rtol=0, atol=0)
        else:
            assert nx.utils.graphs_equal(graph, original)


@each_kind
def test_every_container_gives_the_same_rows(kind, tmp_path):
    model, matrices = fitted(kind, "shapes"), np.stack([a for a, _ in pairs()[:4]])
    graphs = [as_data(a, np.zeros((6, 0))) for a in matrices]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    GraphStore.write(tmp_path / "graphs", iter(graphs))
    series = pd.Series(object_array(graphs), index=[3, "a", 0, 0])
    expected = [respond(model, [graph])[0] for graph in graphs]
    assert_distinct(expected)
    for X in (
        graphs,
        tuple(graphs),
        object_array(graphs),
        object_array(graphs)[:, None],
        series,
        series.to_frame(),
        dataset,
        Batch.from_data_list(graphs),
        matrices,
        GraphStore.open(tmp_path / "graphs"),
    ):
        assert_same(respond(model, X), expected)


@each_kind
def test_covariates_reach_the_head(kind):
    rng = np.random.default_rng(0)
    age, site = rng.choice([20, 25, 70, 75], 80), rng.choice(["north", "south"], 80)
    X = pd.DataFrame({"age": age, "graph": [np.ones((2, 2))] * 80, "site": site})
    model = learner(kind, max_epochs=40)
    assert_learns(model, X, 1 * ((age > 50) & (site == "north")))
    expected = respond(model, X[:3])
    assert_same(
        respond(model, X[:3][["site", "age", "graph"]].astype({"site": "category"})), expected
    )
    assert_same(
        respond(model, X[:3].assign(site="east")), respond(model, X[:3].assign(site="west"))
    )
    with pytest.raises(ValueError, match="no covariate 'age'"):
        model.predict(X[["graph", "site"]])


@each_kind
@pytest.mark.parametrize("signal", ["sign", "size"])
def test_weights_reach_the_network_without_structural_features(kind, signal):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    ring = nx.to_numpy_array(nx.cycle_graph(5))
    sizes = 10 ** rng.uniform(0, 6, (40, 5, 5))
    if signal == "sign":
        X = ring * sizes * (2 * y - 1)[:, None, None]
    else:
        X = ring * sizes ** (1 / 3) * (1e4**y)[:, None, None]
    # A normalised backbone divides a common size out, but the default encoder also describes it.
    plain = {} if (kind, signal) == ("sparse", "size") else {"encoder": GraphEncoder(structural=())}
    assert_learns(learner(kind, **plain), X, y)


@each_kind
def test_node_identity_lets_one_connection_be_learned(kind):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    X = rng.normal(0, 0.3, (120, 5, 5))
    # The classes are the same graphs but for the names of the nodes.
    X[y == 1, 0, 1] = X[y == 0, 2, 3] = 2
    X += X.transpose(0, 2, 1)
    assert_learns(learner(kind, k=4, encoder=GraphEncoder(node_identity=True)), X, y)
    if kind in ("classifier", "regressor"):
        anonymous = fitted(kind, "shapes")
        assert_same(respond(anonymous, X[:3, ::-1, ::-1]), respond(anonymous, X[:3]))


@each_kind
def test_a_degree_or_category_first_seen_at_predict(kind):
    assert np.isfinite(respond(fitted(kind, "shapes"), [nx.star_graph(500)])).all()
    X = [
        labelled(nx.path_graph(4), *labels) for labels in (("aq", "xq"), ("ar", "xr"), ("ab", "xy"))
    ]
    first, second, known = respond(fitted(kind, "labelled"), X)
    assert_same(first, second)
    assert_distinct([first, known])


@each_kind
def test_labels_in_networkx_are_types_in_pyg(kind):
    graph = labelled(nx.DiGraph([("s", (1, 2)), ((1, 2), "t")]))
    index = torch.tensor([[0, 1], [1, 2]])
    data = Data(edge_index=index, node_type=["a", "b", "a"], edge_type=["x", "y"])
    model = fitted(kind, "labelled")
    assert_same(respond(model, [data]), respond(model, [graph]))


@each_kind
def test_kinds_are_frozen_at_fit_and_can_be_overridden(kind):
    def graph(value, dtype=torch.int64):
        x, attr = torch.full((2, 1), value, dtype=dtype), torch.full((1, 1), value, dtype=dtype)
        return Data(x, torch.tensor([[0], [1]]), attr)

    X = [graph(value) for value in range(6)]
    codes = fit(kind, X)
    numbers = fit(kind, X, encoder=GraphEncoder(numeric=["x", "edge_attr"]))
    for model in codes, numbers:
        for dtype in torch.uint8, torch.float16, torch.float64:
            assert_same(respond(model, [graph(3, dtype)]), respond(model, [graph(3)]))
    assert_same(*respond(codes, [graph(7), graph(9)]))
    assert_distinct(respond(numbers, [graph(7), graph(9)]))


@each_kind
def test_chosen_attributes(kind):
    X = [nx.path_graph("abc") for _ in range(6)]
    for i, graph in enumerate(X):
        nx.set_node_attributes(graph, float(i), "size")
        nx.set_edge_attributes(graph, "road", "by")
    with pytest.warns(UserWarning, match=r"not used: \['by', 'size'\]") as caught:
        assert np.ptp(respond(fit(kind, X), X)) < 1e-6
    assert sum("not used" in str(w.message) for w in caught) == 1 + (kind == "pipeline")
    model = fit(kind, X, encoder=GraphEncoder(node_attrs=["size"], edge_attrs=["by"]))
    assert_distinct(respond(model, X))
    del X[4].nodes["b"]["size"]
    with pytest.raises(ValueError, match=r"(?i)graph 4.*'b'.*'size'"):
        model.predict(X)


@each_kind
def test_the_rules_for_direction_repeats_and_self_loops(kind):
    def run(*graphs):
        return respond(model, graphs)

    model, edges = fit(kind, [a for a, _ in pairs()], k=9), [(0, 1), (2, 1), (3, 1), (3, 4)]
    directed = nx.DiGraph(edges)
    assert_distinct(run(directed, directed.reverse(), nx.Graph(edges)))
    assert_same(*run(nx.Graph(edges), nx.Graph(edges).to_directed()))
    repeated = nx.MultiDiGraph([*edges, (0, 1)])
    as_pyg = Data(edge_index=torch.tensor(list(repeated.edges())).T)
    assert_same(*run(repeated, as_pyg))
    assert_same(*run(repeated, nx.to_scipy_sparse_array(repeated)))
    assert_same(*run(directed, nx.DiGraph([*edges, (1, 1)])))
    assert_distinct(run(directed, nx.disjoint_union(directed, nx.empty_graph(1, nx.DiGraph))))


@each_kind
@pytest.mark.parametrize("data", ["pairs", "shapes"])
def test_graphs_without_edges_or_nodes_anywhere(kind, data):
    small = [EMPTY, np.zeros((1, 1)), np.zeros((3, 3))]
    full = pairs()[0] if data == "pairs" else nx.path_graph(4)
    if data == "pairs":
        small = [(a, np.ones((len(a), 3))) for a in small]
    X = [small[0], full, small[1], nx.Graph(), small[2], full, Data(num_nodes=0)]
    for model in fitted(kind, data), fit(kind, X, batch_size=1, max_epochs=1):
        assert_same(respond(model, X), [respond(model, [graph])[0] for graph in X])


@each_kind
def test_a_graph_needs_a_list(kind):
    for bare in nx.path_graph(3), as_data(*pairs()[0]), np.eye(3), sparse.eye_array(3), "CCO":
        with pytest.raises((TypeError, ValueError), match=r"(?i)pass a list"):
            fitted(kind, "shapes").predict(bare)


def malformed():
    a, x = pairs()[0]
    return [
        (Data(torch.tensor(x), torch.tensor([[0], [6]])), "node 6"),
        (Data(torch.tensor(x), torch.tensor([[-1], [0]])), "negative"),
        ((a, x * np.nan), "NaN"),
        ((a + np.inf, x), "infinite"),
        ((a[:, :4], x), "square"),
        ((a, x[:, :2]), "width 2"),
        (a, "no .*'x'"),
        (Data(num_nodes=10**12), "limit"),
    ]


@each_kind
def test_a_malformed_graph_is_named_in_fit_and_in_predict(kind):
    for graph, cause in malformed():
        X = [*pairs()[:2], graph, *pairs()[:2]]
        with pytest.raises(ValueError, match=f"(?i)graph 2.*{cause}"):
            fit(kind, X)
        with pytest.raises(ValueError, match=f"(?i)graph 2.*{cause}"):
            fitted(kind, "pairs").predict(X)
    a, x = pairs()[0]
    with pytest.raises(ValueError, match=r"Graph 1 has .*'x' of width 2.*in fit.*width 3"):
        fitted(kind, "pairs").predict([EMPTY, (a, x[:, :2])])


@each_kind
def test_unusual_molecules_and_mol_objects(kind):
    model = fitted(kind, "molecules")
    odd = ["C", "[Na+].[Cl-]", "[Fe+7]", "Cl[Pt@SP1](Cl)(N)N", "CCO"]
    expected = respond(model, odd)
    assert_same(respond(model, [f" {smiles} " for smiles in odd]), expected)
    assert_same(respond(model, [Chem.MolFromSmiles(smiles) for smiles in odd]), expected)
    assert_same([respond(model, [smiles])[0] for smiles in odd], expected)


@each_kind
def test_what_a_few_rows_do_not_show_is_not_a_mismatch(kind):
    table = pd.DataFrame({"smiles": ["C", "N", "O", "S"], "site": ["a", None, "b", None]})
    model = fit(kind, table)
    assert_same(respond(model, table[1:2].assign(site=np.nan)), respond(model, table)[1])
    # These are the first bonds that the model meets.
    assert np.isfinite(respond(model, table.assign(smiles="CCO"))).all()


def test_many_smiles_are_converted_in_chunks_with_progress(monkeypatch, capsys):
    model, sizes, pack = copy.copy(fitted("regressor", "molecules")), [], MemoryInput._pack

    def counting(self, rows, *args):
        sizes.append(len(rows))
        return pack(self, rows, *args)

    monkeypatch.setattr(MemoryInput, "_pack", counting)
    values = model.set_params(verbose=1).predict(["C", "O"] * 2_500)
    assert max(sizes) < 5_000 <= sum(sizes)
    assert "5000/5000" in capsys.readouterr().err
    assert_same(values, np.tile(values[:2], 2_500))


@each_kind
def test_spellings_of_a_molecule_agree(kind):
    for smiles in "C[C@H](N)C(=O)O", "O=C(O)c1ccccc1OC(C)=O", "C/C=C/C1CC2CCC1N2":
        spellings = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 5, randomSeed=1)
        values = respond(fitted(kind, "molecules"), [smiles, *spellings])
        assert_same(values, values[0])


def test_explanations_use_the_users_own_ids():
    forward, backward = fitted("regressor", "molecules").explain(["CCCl", "ClCC"])
    assert_distinct(forward.node_contributions)
    assert_same(backward.node_contributions[::-1], forward.node_contributions)
    (found,) = fitted("classifier", "shapes").explain([nx.path_graph(["s", (1, 2), "t"])])
    assert list(found.node_ids) == ["s", (1, 2), "t"]
    assert list(found.edge_ids) == [("s", (1, 2)), ((1, 2), "t")]


@each_kind
def test_invalid_molecules_are_listed_or_become_nan(kind):
    X, model = ["C1CC", "CCO", "", None, np.nan, "CCN"], fitted(kind, "molecules")
    for call in model.predict, lambda X: fit(kind, X):
        with pytest.raises(ValueError, match=r"(?s)graph 0: 'C1CC'.*2: ''.*3: None.*4: nan"):
            call(X)
    if kind != "pipeline":
        lenient = copy.copy(model).set_params(on_invalid="nan")
        values = respond(lenient, X)
        assert np.isnan(values[[0, 2, 3, 4]]).all()
        assert_same(values[[1, 5]], respond(model, ["CCO", "CCN"]))
        assert np.isnan(respond(lenient, [None, "C1CC"])).all()


@pytest.mark.parametrize("kind", ["classifier", "regressor", "sparse"])
@pytest.mark.parametrize("data", ["molecules", "weighted", "table"])
def test_the_encoder_as_a_step_equals_the_encoder_as_a_parameter(kind, data):
    X, encoder = SMILES if data == "molecules" else [*pairs(), EMPTY], GraphEncoder()
    if data == "table":
        X = pd.DataFrame({"graph": object_array(X), "site": np.arange(9) % 3, "age": range(9)})
        encoder = GraphEncoder(categorical=["site"], structural=["degree"], node_identity=True)
    # The guided sparsifier sets structural columns apart, which an encoded `x` no longer shows.
    params = {"architecture": "paper"} if kind == "sparse" else {}
    inside = fit(kind, X, encoder=encoder, **params)
    before = make_pipeline(encoder, make(kind, **params)).fit(X, np.arange(len(X)) % 2)
    assert_same(respond(before, X), respond(inside, X))


def test_the_sparsifier_keeps_the_mark_of_encoded_graphs():
    pipeline = make_pipeline(GraphEncoder(), *(step for _, step in make("pipeline").steps))
    pipeline.fit(SMILES, np.arange(8) % 2)
    assert all(graph.sksmg_encoded for graph in pipeline[:-1].transform(SMILES))
    assert pipeline[-1].encoder_.structural_ == ()
    assert len(pipeline.get_feature_names_out()) == pipeline.transform(SMILES).shape[1]


@each_kind
def test_wide_sparse_features_in_either_layout(kind):
    X = [
        (a, sparse.random_array((6, 200), density=0.03, rng=i)) for i, (a, _) in enumerate(pairs())
    ]
    model = fit(kind, X)
    expected = respond(model, X)
    assert_distinct(expected)
    assert_same(respond(model, [(a, x.toarray()) for a, x in X]), expected)
    # A full row makes the conversion pack this call's features densely.
    assert_same(respond(model, [X[0], (np.eye(2), np.ones((2, 200)))])[0], expected[0])
