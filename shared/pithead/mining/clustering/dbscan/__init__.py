"""DBSCAN: dense regions of any shape, and noise."""
