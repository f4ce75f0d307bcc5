"""How time and memory grow with the data, and how quickly a fitted model predicts."""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import numpy as np
import protocol
import torch
from speed import fit_ours, in_new_process, load, process_megabytes, seconds
from torch_geometric.data import Data

from sksmg import GraphStore, SMGClassifier, SMGRegressor
from sksmg.datasets import load_tu


def random_graphs(count: int, n_edges: int) -> tuple[list[Data], np.ndarray]:
    """Graphs of 100 nodes with continuous features, so that no two nodes are alike."""
    torch.manual_seed(0)
    graphs = [Data(torch.randn(100, 16), torch.randint(100, (2, n_edges))) for _ in range(count)]
    return graphs, np.arange(count) % 2


def growth(size: int) -> None:
    cases = {"base": (size, 400), "10× the graphs": (10 * size, 400), "10× the edges": (size, 4000)}
    fits = {
        name: partial(fit_ours, *random_graphs(*case), 3, "cpu") for name, case in cases.items()
    }
    # The best of two rounds, since the first fit of a size also pays for new pages of memory.
    rounds = [{name: seconds(fit) for name, fit in fits.items()} for _ in range(2)]
    times = {name: min(times[name] for times in rounds) for name in cases}
    for name in list(cases)[1:]:
        print(f"{name}: {times[name] / times['base']:.1f}× the time", flush=True)


def prediction(size: int) -> None:
    cases = {
        "PyG graphs of NCI1": (SMGClassifier, *load("NCI1", size)),
        "SMILES of Lipophilicity": (SMGRegressor, *protocol.load_molecules("Lipophilicity")),
    }
    for name, (estimator, X, y) in cases.items():
        X, y = X[:size], y[:size]
        model = estimator(max_epochs=1, device="cpu", random_state=0).fit(X, y)
        rate = len(X) / seconds(partial(model.predict, X))
        delay = statistics.median(seconds(partial(model.predict, [graph])) for graph in X[:100])
        print(f"predict, {name}: {rate:,.0f} a second; one alone {1000 * delay:.1f} ms", flush=True)


def import_time() -> None:
    for modules in "torch, sklearn.metrics", "sksmg":
        run = partial(subprocess.run, [sys.executable, "-c", f"import {modules}"], check=True)
        print(f"import {modules}: {min(seconds(run) for _ in range(2)):.1f} s", flush=True)


def private_peak_of_an_epoch(path: Path, y: np.ndarray, threads: int) -> float:
    """Mapped pages of the store are the system's cache and not private, so RssAnon is watched."""
    torch.set_num_threads(threads)
    readings, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            readings.append(process_megabytes("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    model = SMGClassifier(max_epochs=1, device="cpu", random_state=0)
    print(f"  one epoch: {seconds(lambda: model.fit(GraphStore.open(path), y)):.0f} s", flush=True)
    done.set()
    return max(readings)


def store(size: int, threads: int) -> None:
    graphs, y = load_tu(protocol.TU_SETS["NCI1"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "store"
        repeated = itertools.islice(itertools.cycle(graphs), size)
        print(f"  writing: {seconds(lambda: GraphStore.write(path, repeated)):.0f} s", flush=True)
        peak = in_new_process(private_peak_of_an_epoch, path, np.resize(y, size), threads)
    print(f"An epoch over a store of {size:,} graphs: {peak:.0f} MB of private memory at its peak")


def main() -> None:
    parts = ["growth", "prediction", "import", "store"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--size", type=float, default=1.0, help="a factor on every data size")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    runs = {
        "growth": partial(growth, max(4, round(256 * options.size))),
        "prediction": partial(prediction, max(10, round(4000 * options.size))),
        "import": import_time,
        "store": partial(store, round(1_000_000 * options.size), options.threads),
    }
    for part in options.parts:
        runs[part]()


if __name__ == "__main__":
    main()
