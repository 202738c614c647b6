"""Divides rows into those to learn from and those to test on, whatever is being predicted."""
