"""The steps behind `phytocast plots`."""
