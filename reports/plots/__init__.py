"""Saved plot graders, plot maps and the report on a trial."""
