"""How far a prediction rests on the nodes that an explanation ranks first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from sksmg.explain.explanation import top_positions


def fidelity(
    estimator: Any,
    X: Any,
    scores: Sequence[Any] | None = None,
    *,
    top: int | float = 0.25,
    target: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """How much the prediction falls without the top nodes, and with nothing but them.

    A node is taken out by setting its mask to 0 in every layer, while the other masks stay as
    they were. It needs no ground truth. The nodes that are left keep the structural features,
    such as degree, that they have in the whole graph.

    Parameters
    ----------
    estimator : SMGClassifier or SMGRegressor
        Fitted.
    X : list of graphs
    scores : list of arrays of shape (n_nodes,), default=None
        One ranking per graph, from any method. None takes the `node_scores` of `explain`.
    top : int or float, default=0.25
        A number of nodes, or a share of each graph's, rounded up.
    target : label or int, default=None
        As in `explain`.

    Returns
    -------
    removed : ndarray of shape (n_graphs,)
        The probability, or the number, minus what it is without the top nodes. Far from 0 means
        that they are necessary.
    kept : ndarray of shape (n_graphs,)
        The same with only the top nodes. Near 0 means that they are sufficient.

    Examples
    --------
    >>> from sksmg import SMGClassifier
    >>> from sksmg.datasets import make_motif_graphs
    >>> from sksmg.explain import fidelity
    >>> X, y = make_motif_graphs(20, random_state=0)
    >>> removed, kept = fidelity(SMGClassifier(max_epochs=2).fit(X, y), X, top=1.0)
    >>> removed.shape, bool(abs(kept).max() < 1e-5)
    ((20,), True)
    """
    if not hasattr(estimator, "_output_of"):
        raise TypeError(
            f"fidelity needs an SMGClassifier or SMGRegressor, not a {type(estimator).__name__}. "
            "For a Pipeline, pass pipe[-1] and pipe[:-1].transform(X)."
        )
    check_is_fitted(estimator)
    source, output = estimator._read(X), estimator._output_of(target)
    if scores is None:
        scores = [explanation.node_scores for explanation in estimator.explain(source, target)]
    if len(scores) != len(source):
        raise ValueError(f"Pass one array of scores per graph: {len(source)}, not {len(scores)}.")
    falls = np.empty((2, len(source)))
    for batch, rows in estimator._batches(source, np.arange(len(source))):
        sizes = batch.node_ptr.diff().tolist()
        chosen = [_chosen(scores[row], top, row, n) for row, n in zip(rows, sizes, strict=True)]
        inside = torch.from_numpy(np.concatenate(chosen))[:, None].to(batch.node_ptr.device)
        outputs = np.stack([_outputs(member, batch, inside) for member in estimator._members()])
        responses = estimator._target.respond(outputs).mean(axis=0)
        column = responses[0].argmax(axis=1) if output is None else output
        values = responses[:, np.arange(len(rows)), column]
        falls[:, rows] = values[0] - values[1:]
    return falls[0], falls[1]


def _chosen(scores: Any, top: int | float, row: int, n_nodes: int) -> np.ndarray:
    scores = np.asarray(scores, dtype=float)
    if scores.shape != (n_nodes,) or np.isnan(scores).any():
        raise ValueError(
            f"The scores of graph {row} have shape {scores.shape} and {np.isnan(scores).sum()} "
            f"NaN, but must be {n_nodes} numbers, one per node."
        )
    chosen = np.zeros(n_nodes, dtype=bool)
    chosen[top_positions(scores, top)] = True
    return chosen


@torch.no_grad()
def _outputs(network: Any, batch: Any, inside: torch.Tensor) -> np.ndarray:
    """(3, graphs, outputs): with all nodes, without those `inside`, and with only them."""
    whole = network._trace(batch)
    parts = [network._trace(batch, [m * keep for m in whole.masks]) for keep in (~inside, inside)]
    return torch.stack([trace.output for trace in (whole, *parts)]).cpu().numpy()
