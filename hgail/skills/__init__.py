"""Skill discovery in demonstrations, and the warm start that clones every level on the skills."""
