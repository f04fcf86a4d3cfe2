"""SQL, its output formats, and the packs behind it."""

import json
import os
import shutil
import threading
from datetime import date

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from data_sources.storage import locked
from forecast.errors import InputError
from reports.archive import Archive
from reports.archive.query import VIEWS, query
from reports.archive.revisions import new_revision, pack_periods
from reports.models import newest_model
from reports.web.site import refresh_pages
from tests.support.archive import folder_of, stored

ALL = "SELECT * FROM district_revisions ORDER BY issue_date, revision, disease, district"


def reissue(home, day, probability):
    """Publish a correction in which every probability is the same."""
    source = folder_of(home, day)
    with new_revision(home, date.fromisoformat(day), "issued") as draft:
        shutil.copytree(source, draft.folder, dirs_exist_ok=True)
        rows = pd.read_parquet(source / "districts.parquet").assign(probability=probability)
        draft.write({"districts": rows, "runs": pd.read_parquet(source / "runs.parquet")})


def test_district_risk_holds_the_issued_revision_and_not_the_later_hindcast(home):
    rows = query(home, "SELECT * FROM district_risk WHERE disease = 'fhb' ORDER BY ALL")
    expected = stored(home).sort_values(["issue_date", "district"])

    for column in ("issue_date", "kind", "district", "status"):
        assert list(rows[column]) == list(expected[column])
    assert list(rows["probability"]) == pytest.approx(list(expected["probability"]), nan_ok=True)
    runs = query(home, "SELECT kind, is_current FROM runs WHERE issue_date = '2024-09-20'")
    assert dict(runs.to_numpy()) == {"issued": True, "hindcast": False}


def test_packs_change_no_answer_and_are_what_is_read(copy):
    packed = query(copy, ALL)
    shutil.rmtree(copy / "archive" / "packs")
    pd.testing.assert_frame_equal(query(copy, ALL), packed)

    pack_periods(copy)
    daily = folder_of(copy, "2024-09-13") / "districts.parquet"
    was = daily.stat()
    daily.write_bytes(bytes(was.st_size))
    os.utime(daily, ns=(was.st_atime_ns, was.st_mtime_ns))
    pd.testing.assert_frame_equal(query(copy, ALL), packed)


def test_an_outdated_pack_is_never_read(copy):
    sql = "SELECT DISTINCT probability FROM district_risk WHERE issue_date = '2024-09-13'"
    reissue(copy, "2024-09-13", 0.25)
    assert list(query(copy, sql)["probability"]) == [0.25]

    pack_periods(copy)
    shutil.rmtree(copy / "archive" / "2024-09-13" / "002-issued")
    reissue(copy, "2024-09-13", 0.75)  # the same name again
    assert list(query(copy, sql)["probability"]) == [0.75]
    pack_periods(copy)
    assert len(list(copy.glob("archive/packs/districts-2024-*"))) == 1


def test_a_reader_sees_whole_revisions_while_a_run_writes(copy):
    sql = """SELECT revision, probability, count(*) AS n FROM district_risk
        WHERE issue_date = '2024-09-13' GROUP BY ALL"""
    reissue(copy, "2024-09-13", 0.02)

    def write():
        with locked(copy):
            for number in range(3, 7):
                reissue(copy, "2024-09-13", number / 100)
                pack_periods(copy)

    (writer := threading.Thread(target=write)).start()
    writing = True
    while writing:
        writing = writer.is_alive()
        ((revision, probability, count),) = query(copy, sql).to_numpy()
        assert (probability, count) == (revision / 100, 24)
    assert revision == 6


def test_an_unfinished_run_is_invisible_and_blocks_nothing(copy):
    with locked(copy), new_revision(copy, date(2025, 9, 21), "issued") as draft:
        draft.write({"districts": stored(copy, days=["2025-09-20"])})
        assert Archive(copy).district("Elm Ford")["issue_date"].max() == date(2025, 9, 20)
        assert "2025-09-21" not in (refresh_pages(copy) / "index.html").read_text()


def test_a_column_that_an_older_file_lacks_reads_as_null(copy):
    path = folder_of(copy, "2023-09-20") / "districts.parquet"
    pq.write_table(pq.ParquetFile(path).read().drop_columns("spread"), path)

    counts = query(copy, "SELECT season, count(spread) FROM district_risk GROUP BY ALL")

    assert dict(counts.to_numpy())[2023] == 0 < dict(counts.to_numpy())[2024]


def test_every_view_has_its_columns_before_the_first_run(home, tmp_path):
    for view in VIEWS:
        assert query(tmp_path, f"FROM {view}").empty
        described = f"DESCRIBE {view}"
        pd.testing.assert_frame_equal(query(tmp_path, described), query(home, described))
    assert set(query(home, "SHOW TABLES")["name"]) == set(VIEWS)


def test_the_models_views_hold_the_saved_card(home):
    card = newest_model(home, "fhb", date(2024, 9, 20))

    (model,) = query(home, "FROM models").itertuples()
    skills = query(home, "FROM model_skills")

    assert (model.model_id, model.model, model.epidemic) == (card.id, "ridge", "fhb_index ≥ 10")
    assert (model.surveys, model.first_season, model.last_season) == (3 * 24, 2021, 2023)
    assert (model.moderate_from, model.high_from) == card.model.thresholds
    for score in ("auc", "kappa"):
        found = skills[[score, f"{score}_low", f"{score}_high"]].to_numpy().tolist()
        assert found == [list(getattr(skill, score)) for skill in card.skills]


@pytest.mark.parametrize(
    "sql",
    [
        "COPY (SELECT 1) TO '{home}/archive/x.csv'",
        "SELECT 1; SELECT 2",
        "DELETE FROM district_risk",
        "FROM read_text('{home}/phytocast.toml')",
        "FROM read_text('{home}/archive/../phytocast.toml')",
        "FROM query_table('district' || '_risk')",  # would otherwise seem to be empty
        "",
    ],
)
def test_sql_cannot_write_or_read_beyond_the_archive(copy, sql):
    with pytest.raises(InputError):
        query(copy, sql.format(home=copy))
    assert not (copy / "archive" / "x.csv").exists()


def test_each_format_keeps_dates_nulls_and_names(ask, tmp_path):
    sql = """SELECT issue_date, district, probability, NULL::DATE AS never, 1.5 AS d,
            1 / 0 AS infinite
        FROM district_risk WHERE season = 2025 AND disease = 'fhb' AND district LIKE '=%'"""

    assert json.loads(ask("query", sql, "--format", "json").out) == [
        {"issue_date": "2025-09-20", "district": "=Cedar 河南", "probability": None}
        | {"never": None, "d": 1.5, "infinite": None}
    ]
    printed = ask("query", sql, "--format", "csv")
    assert printed.out.splitlines()[1] == "2025-09-20,'=Cedar 河南,,,1.5,inf"
    assert "SYNTHETIC" in printed.err
    assert ask("query", sql).out.split()[6:] == ["2025-09-20", "=Cedar", "河南", "1.5", "inf"]
    assert ask("query", sql, "--out", tmp_path / "a.PARQUET").out == ""
    saved = pq.read_table(tmp_path / "a.PARQUET")
    assert saved.schema.types[:4] == [pa.date32(), pa.string(), pa.float64(), pa.date32()]
    assert saved["district"].to_pylist() == ["=Cedar 河南"]


def test_a_failed_query_leaves_the_earlier_file(ask, tmp_path):
    (out := tmp_path / "a.csv").write_text("earlier")

    failed = ask("query", "FROM district_risks", "--out", out)

    assert (failed.status, out.read_text()) == (1, "earlier")
    assert "The views are district_risk" in failed.err


def test_output_never_overwrites_the_archive(copy, phytocast):
    target = folder_of(copy, "2024-09-13") / "districts.parquet"
    before = target.read_bytes()

    assert phytocast("--home", copy, "query", "SELECT 1", "--out", target).status == 1
    assert target.read_bytes() == before


def test_a_newer_format_is_refused(copy):
    (copy / "archive" / "format.json").write_text('{"version": 99}')

    with pytest.raises(InputError, match="Upgrade"):
        query(copy, "FROM district_risk")


def test_plain_duckdb_reads_the_models(copy):
    assert duckdb.sql(f"SELECT model FROM '{copy}/models/*/*/facts.parquet'").fetchall() == [
        ("ridge",)
    ]
