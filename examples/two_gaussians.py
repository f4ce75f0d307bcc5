"""Draw what a GCN makes of two Gaussians whose edges are random, with and without NeuralSparse.

python examples/two_gaussians.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA

from sksmg import NeuralSparseClassifier, nodes
from sksmg.datasets import make_noisy_neighbors

graph, y = make_noisy_neighbors(2000, random_state=0)
V = nodes(graph)
train, test = slice(1000), slice(1000, None)


def embed(k: int | None) -> tuple[np.ndarray, float]:
    """The test nodes after the GCN's first layer, in two dimensions, and their accuracy."""
    # The paper's plain GCN: the default one would learn to ignore the neighbours.
    model = NeuralSparseClassifier.from_paper(k=k, random_state=0).fit(V[train], y[train])
    outputs = []
    first_layer = model.module_.backbone.convs[0]
    with first_layer.register_forward_hook(lambda layer, inputs, h: outputs.append(h.cpu())):
        accuracy = model.score(V[test], y[test])
    return PCA(2, random_state=0).fit_transform(outputs[0][test]), accuracy


x = graph.x.numpy()[test]
panels = {
    "Node features": (x, np.mean((x.sum(axis=1) > 0) == y[test])),
    "GCN on all 10 edges per node": embed(None),
    "GCN on the 2 that NeuralSparse keeps": embed(2),
}
figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for ax, (title, (points, accuracy)) in zip(axes, panels.items(), strict=True):
    dots = ax.scatter(*points.T, c=y[test], cmap="coolwarm", s=9, linewidths=0)
    ax.set(title=f"{title}\naccuracy {accuracy:.0%}", xticks=[], yticks=[])
    print(f"{title}: {accuracy:.1%}")
axes[0].legend(*dots.legend_elements(), title="class")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "two_gaussians.png", dpi=100)
