"""Turns the files people have into a stored dataset."""

from pithead.data.reading.options import FrameSource, Limits, ReadOptions, Source
from pithead.data.reading.read import read_dataset

__all__ = ["FrameSource", "Limits", "ReadOptions", "Source", "read_dataset"]
