"""Unusual rows: a score, a rank and reasons for each, learned without labels."""
