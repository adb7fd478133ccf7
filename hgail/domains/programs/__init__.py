"""Answering questions about tables by writing programs, with only the answers to learn from."""
