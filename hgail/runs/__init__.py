"""One run: its folder, checkpoints and logs, and training, evaluating and loading it."""
