"""Time the paper's SMG against the same network in plain PyG, alternating them in one run.

Each time is a whole fit, conversion included: 3 × 128, batches of 128, Adam, float32.
"""

import argparse
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import protocol
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MessagePassing, global_add_pool
from torch_geometric.utils import degree, one_hot, remove_self_loops

from sksmg import SMGClassifier
from sksmg.datasets import load_tu

WIDTH = 128


class PlainLayer(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="add")
        self.L1, self.L2 = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.W = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, h: Tensor, m: Tensor | None, edge_index: Tensor) -> tuple[Tensor, Tensor]:
        z = h if m is None else m * h
        around = self.propagate(edge_index, x=self.L2(z))
        m = self.mlp(torch.cat([self.L1(z), around], dim=1).relu()).sigmoid()
        around = self.propagate(edge_index, x=m * h)
        return (m * self.W(torch.cat([h, around], dim=1))).relu(), m


class PlainSMG(nn.Module):
    def __init__(self, in_channels: int, n_classes: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(in_channels, WIDTH)
        self.layers = nn.ModuleList(PlainLayer() for _ in range(3))
        self.head = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(0.5), nn.Linear(WIDTH, n_classes)
        )

    def forward(self, batch: Batch) -> Tensor:
        h, m = self.embedding(batch.x), None
        for layer in self.layers:
            h, m = layer(h, m, batch.edge_index)
        return self.head(global_add_pool(h, batch.batch))


def load(name: str, limit: int | None = None) -> tuple[list[Data], np.ndarray]:
    """One input for both: one-hot labels, or else one-hot degree, and no self-loops."""
    graphs, labels = load_tu(protocol.DATA / f"{name}.zip")
    step = 1 if limit is None else max(1, len(graphs) // limit)
    graphs, y = graphs[::step], np.unique(labels[::step], return_inverse=True)[1]
    edges = [remove_self_loops(graph.edge_index)[0] for graph in graphs]
    codes = [
        g.node_type.flatten() if "node_type" in g else degree(e[1], g.num_nodes, torch.long)
        for g, e in zip(graphs, edges, strict=True)
    ]
    lowest, highest = min(int(c.min()) for c in codes), max(int(c.max()) for c in codes)
    return [
        Data(one_hot(code - lowest, highest - lowest + 1), edge_index, y=torch.tensor([label]))
        for code, edge_index, label in zip(codes, edges, y, strict=True)
    ], y


def fit_plain(graphs: list[Data], y: np.ndarray, epochs: int, device: str) -> None:
    network = PlainSMG(graphs[0].num_features, int(y.max()) + 1).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-4)
    loader = DataLoader(graphs, batch_size=128, shuffle=True)
    for _ in range(epochs):
        for batch in loader:
            batch = batch.to(device)
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(batch), batch.y).backward()
            optimizer.step()
    network.cpu()  # waits for the device, as the end of our fit does


def fit_ours(graphs: list[Data], y: np.ndarray, epochs: int, device: str) -> None:
    SMGClassifier.from_paper("SMG", max_epochs=epochs, device=device, random_state=0).fit(graphs, y)


def seconds(function: Callable[[], object]) -> float:
    with protocol.Stopwatch() as watch:
        function()
    return watch.seconds


def process_megabytes(field: str) -> float:
    """A line of Linux's account of this process's memory."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(f"{field}:"))


def peak_above_data(fit: Callable[..., None], name: str, options: argparse.Namespace) -> float:
    torch.set_num_threads(options.threads)
    graphs, y = load(name, options.graphs)
    fit(graphs[:2], y[:2], 1, "cpu")  # so that lazy imports count for neither side
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = process_megabytes("VmRSS")
    fit(graphs, y, 2, "cpu")
    return process_megabytes("VmHWM") - before


def in_new_process(function: Callable[..., float], *arguments: object) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="*", default=["NCI1", "COLLAB-500"])
    parser.add_argument("--memory", nargs="*", default=["COLLAB-500"], help="sets; needs Linux")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--graphs", type=int, help="use about this many graphs of each set")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name in options.sets:
        graphs, y = load(name, options.graphs)
        for fit in fit_plain, fit_ours:
            fit(graphs[:4], y[:4], 1, options.device)
        ratios = []
        for _ in range(options.repeats):
            plain, ours = (
                seconds(partial(fit, graphs, y, options.epochs, options.device))
                for fit in (fit_plain, fit_ours)
            )
            ratios.append(plain / ours)
            print(f"  {name}: plain PyG {plain:.2f} s, sksmg {ours:.2f} s", flush=True)
        print(f"{name}: {statistics.median(ratios):.2f}× faster (median)", flush=True)
    for name in options.memory:
        plain, ours = (
            in_new_process(peak_above_data, f, name, options) for f in (fit_plain, fit_ours)
        )
        print(f"{name} peak above the data: plain PyG {plain:.0f} MB, sksmg {ours:.0f} MB")


if __name__ == "__main__":
    main()
