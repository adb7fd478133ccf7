"""Levels, how they are stacked, and the one loop that trains them."""
