"""Everything that comes in: users' files and the home folder's storage rules."""
