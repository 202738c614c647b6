"""Questions about customers, put to a log of their purchases or visits."""
