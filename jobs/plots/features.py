"""Export the features of every plot and flight."""

from pathlib import Path

from forecast.plots.measurements import Measurements
from forecast.progress import Progress
from jobs.outputs import require_writable
from jobs.plots.measure import Source, measure, remarks, shared_features
from reports.exports import write_table


def export_features(
    source: Source, levels: int, out: Path, progress: Progress
) -> tuple[Measurements, list[str]]:
    imagery = source.open()
    require_writable([out], [*imagery.files, source.polygons])
    features = shared_features(imagery, levels)
    seen = measure(imagery, features, source.resolution, source.least_cover, progress)
    write_table(seen.table(), out)
    return seen, remarks(imagery, seen)
