"""What the spectra commands write: models, reports, plots, maps and tables."""
