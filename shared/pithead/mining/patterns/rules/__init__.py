"""Association rules: see `algorithm` for the method, top to bottom."""
