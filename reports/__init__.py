"""Everything that goes out: archive, saved models, bulletin, mail, pages and reports."""
