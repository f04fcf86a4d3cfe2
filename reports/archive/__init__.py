"""Every forecast ever made, as Parquet and GeoTIFF files. Analysts start with ``Archive``."""

from reports.archive.reader import Archive

__all__ = ["Archive"]
