"""Sequential patterns: see `algorithm` for the method, top to bottom."""
