"""Everything that comes in: users' files, services and the store."""
