"""Hierarchical reinforcement and imitation learning."""

__version__ = "0.1.0"
