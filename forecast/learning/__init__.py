"""Learning from labelled rows, and scoring what was learnt: for surveys, spectra and plots."""
