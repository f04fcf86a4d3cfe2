"""Drone images, plot polygons and the table of grades and yields."""
