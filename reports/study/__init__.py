"""What a study writes: its report, its tables, its figures and its maps."""
