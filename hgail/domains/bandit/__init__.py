"""Multi-armed bandits, in which a policy learns to explore."""
