"""Hyperparameter sweeps: trials are planned, validated, trained in parallel and ranked."""
