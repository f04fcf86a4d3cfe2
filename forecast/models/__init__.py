"""Models that turn factors into a probability of disease."""
