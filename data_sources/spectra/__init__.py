"""Readers of spectra: tables, spectrometer files, libraries and cubes."""
