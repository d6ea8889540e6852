"""Suites and predictions as files: `export` writes the one, and `score` judges the other."""

from ._export import export
from ._score import score

__all__ = ["export", "score"]
