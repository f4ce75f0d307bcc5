"""The soft-mask equations in dense NumPy, written apart from the package's fast path.

`parameters` maps the names of a network's state dict to arrays. Complex parameters work too,
which gives derivatives to machine precision: f'(p) = Im f(p + iε) / ε.
"""

from types import SimpleNamespace

import numpy as np

STEP = 1e-30


def parameters_of(network):
    return {name: value.double().numpy().copy() for name, value in network.state_dict().items()}


def relu(a):
    return np.where(a.real > 0, a, 0)


def sigmoid(a):
    return (1 + np.tanh(a / 2)) / 2


def layer_norm(a):
    a = a - a.mean(axis=-1, keepdims=True)
    return a / np.sqrt((a * a).mean(axis=-1, keepdims=True) + 1e-5)


def linear(p, name, a):
    return a @ p[f"{name}.weight"].T + p.get(f"{name}.bias", 0)


def dense_edges(graph, per_edge=None):
    """A[v, u, c]: the sum of weight × per_edge[c] over the edges from u into v, for u ≠ v."""
    source, target = graph.edge_index
    values = np.ones((len(source), 1)) if per_edge is None else per_edge
    if graph.edge_weight is not None:
        values = values * graph.edge_weight[:, None]
    A = np.zeros((len(graph), len(graph), values.shape[1]), dtype=values.dtype)
    np.add.at(A, (target, source), values)
    return A * (1 - np.eye(len(graph)))[:, :, None]


def neighbour_sum(A, h):
    return (A * h[None]).sum(axis=1)


def soft_mask(p, name, A, z):
    own, around = linear(p, f"{name}.L1", z), neighbour_sum(A, linear(p, f"{name}.L2", z))
    hidden = relu(linear(p, f"{name}.hidden", relu(np.hstack([own, around]))))
    return sigmoid(linear(p, f"{name}.out", hidden))


def paper_layer(p, name, A, h, m):
    return relu(m * (np.hstack([h, neighbour_sum(A, m * h)]) @ p[f"{name}.W.weight"].T))


def residual_layer(p, name, A, h, m):
    total = layer_norm(linear(p, f"{name}.W", np.hstack([h, neighbour_sum(A, m * h)])))
    total = total * p[f"{name}.norm.weight"] + p[f"{name}.norm.bias"]
    return m * (h + linear(p, f"{name}.V", relu(total)))


def run(
    p,
    graph,
    *,
    architecture="paper",
    mask="node",
    jumping_knowledge=False,
    masks=None,
    covariates=(),
    message_scale=1.0,
    readout_scale=1.0,
):
    """One graph's output, vector, node embeddings and masks."""
    layer = paper_layer if architecture == "paper" else residual_layer
    A = message_scale * dense_edges(graph)
    h, m = graph.x @ p["embedding.weight"] + p["embedding.bias"], np.ones((len(graph), 1))
    used, sums = [], []
    for k in range(sum(name.endswith(".W.weight") for name in p)):
        if masks is not None:
            m = masks[k]
        elif mask is not None:
            m = soft_mask(p, f"soft_masks.{k}", A, m * h)
        gated = A
        if graph.edge_attr is not None:
            gated = message_scale * dense_edges(graph, linear(p, f"convs.{k}.G", graph.edge_attr))
        h = layer(p, f"convs.{k}", gated, h, m)
        used.append(m)
        sums.append(h.sum(axis=0))
    vector = np.concatenate(sums if jumping_knowledge else sums[-1:])
    views = [readout_scale * vector]
    if architecture == "residual":
        views.append(layer_norm(views[0]))
    hidden = relu(linear(p, "head.0", np.concatenate([*views, covariates])))
    output = linear(p, "head.3", hidden)
    return SimpleNamespace(output=output, vector=vector, node_embeddings=h, masks=used)


def derivative(function, point, direction):
    """The derivative of a real function of an array, along a direction."""
    return function(point + 1j * STEP * direction).imag / STEP
