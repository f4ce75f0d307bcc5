"""The soft-mask estimators' automatic settings. They follow what the data shows, nothing else."""

import math
from dataclasses import replace
from typing import Any

from sksmg.training.recipe import Recipe
from sksmg.training.samples import Shape
from sksmg.training.targets import Target

# A batch holds at most about this many nodes, however large the graphs are.
BATCH_NODES = 50_000


def profile(shape: Shape, n_colours: int) -> dict[str, Any]:
    """Constants that bring the sums of dense or large graphs to the scale of a molecule's."""
    return {
        "message_scale": min(1.0, 2.5 / max(shape.degree, 1e-9)),
        "readout_scale": 1 / max(shape.nodes_per_graph, 1),
        "dense_channels": shape.dense_channels,
        "n_colours": n_colours,
    }


def recipe(params: dict[str, Any], target: Target, shape: Shape, n_graphs: int) -> Recipe:
    """Numbers carry more to learn than classes do, so they get more steps and less restraint."""
    numbers = target.kind == "numbers"
    batch_size, epochs = params["batch_size"], params["max_epochs"]
    small = n_graphs < (5_000 if numbers else 2_000)
    if batch_size == "auto":
        batch_size = 32 if small else 64 if n_graphs < 20_000 else 256
        batch_size = max(1, min(batch_size, int(BATCH_NODES / max(shape.nodes_per_graph, 1))))
    if epochs == "auto":
        least_steps = 1_000 if numbers else 300
        usual = min(30 if numbers or small else 20, max(10, 2_000_000 // n_graphs))
        epochs = min(150, max(usual, least_steps // math.ceil(n_graphs / batch_size)))
    plain = Recipe(int(epochs), int(batch_size), float(params["lr"]))
    if params["architecture"] == "paper":
        return plain
    return replace(
        plain,
        weight_decay=0.1 if numbers else 0.3,
        one_cycle=True,
        max_grad_norm=1.0,
        average_over=0.1 if numbers else 0.3,
        label_smoothing=0.05,
        even_batches=True,
    )
