import importlib
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from rdkit import Chem
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sksmg.plot
from sksmg import NeuralSparseTransformer, SMGClassifier, SMGRegressor
from sksmg.plot import (
    plot_graph,
    plot_history,
    plot_masks,
    plot_matrix,
    plot_molecule,
    plot_sparsified,
)
from tests.graphs.conversions import FORMS, random_graph

TINY = {"hidden_channels": 8, "num_layers": 2, "max_epochs": 3, "random_state": 0}
X = [nx.gnm_random_graph(7, 11, seed) for seed in range(20)]
Y = [0, 1] * 10
SMILES = ["C", "[Na+].[Cl-]", "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", " CCO "]


@pytest.fixture(scope="module")
def model():
    return SMGClassifier(**TINY).fit(X, Y)


@pytest.fixture(scope="module")
def weighted():
    return SMGClassifier(**TINY).fit([random_graph(seed) for seed in range(20)], Y)


@pytest.fixture(scope="module")
def chemist():
    return SMGRegressor(**TINY, mask="channel", n_estimators=2).fit(SMILES * 2, range(8))


def drawn(ax, gid):
    return [collection for collection in ax.collections if collection.get_gid() == gid]


def node_colours(ax, pos):
    """Each node's colour, found by where it is drawn."""
    (nodes,) = drawn(ax, "nodes")
    order = [np.abs(nodes.get_offsets() - point).sum(axis=1).argmin() for point in pos]
    return nodes.get_facecolor()[order]


def bare_axes(count=1):
    return Figure(figsize=(3 * count, 3)).subplots(1, count)


@pytest.mark.parametrize("signed", [False, True])
def test_nodes_have_the_colour_of_their_value(model, signed):
    explanation = model.explain(X[:1])[0]
    display = plot_graph(explanation, signed=signed)
    values = explanation.node_contributions if signed else explanation.node_scores
    assert_allclose(node_colours(display.ax_, display.pos_), display.mappable_.to_rgba(values))
    top = np.abs(values).max()
    assert display.mappable_.get_clim() == (-top if signed else 0, top)
    assert display.mappable_.colorbar.ax.get_ylabel() == (
        "contribution" if signed else "importance"
    )
    assert [text.get_text() for text in display.ax_.texts] == list("0123456")


def test_the_default_scales_can_be_read_in_grey():
    def lightness(signed, values):
        display = plot_graph(nx.path_graph(2), [0, 1], signed=signed, ax=bare_axes())
        return display.mappable_.to_rgba(values)[:, :3] @ [0.3, 0.59, 0.11]

    steps = np.linspace(0, 1, 8)
    for signed, values in (False, steps), (True, steps), (True, -steps):
        assert (np.diff(lightness(signed, values)) < 0).all()


def test_the_most_important_edge_is_the_widest(model):
    explanation = model.explain([nx.path_graph(4)])[0]
    display = plot_graph(replace(explanation, edge_scores=np.array([0.2, 1, 0])), ax=bare_axes())
    (edges,) = drawn(display.ax_, "edges")
    assert len(edges.get_segments()) == 3
    assert_allclose(edges.get_segments()[np.argmax(edges.get_linewidth())], display.pos_[1:3])
    assert not drawn(display.ax_, "arrows")


def test_arrows_point_at_the_target_and_loops_are_drawn():
    ax = plot_graph(nx.DiGraph([(0, 1), (1, 1)]), pos=[(0, 0), (1, 0)], ax=bare_axes()).ax_
    (head,) = drawn(ax, "arrows")[0].get_paths()
    assert 0.5 < head.vertices[1, 0] < head.vertices[0, 0] < 1
    assert len(drawn(ax, "loops")[0].get_offsets()) == 1


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_drawn(weighted, form):
    adjacency, x = random_graph(30)
    expected, explanation = weighted.explain([(adjacency, x), FORMS[form](adjacency, x)])
    axes = bare_axes(2)
    assert plot_graph(explanation, colorbar=False, ax=axes[0]).pos_.shape == (6, 2)
    cells = plot_matrix(explanation, colorbar=False, ax=axes[1]).ax_.images[0].get_array()
    assert_array_equal(cells.mask, adjacency == 0)
    assert_allclose(cells.compressed(), expected.edge_scores, atol=1e-4)


@pytest.mark.parametrize("n", [0, 1, 500])
def test_any_size_renders(model, n):
    graph = nx.gnm_random_graph(n, 4 * n // 5, seed=0, directed=True)
    explanation = model.explain([graph])[0]
    axes = bare_axes(6)
    pos = plot_graph(explanation, signed=True, ax=axes[0]).pos_
    plot_matrix(explanation, ax=axes[1])
    plot_masks(explanation, pos=pos, ax=axes[2:4])
    plot_sparsified(graph, nx.create_empty_copy(graph), pos=pos, ax=axes[4:])
    axes[0].figure.draw_without_rendering()
    assert len(drawn(axes[0], "nodes")[0].get_offsets()) == n
    assert len(axes[0].texts) == (n == 1)
    assert not pyplot.get_fignums()


def test_a_large_matrix_keeps_its_strongest_cell(model):
    explanation = model.explain([nx.path_graph(400)])[0]
    scores = (np.arange(399) == 300).astype(float)
    ax = plot_matrix(replace(explanation, edge_scores=scores), ax=bare_axes()).ax_
    assert np.argwhere(ax.images[0].get_array() == 1).tolist() == [[100, 100]]


def test_a_list_gives_the_mean_matrix(model):
    graphs = [nx.path_graph(3, nx.DiGraph), nx.DiGraph([(0, 1), (2, 0)])]
    first, second = model.explain(graphs)
    both = [replace(e, edge_scores=np.array([s, 0.5])) for e, s in [(first, 1), (second, 0.2)]]
    cells = plot_matrix(both, ax=bare_axes()).ax_.images[0].get_array()
    assert_allclose(cells.filled(-1), [[-1, 0.6, -1], [-1, -1, 0.25], [0.25, -1, -1]])
    with pytest.raises(ValueError, match="Explanation 1 has the nodes"):
        plot_matrix(model.explain([nx.path_graph("ab"), nx.path_graph("ba")]))


def test_ids_are_shown_as_they_are(model):
    names = ["$\\broken$", ("a", 1), "a very long name of a node"]
    explanation, axes = model.explain([nx.path_graph(names)])[0], bare_axes(2)
    plot_graph(explanation, ax=axes[0])
    plot_matrix(explanation, ax=axes[1])
    axes[0].figure.draw_without_rendering()
    for texts in axes[0].texts, axes[1].get_yticklabels():
        assert [text.get_text() for text in texts] == [names[0], "('a', 1)", "a very long nam…"]


@pytest.mark.parametrize("graph", [*SMILES, Chem.MolFromSmiles("CCN")])
def test_each_atoms_colour_is_in_the_molecules_picture(chemist, graph):
    explanation = chemist.explain([graph])[0]
    display = plot_molecule(explanation, signed=True, ax=bare_axes())
    pixels = np.asarray(display.ax_.images[0].get_array())[::3, ::3].reshape(-1, 4)
    pixels = pixels[pixels[:, 3] == 1]
    for colour in display.mappable_.to_rgba(explanation.node_contributions):
        assert (np.abs(pixels - colour).max(axis=1) < 0.01).sum() > 20
    assert isinstance(graph, str) or not graph.GetNumConformers()


def test_one_panel_for_each_layers_mask(model, chemist):
    explanation = model.explain(X[:1])[0]
    explanation = replace(explanation, masks=np.linspace(0, 0.9, 14).reshape(2, 7))
    display = plot_masks(explanation)
    assert display.mappable_.get_clim() == (0, 1)
    for ax, mask in zip(display.ax_, explanation.masks, strict=True):
        assert_allclose(node_colours(ax, display.pos_), display.mappable_.to_rgba(mask))
    display = plot_masks(chemist.explain(["CCO"])[0], vmin=0.5)
    assert [len(ax.images) for ax in display.ax_] == [1, 1]
    assert display.mappable_.get_clim() == (0.5, 1)


def test_sparsifying_marks_the_dropped_edges():
    before, after = nx.complete_graph(4), nx.DiGraph([(0, 1), (1, 2), (3, 2)])
    display = plot_sparsified(before, after, classes=list("abba"))
    left, right = display.ax_
    assert [len(edges.get_segments()) for edges in drawn(left, "edges")] == [3, 3]
    assert len(drawn(right, "arrows")[0].get_paths()) == 3
    assert [text.get_text() for text in right.get_legend().get_texts()] == ["a", "b"]
    colours = node_colours(right, display.pos_).tolist()
    assert colours[0] == colours[3] != colours[1] == colours[2]


@pytest.mark.parametrize("graphs", [X[:4], SMILES[::-1]])
def test_a_sparsifiers_output_and_curve_are_drawn(graphs):
    sparsifier = NeuralSparseTransformer(k=1, **TINY).fit(graphs, Y[:4])
    after = sparsifier.transform(graphs)[0]
    axes = plot_sparsified(graphs[0], after, ax=bare_axes(2)).ax_
    assert len(drawn(axes[1], "edges")[0].get_segments()) == len(
        drawn(axes[1], "nodes")[0].get_offsets()
    )
    assert len(plot_history(sparsifier, ax=bare_axes()).ax_.lines[0].get_xdata()) == 3


def test_the_training_curve(model):
    (line,) = plot_history(make_pipeline(model)).ax_.lines
    assert line.get_ydata().tolist() == [row["train_loss"] for row in model.history_]
    stopped = SMGClassifier(**TINY, early_stopping=True, scoring="accuracy").fit(X, Y)
    display = plot_history(stopped)
    _, validation, kept = display.ax_.lines
    assert validation.get_ydata().tolist() == [row["valid_loss"] for row in stopped.history_]
    assert kept.get_xdata()[0] == stopped.best_epoch_
    (score,) = display.figure_.axes[1].lines
    assert score.get_ydata().tolist() == [row["valid_score"] for row in stopped.history_]


def test_it_draws_into_the_axes_of_a_subfigure():
    figure = Figure()
    ax = figure.subfigures(1, 2)[0].subplots()
    display = plot_graph(nx.path_graph(3), [1, 2, 3], vmax=5, cmap="viridis", ax=ax)
    assert (display.ax_, display.figure_) == (ax, figure)
    assert (display.mappable_.get_clim(), display.mappable_.cmap.name) == ((0, 5), "viridis")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda e: plot_graph([e]), TypeError, r"explain\(X\)\[0\]"),
        (lambda e: plot_masks([e]), TypeError, r"explain\(X\)\[0\]"),
        (lambda e: plot_matrix(X[0]), TypeError, "one Explanation"),
        (lambda e: plot_graph(e, [1, 2]), ValueError, "7 finite numbers"),
        (lambda e: plot_graph(e, [np.nan] * 7), ValueError, "7 that are not finite"),
        (lambda e: plot_graph(e, vmax=0), ValueError, "vmax"),
        (lambda e: plot_masks(e, vmin=1), ValueError, "vmin"),
        (lambda e: plot_masks(e, ax=bare_axes(3)), ValueError, "2 axes"),
        (lambda e: plot_molecule(e), TypeError, "Use plot_graph"),
        (lambda e: plot_molecule("C1CC"), ValueError, "C1CC"),
        (lambda e: plot_sparsified(X[0], nx.path_graph(2)), ValueError, "7 nodes and after has 2"),
        (lambda e: plot_sparsified(X[0], X[1], classes=[0]), ValueError, "7 labels"),
        (lambda e: plot_history(SMGClassifier()), NotFittedError, "not fitted"),
        (lambda e: plot_history(StandardScaler().fit([[0]])), TypeError, "no history_"),
    ],
)
def test_mistakes_are_named(model, call, error, message):
    with pytest.raises(error, match=message):
        call(model.explain(X[:1])[0])


@pytest.mark.parametrize(("module", "extra"), [("matplotlib", "plot"), ("rdkit", "chem")])
def test_a_missing_library_names_its_extra(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"sksmg\[{extra}\]"):
        plot_molecule("CCO")


def test_importing_needs_no_optional_library(monkeypatch):
    monkeypatch.setattr(sksmg, "plot", sksmg.plot)
    for name in list(sys.modules):
        if name.startswith(("matplotlib", "rdkit", "networkx")):
            monkeypatch.setitem(sys.modules, name, None)
        elif name.startswith("sksmg.plot"):
            monkeypatch.delitem(sys.modules, name)
    assert importlib.import_module("sksmg.plot").plot_graph is not plot_graph
