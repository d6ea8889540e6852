"""A starter kit: write `predict_positions`, and get a WAMProbe run."""

from .adapter import LinearStateBackend, PredictionRequest, StateFutureAdapter, StateFutureBackend

__all__ = ["LinearStateBackend", "PredictionRequest", "StateFutureAdapter", "StateFutureBackend"]
