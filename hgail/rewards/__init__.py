"""A level's rewards: the discriminator, the recognition model and their mix."""
