"""Time and peak memory of NeuralSparse on large random graphs, and its cost over its backbone.

Each measurement runs in a fresh process. Peak memory is that process's resident size, with the
libraries and the input graph. Needs Linux.

    python examples/benchmarks/neuralsparse_scale.py [--parts transform minibatch overhead]
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from protocol import DATA
from torch_geometric.data import Data

from sksmg import NeuralSparseClassifier, NeuralSparseTransformer, nodes
from sksmg.datasets import load_tu, make_noisy_neighbors

DEGREE, FEATURES = 20, 32


def random_graph(n_edges: int) -> tuple[Data, np.ndarray]:
    """Two Gaussians with random edges, and further features that are noise."""
    graph, y = make_noisy_neighbors(n_edges // DEGREE, n_neighbors=DEGREE, random_state=0)
    noise = torch.randn(len(y), FEATURES - 2, generator=torch.Generator().manual_seed(0))
    graph.x = torch.cat([graph.x, noise], dim=1)
    return graph, y


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def peak() -> str:
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"


def transform(n_edges: int) -> None:
    small, y = random_graph(20_000)
    sparsifier = NeuralSparseTransformer(k=5, max_epochs=20, random_state=0).fit(nodes(small), y)
    (sparse,), seconds = timed(sparsifier.transform, [random_graph(n_edges)[0]])
    print(f"transform, {n_edges:,} edges to {sparse.num_edges:,}: {seconds:.1f} s, {peak()}")


def minibatch(n_edges: int) -> None:
    graph, y = random_graph(n_edges)
    V, n = nodes(graph), len(y) // 20
    model, fit = timed(NeuralSparseClassifier(k=5, random_state=0).fit, V[:n], y[:n])
    accuracy, predict = timed(model.score, V[n:], y[n:])
    print(
        f"mini-batches, {n_edges:,} edges, {n:,} labels: fit {fit:.0f} s "
        f"({len(model.history_)} epochs), predict {predict:.1f} s, {accuracy:.1%}, {peak()}"
    )


def overhead(size: float) -> None:
    """Whole fits with k = 3 and with k=None, alternated."""
    cora = np.load(DATA / "cora.npz")
    graph = Data(x=torch.from_numpy(cora["x"]), edge_index=torch.from_numpy(cora["edge_index"]))
    tasks = {
        "Cora": (nodes(graph)[cora["train_mask"]], cora["y"][cora["train_mask"]], 100),
        "PROTEINS": (*load_tu(DATA / "PROTEINS.zip"), 10),
    }
    makers = {"default": NeuralSparseClassifier, "paper": NeuralSparseClassifier.from_paper}
    for name, (X, y, full_epochs) in tasks.items():
        epochs = max(1, round(full_epochs * size))
        seconds: dict[tuple[str, int | None], list[float]] = {}
        for _ in range(3):
            for kind, make in makers.items():
                for k in 3, None:
                    model = make(k=k, max_epochs=epochs, random_state=0)
                    seconds.setdefault((kind, k), []).append(timed(model.fit, X, y)[1])
        plain = seconds["paper", None]
        print(f"{name}, {epochs} epochs, plain GCN {statistics.median(plain):.2f} s")
        for (kind, k), times in seconds.items():
            ratio = statistics.median(a / b for a, b in zip(times, plain, strict=True))
            print(f"  {kind}, k={k}: {ratio:.1f}×")


def main() -> None:
    parts = ["transform", "minibatch", "overhead"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--size", type=float, default=1.0, help="a factor on edges and epochs")
    options = parser.parse_args()
    million = round(1_000_000 * options.size)
    runs = {
        "transform": [partial(transform, million), partial(transform, 10 * million)],
        "minibatch": [partial(minibatch, 20 * million)],
        "overhead": [partial(overhead, options.size)],
    }
    for part in options.parts:
        for measure in runs[part]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                fresh.submit(measure).result()


if __name__ == "__main__":
    main()
