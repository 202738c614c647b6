"""Datasets: reading files, partitions, and preparing rows for mining."""
