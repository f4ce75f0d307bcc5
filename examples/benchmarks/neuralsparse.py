"""NeuralSparse against keeping every edge (k=None) and against a random top k.

Every model has the GCN backbone and default settings but for k. No model sees validation labels;
they only choose k, on Chameleon and Tolokers. Each finished seed is kept in .benchmarks/.

    python examples/benchmarks/neuralsparse.py [--tasks cora gaussians ...] [--seeds 5] [--fresh]
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from protocol import CACHE, DATA
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from torch_geometric.data import Data

from sksmg import NeuralSparseClassifier, NeuralSparseTransformer, SMGClassifier, nodes
from sksmg.datasets import make_motif_graphs, make_noisy_neighbors

Result = dict[str, float]


@dataclass(frozen=True)
class NodeTask:
    graph: Data
    y: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    scoring: str = "accuracy"

    def fit(self, k: int | None, seed: int, graph: Data | None = None) -> tuple[Any, float]:
        """The fitted classifier, and the CPU seconds that it took."""
        samples = nodes(self.graph if graph is None else graph)[self.train]
        start = time.process_time()
        model = NeuralSparseClassifier(k=k, random_state=seed).fit(samples, self.y[self.train])
        return model, time.process_time() - start

    def score(self, model: Any, mask: np.ndarray, graph: Data | None = None) -> float:
        samples = nodes(self.graph if graph is None else graph)[mask]
        return 100 * get_scorer(self.scoring)(model, samples, self.y[mask])

    def share_within_class(self, graph: Data) -> float:
        """Of the edges into test nodes, the percentage that come from the same class."""
        source, target = graph.edge_index.numpy()
        return 100 * float(np.mean((self.y[source] == self.y[target])[self.test[target]]))


def random_top_k(graph: Data, k: int, rng: np.random.Generator) -> Data:
    target = graph.edge_index[1].numpy()
    order = np.lexsort((rng.random(len(target)), target))
    rank = np.arange(len(order)) - np.searchsorted(target[order], target[order])
    edge_index = graph.edge_index[:, order[rank < k]]
    return Data(x=graph.x, edge_index=edge_index, num_nodes=graph.num_nodes)


def compare(task: NodeTask, k: int, seed: int, fitted: tuple[Any, float] | None = None) -> Result:
    model, seconds = fitted or task.fit(k, seed)
    plain, plain_seconds = task.fit(None, seed)
    thinned = random_top_k(task.graph, k, np.random.default_rng(seed))
    return {
        "k": k,
        "NeuralSparse": task.score(model, task.test),
        "k=None": task.score(plain, task.test),
        "random": task.score(task.fit(None, seed, thinned)[0], task.test, thinned),
        "seconds": seconds,
        "k=None seconds": plain_seconds,
    }


def citation(name: str, k: int, noisy: bool, seed: int) -> Result:
    data = np.load(DATA / f"{name}.npz")
    edges, y = data["edge_index"], data["y"]
    train, valid, test = (data[f"{part}_mask"] for part in ("train", "val", "test"))
    if noisy:
        # As many random undirected pairs as the graph has directed edges.
        rng = np.random.default_rng(seed)
        u = rng.integers(len(y), size=edges.shape[1])
        v = (u + rng.integers(1, len(y), size=len(u))) % len(y)
        edges, train = np.hstack([edges, [u, v], [v, u]]), ~(valid | test)
    graph = Data(x=torch.from_numpy(data["x"]), edge_index=torch.from_numpy(edges))
    task = NodeTask(graph, y, train, valid, test)
    result = compare(task, k, seed)
    if noisy:
        sparsifier = NeuralSparseTransformer(k=k, random_state=seed)
        (sparse,) = sparsifier.fit(nodes(graph)[train], y[train]).transform([graph])
        result["within class before"] = task.share_within_class(graph)
        result["within class after"] = task.share_within_class(sparse)
    return result


def gaussians(seed: int) -> Result:
    graph, y = make_noisy_neighbors(4000, random_state=seed)
    train = np.arange(len(y)) < 1000
    task = NodeTask(graph, y, train, np.zeros_like(train), ~train)
    best = (graph.x.sum(dim=1).numpy() > 0) == y
    return compare(task, 3, seed) | {"best rule": 100 * float(best[task.test].mean())}


@cache
def tuned(name: str, scoring: str, grid: tuple[int, ...], split: int) -> tuple[NodeTask, int, Any]:
    """A split, the k that does best on its validation nodes, and that fit, seeded by `split`."""
    data = np.load(DATA / f"{name}.npz")
    edges = torch.from_numpy(np.vstack([data["edges"], data["edges"][:, ::-1]]).T.copy())
    graph = Data(x=torch.from_numpy(data["node_features"]), edge_index=edges)
    train, valid, test = (data[f"{part}_masks"][split] for part in ("train", "val", "test"))
    task = NodeTask(graph, data["node_labels"], train, valid, test, scoring)
    fits = {k: task.fit(k, split) for k in grid}
    best = max(grid, key=lambda k: task.score(fits[k][0], valid))
    return task, best, fits[best]


def chameleon(seed: int) -> Result:
    """Seed i runs on the published split i."""
    task, k, fitted = tuned("chameleon_filtered", "accuracy", (5, 20, 80), seed % 10)
    return compare(task, k, seed, fitted if seed < 10 else None)


def tolokers(seed: int) -> Result:
    """All seeds run on the first published split, since each choice of k takes minutes."""
    task, k, fitted = tuned("tolokers", "roc_auc", (8, 32, 128, 512), 0)
    return compare(task, k, seed, fitted if seed == 0 else None)


def motifs(names: tuple[str, str], node_features: bool, k: int, seed: int) -> Result:
    """A sparsifier, then `SMGClassifier`. Decoys keep the edge count from giving the class away."""
    X, y = make_motif_graphs(
        800,
        motifs=names,
        n_decoys=1,
        noise_edges=40,
        node_features=node_features,
        random_state=100 + seed,
    )
    rng = np.random.default_rng(seed)

    def accuracy(graphs: list[Data], *steps: Any) -> float:
        model = make_pipeline(*steps, SMGClassifier(random_state=seed))
        return 100 * model.fit(graphs[:400], y[:400]).score(graphs[400:], y[400:])

    return {
        "k": k,
        "NeuralSparse": accuracy(X, NeuralSparseTransformer(k=k, random_state=seed)),
        "k=None": accuracy(X),
        "random": accuracy([random_top_k(graph, k, rng) for graph in X]),
    }


TASKS: dict[str, Callable[[int], Result]] = {
    "cora": partial(citation, "cora", 5, False),
    "citeseer": partial(citation, "citeseer", 3, False),
    "noisy-cora": partial(citation, "cora", 3, True),
    "noisy-citeseer": partial(citation, "citeseer", 3, True),
    "gaussians": gaussians,
    "chameleon": chameleon,
    "motifs": partial(motifs, ("house", "cycle"), True, 2),
    "motifs-featureless": partial(motifs, ("wheel", "grid"), False, 3),
    "tolokers": tolokers,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fresh", action="store_true", help="run finished seeds again")
    options = parser.parse_args()
    for name in options.tasks:
        results = []
        for seed in range(options.seeds):
            path = CACHE / "neuralsparse" / name / f"seed{seed}.json"
            if options.fresh or not path.exists():
                text = json.dumps(TASKS[name](seed))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            results.append(json.loads(path.read_text()))
        print(f"{name}, k = {[result['k'] for result in results]}")
        for column in list(results[0])[1:]:
            values = [result[column] for result in results]
            print(f"  {column:<20} {np.mean(values):5.1f} ± {np.std(values):.1f}", flush=True)


if __name__ == "__main__":
    main()
