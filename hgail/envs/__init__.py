"""Environments: making them, stepping many at once, and the compiled ones."""
