"""Applications. Each plugs into the one loop as a user's own code would."""
