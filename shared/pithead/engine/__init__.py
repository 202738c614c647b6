"""What an algorithm runs on: storage, messages, steps, runners and compiled kernels."""
