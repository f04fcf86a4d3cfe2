"""Users' files of weather."""
