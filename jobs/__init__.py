"""Settings and commands. Each job reads, calls the science, and writes."""
