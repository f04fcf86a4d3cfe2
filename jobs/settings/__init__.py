"""The settings file: its keys, their defaults, and clear errors."""
