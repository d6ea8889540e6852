"""Policies that run inside a model and in the simulator, from the same starts."""
