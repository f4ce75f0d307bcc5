"""Every script under examples/ runs, on small stand-ins for the real data sets."""

import concurrent.futures
import csv
import itertools
import json
import re
import runpy
import sys
import zipfile

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from sksmg.datasets import make_motif_graphs, make_noisy_neighbors
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples"
NOT_RUN_HERE = {
    "dask_cluster": "tests/estimators/test_dask.py runs its steps",
    "peer_chemprop": "needs an environment of its own",
    "peer_grakel": "needs an environment of its own",
    "protocol": "the benchmarks import it",
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")


def write_tu(path):
    X, y = make_motif_graphs(40, motifs=("clique", "cycle"), n_tree_nodes=6, random_state=0)
    batch = Batch.from_data_list(X)
    files = {
        "A": batch.edge_index.T + 1,
        "graph_indicator": batch.batch + 1,
        "graph_labels": y,
        "edge_gt": batch.edge_gt,
    }
    with zipfile.ZipFile(path, "w") as archive:
        for part, values in files.items():
            with archive.open(f"{path.stem}/{path.stem}_{part}.txt", "w") as file:
                np.savetxt(file, np.asarray(values), fmt="%d", delimiter=", ")


def write_molecules(path, target):
    names = ["Testosterone", "Ethyl-p-hydroxybenzoate", "Diuron", *range(27)]
    chains = itertools.product(range(1, 11), ["O", "N", "Cl"])
    rows = [[name, "C" * n + end, -n / 2] for name, (n, end) in zip(names, chains, strict=True)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["Compound ID", "smiles", target], *rows])


def write_node_tasks(folder):
    graph, y = make_noisy_neighbors(90, separation=6, random_state=0)
    x, edges = graph.x.numpy(), graph.edge_index.numpy()
    parts = {name: np.arange(90) % 3 == i for i, name in enumerate(["train", "val", "test"])}
    mask = {f"{name}_mask": part for name, part in parts.items()}
    np.savez(folder / "cora.npz", x=x, edge_index=edges, y=y, **mask)
    masks = {f"{name}_masks": part[None] for name, part in parts.items()}
    chameleon = folder / "chameleon_filtered.npz"
    np.savez(chameleon, node_features=x, edges=edges.T, node_labels=y, **masks)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in "MUTAG", "Mutagenicity", "NCI1", "COLLAB-500", "PROTEINS":
        write_tu(folder / f"{name}.zip")
    write_molecules(folder / "esol.csv", "measured log solubility in mols per litre")
    write_molecules(folder / "lipophilicity.csv", "exp")
    write_node_tasks(folder)
    return folder


@pytest.fixture
def run(data, tmp_path, monkeypatch, capsys):
    """Runs a script in this process and in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SKSMG_DATA", str(data))
    monkeypatch.setenv("SKSMG_BENCHMARKS", str(tmp_path / "kept"))
    plt.switch_backend("Agg")

    def run_script(command, *paths):
        name, *options = command.split()
        script = EXAMPLES / name
        monkeypatch.syspath_prepend(script.parent)
        monkeypatch.setattr(sys, "argv", [str(script), *map(str, paths), *options])
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    threads = torch.get_num_threads()
    with torch.random.fork_rng([]):
        yield run_script
    torch.set_num_threads(threads)
    plt.close("all")
    # They have read the environment, which is another in the next test.
    for script in (EXAMPLES / "benchmarks").glob("*.py"):
        sys.modules.pop(script.stem, None)


@pytest.fixture
def without_new_processes(monkeypatch):
    """A fresh process only makes a memory figure right, and takes seconds to import torch."""
    in_thread = concurrent.futures.ThreadPoolExecutor
    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", lambda n, _: in_thread(n))


def numbers(pattern, printed):
    found = re.findall(pattern.replace("#", r"(-?[\d.]+)"), printed)
    assert found, f"no {pattern!r} in:\n{printed}"
    return np.array(found, dtype=float)


def is_picture(path):
    return plt.imread(path)[..., :3].std() > 0.05


def test_every_script_has_a_test():
    scripts = {script.stem for script in EXAMPLES.rglob("*.py")}
    assert {name for name in scripts if f"test_{name}" not in globals()} == set(NOT_RUN_HERE)


def test_quickstart(run):
    printed = run("quickstart.py")
    assert numbers("new graphs: #%", printed) >= 90
    found, planted = (set(nodes.split()) for nodes in re.findall(r"\[(.*)\]", printed))
    assert len(found & planted) >= 3


def test_classify_tu(run, data):
    printed = run("classify_tu.py --folds 2 --epochs 20 --jobs 1", data / "MUTAG.zip")
    assert numbers("Accuracy on 40 graphs: #%", printed) >= 90


def test_explain_solubility(run, data):
    run("explain_solubility.py --small --out drawn.png", data / "esol.csv")
    assert is_picture("drawn.png")


def test_two_gaussians(run):
    printed = run("two_gaussians.py drawn.png")
    assert numbers("NeuralSparse keeps: #%", printed) > numbers("per node: #%", printed) + 5
    assert is_picture("drawn.png")


def test_accuracy(run, tmp_path):
    command = "benchmarks/accuracy.py --sets MUTAG ESOL --folds 0 --epochs 2 --methods default SMG"
    printed = run(command)
    kept = json.loads((tmp_path / "kept/sksmg-default-2-epochs/ESOL/fold0.json").read_text())
    assert numbers("default-2-epochs ESOL: # ±", printed) == pytest.approx(kept["score"], abs=1e-3)
    assert "earlier run" not in printed
    assert run(command).count("kept from an earlier run") == 4


def test_explanations(run):
    printed = run("benchmarks/explanations.py --tiny --seeds 0 --tasks decoys Mutagenicity")
    for method, n_tables in ("sksmg explain", 4), ("degree", 4), ("GNNExplainer, edge mask", 2):
        auc = numbers(f"{method} +#", printed)
        assert len(auc) == n_tables and ((auc >= 0) & (auc <= 1)).all()


def test_neuralsparse(run, tmp_path):
    printed = run("benchmarks/neuralsparse.py --seeds 1 --tasks noisy-cora chameleon")
    assert (numbers("NeuralSparse +# ±", printed) >= 80).tolist() == [True, True]
    assert numbers("class after +#", printed) > numbers("class before +#", printed) + 20
    assert len(list(tmp_path.glob("kept/neuralsparse/*/seed0.json"))) == 2


@linux_only
def test_neuralsparse_scale(run, without_new_processes):
    printed = run("benchmarks/neuralsparse_scale.py --size 0.001")
    assert "transform, 10,000 edges to 2,500" in printed
    assert "mini-batches, 20,000 edges, 50 labels" in printed
    assert len(numbers("k=3: #×", printed)) == 4


@linux_only
def test_scale(run):
    printed = run("benchmarks/scale.py --size 0.0001 --threads 1 --parts growth prediction store")
    assert len(numbers("#× the time", printed)) == len(numbers("one alone # ms", printed)) == 2
    assert numbers("a store of 100 graphs: # MB", printed) > 0


@linux_only
def test_speed(run, without_new_processes):
    printed = run("benchmarks/speed.py --sets NCI1 --threads 1 --epochs 1 --repeats 1")
    assert numbers("NCI1: #× faster", printed) > 0
    assert numbers("peak above the data: plain PyG # MB, sksmg # MB", printed).shape == (1, 2)
