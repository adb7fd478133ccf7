"""Application domains. Each uses the same extension points as a user's own code."""
