"""Broad-band indices that both satellites and drones use."""

from forecast.indices.index import Index

NDVI = Index("ndvi", lambda nir, red: (nir - red) / (nir + red), "Rouse et al. 1974")
DVI = Index("dvi", lambda nir, red: nir - red, "Jordan 1969")
MCARI = Index(
    "mcari",
    lambda red_edge, red, green: ((red_edge - red) - 0.2 * (red_edge - green)) * red_edge / red,
    "Daughtry et al. 2000",
)
