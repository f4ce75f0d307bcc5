"""The training curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sksmg.plot._display import PALETTE, Display, finish, panels

LOSSES = {"train_loss": "training", "valid_loss": "validation"}


def plot_history(estimator: Any, *, ax: Any = None) -> Display:
    """Draw the loss of each epoch, and mark the epoch whose weights were kept.

    A validation score, if `scoring` asked for one, gets a second axis on the right.

    Parameters
    ----------
    estimator : fitted estimator
        One of this package's, or a Pipeline or a search that ends in one.
    ax : matplotlib.axes.Axes, default=None
        None makes a new figure.

    Returns
    -------
    display : Display

    Examples
    --------
    >>> from sksmg import SMGClassifier
    >>> from sksmg.datasets import make_motif_graphs
    >>> from sksmg.plot import plot_history
    >>> model = SMGClassifier(max_epochs=3).fit(*make_motif_graphs(8, random_state=0))
    >>> plot_history(model).ax_.lines[0].get_xdata().tolist()
    [1, 2, 3]
    """
    while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator.best_estimator_
    check_is_fitted(estimator)
    if not hasattr(estimator, "history_"):
        raise TypeError(f"{type(estimator).__name__} has no history_. Pass an sksmg estimator.")
    axes, history = panels(ax, 1, (6.4, 4)), estimator.history_
    ax, epochs = axes[0], np.array([row["epoch"] for row in history])
    curves = {
        name: np.array([row.get(name, np.nan) for row in history])
        for name in (*LOSSES, "valid_score")
        if any(name in row for row in history)
    }
    marker, lines = "." if len(epochs) <= 30 else "", []
    for (name, label), colour in zip(LOSSES.items(), PALETTE, strict=False):
        if name in curves:
            lines += ax.plot(epochs, curves[name], color=colour, marker=marker, label=label)
    losses = np.concatenate([line.get_ydata() for line in lines])
    if 0 < 100 * np.nanmin(losses) < np.nanmax(losses):
        ax.set_yscale("log")
    if "valid_loss" in curves:
        lines.append(ax.axvline(estimator.best_epoch_, color="0.5", ls=":", label="epoch kept"))
    ax.set(xlabel="epoch", ylabel="loss")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if "valid_score" in curves:
        ax = ax.twinx()
        ax.set_ylabel("score")
        style = {"color": PALETTE[2], "ls": "--", "marker": marker, "label": "validation score"}
        lines += ax.plot(epochs, curves["valid_score"], **style)
    # With two axes, matplotlib cannot find a free spot for the legend.
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.15), "ncols": 4, "frameon": False}
    ax.legend(handles=lines, **below if "valid_score" in curves else {})
    return finish(axes, None, None)
