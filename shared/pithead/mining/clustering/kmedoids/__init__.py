"""k-medoids: each cluster is represented by one of its own rows."""
