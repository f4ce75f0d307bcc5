"""Explanations, and measures of how good they are."""

from sksmg.explain.explanation import Explanation

__all__ = ["Explanation"]
