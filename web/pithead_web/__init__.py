"""Pithead's dashboard and HTTP API, on Flask."""
