"""The miners' compiled loops. None allocates, so they run without Numba's reference counting (`_nrt=False`)."""
