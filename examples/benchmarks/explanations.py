"""How well explanations find a known motif, beside PyG's GNNExplainer and node degree.

Each task is split by train_test_split(test_size=0.2, stratify=y, random_state=0), and the
default SMGClassifier is fitted once per seed. Every method explains that fitted network's
predicted class, on the held-out graphs that have a marked motif. GNNExplainer is slow, so it
gets the first --sample of them, and every method is reported on those as well.

ROC-AUC is over nodes, pooled across graphs. Fidelity is the fall in the predicted class's
probability when each graph's top quarter of nodes is masked out ("removed", higher is better)
and when only they are kept ("kept", lower is better).
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from protocol import DATA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from torch import Tensor
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import MessagePassing

from sksmg import SMGClassifier
from sksmg.datasets import load_tu, make_motif_graphs
from sksmg.explain import fidelity

TASKS = ("BA-2motifs", "decoys", "Mutagenicity")
MUTAGEN = 0
Scores = list[np.ndarray]


def load(task: str, tiny: bool) -> tuple[list[Any], np.ndarray]:
    if task == "Mutagenicity":
        X, y = load_tu(DATA / "Mutagenicity.zip")
        return (X[:150], y[:150]) if tiny else (X, y)
    options = {"motifs": (None, "house"), "n_decoys": 2} if task == "decoys" else {}
    return make_motif_graphs(60 if tiny else 1000, random_state=0, **options)


class EdgeMask(MessagePassing):
    """Returns the mask that PyG's explainers put on each message, or ones without a mask."""

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x.new_ones(len(x), 1)).squeeze(1)

    def aggregate(self, inputs: Tensor) -> Tensor:
        return inputs


class ForPyG(torch.nn.Module):
    """The fitted network on one graph, with the call and the hook that PyG's explainers need.

    `x` is the features times the embedding matrix. Scaling a row of it is scaling that node's
    features, without making their sparse columns dense. The edge mask scales each message.
    """

    def __init__(self, model: SMGClassifier, graph: Any) -> None:
        super().__init__()
        self.batch, _ = next(model._batches(model._read([graph]), np.arange(1)))
        # Not registered as submodules, so the explainer leaves their mode and gradients alone.
        self.members, self.edge_mask = model._members(), EdgeMask()
        with torch.no_grad():
            parts = [net.embedding(self.batch.x) - net.embedding.bias for net in self.members]
        self.x = torch.cat(parts, dim=1)
        self.edge_index = torch.stack([self.batch.adjacency.index, self.batch.adjacency.row]).long()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        batch, weight = self.batch, self.edge_mask(x, edge_index)
        if batch.adjacency.value is not None:
            weight = weight * batch.adjacency.value
        adjacency = replace(batch.adjacency, value=weight, symmetric=False)
        rest = adjacency, batch.edge_attr, batch.pooling(), batch.covariates
        outputs = [
            net._run(part + net.embedding.bias, *rest).output.log_softmax(1)
            for net, part in zip(self.members, x.chunk(len(self.members), dim=1), strict=True)
        ]
        return torch.stack(outputs).logsumexp(0) - np.log(len(outputs))


@torch.no_grad()
def check_adapter(model: SMGClassifier, graph: Any) -> None:
    network = ForPyG(model, graph)
    probabilities = network(network.x, network.edge_index).exp().numpy()
    np.testing.assert_allclose(probabilities, model.predict_proba([graph]), atol=1e-4)


def gnn_explainer(model: SMGClassifier, graphs: list[Any], epochs: int) -> dict[str, Scores]:
    """Node scores from its node mask, and from the highest edge mask at each node."""
    found = defaultdict(list)
    model.module_.requires_grad_(False)  # or it would be timed on gradients that it never uses
    for graph in graphs:
        network = ForPyG(model, graph).eval()
        result = Explainer(
            network,
            GNNExplainer(epochs=epochs),
            explanation_type="model",
            model_config={
                "mode": "multiclass_classification",
                "task_level": "graph",
                "return_type": "log_probs",
            },
            node_mask_type="object",
            edge_mask_type="object",
        )(network.x, network.edge_index)
        by_edges = np.zeros(graph.num_nodes)
        for ends in network.edge_index.numpy():
            np.maximum.at(by_edges, ends, result.edge_mask.numpy())
        found["GNNExplainer, node mask"].append(result.node_mask[:, 0].numpy())
        found["GNNExplainer, edge mask"].append(by_edges)
    model.module_.requires_grad_(True)
    return found


def timed(function: Callable[..., Any], *arguments: Any, repeats: int = 3) -> tuple[Any, float]:
    """The result, and the shortest of the times."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def degrees(graphs: list[Any]) -> Scores:
    return [np.bincount(graph.edge_index[1], minlength=graph.num_nodes) for graph in graphs]


def quick_methods(model: SMGClassifier, graphs: list[Any]) -> dict[str, tuple[Scores, float]]:
    explanations, seconds = timed(model.explain, graphs)
    masks = [np.atleast_3d(explanation.masks).mean(axis=(0, 2)) for explanation in explanations]
    return {
        "sksmg explain": ([explanation.node_scores for explanation in explanations], seconds),
        "mean mask": (masks, np.nan),
        "degree": timed(degrees, graphs),
    }


def measure(model: SMGClassifier, graphs: list[Any], scores: Scores, seconds: float) -> list[float]:
    truth = np.concatenate([graph.node_gt for graph in graphs])
    removed, kept = fidelity(model, graphs, scores)
    auc = roc_auc_score(truth, np.concatenate(scores))
    return [auc, removed.mean(), kept.mean(), 1000 * seconds / len(graphs)]


def print_table(title: str, results: dict[str, list[list[float]]]) -> None:
    print(f"  {title:<26}{'ROC-AUC by seed':<21}worst  removed    kept  ms/graph")
    for method, rows in results.items():
        auc = [row[0] for row in rows]
        _, removed, kept, ms = np.mean(rows, axis=0)
        by_seed = " ".join(f"{value:.3f}" for value in auc)
        cost = "-" if np.isnan(ms) else f"{ms:.2f}"
        print(f"    {method:<24}{by_seed:<21}{min(auc):.3f}{removed:9.3f}{kept:8.3f}{cost:>10}")


def run(task: str, seeds: list[int], n_sample: int, tiny: bool) -> None:
    X, y = load(task, tiny)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    graphs = [
        graph
        for graph, label in zip(X_test, y_test, strict=True)
        if graph.node_gt.any() and (task != "Mutagenicity" or label == MUTAGEN)
    ]
    sample, on_all, on_sample = graphs[:n_sample], defaultdict(list), defaultdict(list)
    print(task)
    for seed in seeds:
        model = SMGClassifier(max_epochs=2 if tiny else "auto", device="cpu", random_state=seed)
        _, fitting = timed(model.fit, X, y, repeats=1)
        methods = quick_methods(model, graphs)
        ratio = methods["sksmg explain"][1] / timed(model.predict, graphs)[1]
        print(
            f"  seed {seed}: accuracy {model.score(X_test, y_test):.3f}, fit {fitting:.0f} s, "
            f"explain takes {ratio:.1f} times as long as predict",
            flush=True,
        )
        for name, found in methods.items():
            on_all[name].append(measure(model, graphs, *found))
        check_adapter(model, sample[0])
        torch.manual_seed(seed)
        theirs, seconds = timed(gnn_explainer, model, sample, 5 if tiny else 100, repeats=1)
        methods = quick_methods(model, sample) | {k: (v, seconds) for k, v in theirs.items()}
        for name, found in methods.items():
            on_sample[name].append(measure(model, sample, *found))
    print_table(f"all {len(graphs)} graphs", on_all)
    print_table(f"the first {len(sample)}", on_sample)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--sample", type=int, default=20, help="graphs for GNNExplainer")
    parser.add_argument("--tiny", action="store_true", help="only check that everything runs")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for task in args.tasks:
        run(task, args.seeds, 2 if args.tiny else args.sample, args.tiny)


if __name__ == "__main__":
    main()
