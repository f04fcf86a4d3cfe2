"""The PDF bulletin."""
