"""Static web pages made from the archive."""
