"""Graph data sets: the TU file format, and generators with a known ground truth."""

from sksmg.datasets._fetch import fetch_tu
from sksmg.datasets._motifs import make_motif_graphs
from sksmg.datasets._noisy_neighbors import make_noisy_neighbors
from sksmg.datasets._tu import load_tu

__all__ = ["fetch_tu", "load_tu", "make_motif_graphs", "make_noisy_neighbors"]
