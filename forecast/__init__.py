"""Science on arrays and tables. No files, network or clock."""
