"""Pictures of graphs, explanations and training. They need the `plot` extra.

Each function takes `ax`, returns a `Display` of what it drew, and never calls `show`.
"""

from sksmg.plot._display import Display
from sksmg.plot._explanations import plot_graph, plot_masks, plot_molecule
from sksmg.plot._history import plot_history
from sksmg.plot._matrix import plot_matrix
from sksmg.plot._sparsified import plot_sparsified

__all__ = [
    "Display",
    "plot_graph",
    "plot_history",
    "plot_masks",
    "plot_matrix",
    "plot_molecule",
    "plot_sparsified",
]
