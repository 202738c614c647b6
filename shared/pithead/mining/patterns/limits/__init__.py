"""Keeps a search for itemsets, rules or sequences within its limits, and finds a threshold that fits them."""
