"""Where the reference data is."""

import os
from pathlib import Path

DATA = Path(os.environ.get("PHYTOCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
BRAZIL = DATA / "rio-grande-do-sul"
