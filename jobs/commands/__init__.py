"""The commands. Each imports its job only when it runs, so that --help is instant."""
