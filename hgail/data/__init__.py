"""Spaces and demonstrations, with one reader for each file format. No TensorFlow."""
