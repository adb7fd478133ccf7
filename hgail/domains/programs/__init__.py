"""Weakly supervised semantic parsing: answering questions about tables by writing programs."""
