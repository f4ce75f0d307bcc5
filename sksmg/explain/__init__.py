"""Explanations, and a measure of how good they are."""

from sksmg.explain.explanation import Explanation
from sksmg.explain.metrics import fidelity

__all__ = ["Explanation", "fidelity"]
