"""The policies, latent samplers and schedulers by which the levels act."""
