"""Hierarchical clustering: the nearest two clusters merge, again and again."""
