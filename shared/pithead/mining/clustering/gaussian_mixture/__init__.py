"""Gaussian mixtures. `algorithm` is the place to start reading."""
