"""Write a fit's report: the PDF, and its maps and tables as files of their own."""

from importlib.resources import files
from pathlib import Path

from data_sources.storage import publish, scratch
from reports.exports import as_csv
from reports.plots import charts, maps
from reports.plots.content import content
from reports.plots.findings import Findings
from reports.typeset import typeset

FILES = (
    "scores.csv",
    "predictions.csv",
    "importance.csv",
    "yield-kept.csv",
    "yield-pairs.csv",
    "plot-map.geojson",
    "class-map.png",
    "yield-map.png",
    "report.pdf",
)


def write_report(findings: Findings, folder: Path) -> None:
    """Nothing is replaced until all is ready, and no file of an earlier report stays."""
    with scratch(folder) as work:
        _tables(findings, work)
        _pictures(findings, work)
        typeset(files(__package__) / "report.typ", content(findings), work, work / "report.pdf")
        for name in FILES:
            if (work / name).exists():
                publish(work / name, folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _tables(findings: Findings, work: Path) -> None:
    tables = {
        "scores": findings.scores,
        "predictions": findings.plots,
        "importance": findings.features,
    }
    if findings.harvest:
        tables |= {"yield-kept": findings.kept, "yield-pairs": findings.harvest.test.pairs}
    for name, table in tables.items():
        (work / f"{name}.csv").write_text(as_csv(table), encoding="utf-8")


def _pictures(findings: Findings, work: Path) -> None:
    study, shapes, harvest = findings.study, findings.shapes, findings.harvest
    colours = maps.class_colours(study.classes, findings.ranked)
    charts.band_chart(work / "bands.png", study, colours.values())
    if len(study.comparisons) > 1:
        charts.score_chart(work / "scores.png", findings.scores)
    if shapes is None:
        return
    maps.write_geojson(work / "plot-map.geojson", shapes, findings.plots)
    surveyed = "Synthetic grades" if findings.synthetic else "Graded on the ground"
    panels = {surveyed: study.y, "Predicted": findings.grades[0]}
    maps.class_map(work / "class-map.png", shapes, colours, panels)
    if harvest:
        z = findings.plots["yield_z_in_class"].to_numpy()
        maps.yield_map(work / "yield-map.png", shapes, harvest.yields, z, harvest.unit)
