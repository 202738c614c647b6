"""Methods that work from counts of rows in the cells of a grid, merged across partitions."""
