"""Writes a table to a connection: whole or not at all, and an append only once."""
