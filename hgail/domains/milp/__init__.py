"""Large-neighbourhood search for mixed-integer linear programs."""
