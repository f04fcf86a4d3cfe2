"""The crop canopy as satellites see it."""
