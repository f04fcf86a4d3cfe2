"""The work behind the spectra commands: read, call, write."""
