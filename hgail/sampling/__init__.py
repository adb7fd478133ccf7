"""Rollouts of a stack of policies, in compiled and in Python environments."""
