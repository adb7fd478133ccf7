"""Environments written as tensor functions, whose constants are NumPy arrays."""
