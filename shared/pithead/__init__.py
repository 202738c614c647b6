"""Pithead: a self-hosted data-mining service."""
