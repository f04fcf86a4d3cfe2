"""The bulletin: its words, which the mail and the pages share, and its PDF."""
