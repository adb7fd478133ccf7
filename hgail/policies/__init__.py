"""How a level acts: policies, latent samplers and schedulers."""
