"""Reaching a target article by following links."""
