"""Everything that goes out: archive, saved models, maps and bulletin."""
