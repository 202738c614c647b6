"""Decision trees: six ways to grow one kind of model."""
