"""How a level learns: TRPO, baselines, cloning and the search for skills."""
