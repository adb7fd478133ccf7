"""Large-neighbourhood search on mixed-integer programs."""
