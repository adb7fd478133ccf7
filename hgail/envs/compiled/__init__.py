"""Environments written as tensor functions. Their constants are NumPy arrays."""
