"""When a crop is sown, and when it reaches each of its stages."""
