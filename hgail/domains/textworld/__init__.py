"""Text games on TextWorld: the coin collector, and games of a user's own."""
