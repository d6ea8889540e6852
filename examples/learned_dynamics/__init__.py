"""Trains small state, video and latent world models, and probes them."""
