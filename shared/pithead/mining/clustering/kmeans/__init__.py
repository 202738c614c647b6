"""k-means. `algorithm` is the place to start reading."""
