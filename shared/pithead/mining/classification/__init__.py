"""Classifiers. A method supplies `learn` and a `Predictor`; `evaluation` does the rest, the same way for all."""
