"""The catalogue of vegetation indices, shared by satellites, drones and spectra."""
