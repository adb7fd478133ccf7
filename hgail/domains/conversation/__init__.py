"""Environments in which an agent can talk to a partner."""
