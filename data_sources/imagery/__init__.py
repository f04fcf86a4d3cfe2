"""Satellite scenes: from pixels anywhere to reflectance on the region's grid, and back out."""
