"""Text games on TextWorld: the coin collector, and a user's own games."""
