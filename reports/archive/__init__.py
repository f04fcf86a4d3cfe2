"""Every forecast ever made, as Parquet and GeoTIFF files."""
