"""Read-only SQL over the archive: its views, and the files behind each."""

import glob
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import duckdb
import pandas as pd
import pyarrow as pa

from data_sources.storage import require_version
from forecast.errors import InputError
from reports.archive.field_records import diary_tables, whole_table_file
from reports.archive.revisions import PACKED, Period, periods, read_table
from reports.archive.schema import MODEL_SCHEMAS, SCHEMAS

Result = TypeVar("Result")

_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "temp_directory": "",
    "python_enable_replacements": "false",
}


def query(home: Path, sql: str, parameters: Sequence[object] = ()) -> pd.DataFrame:
    """Run one SELECT, with a parameter for each ``?``. It can read the archive and nothing else."""
    return _run(home, sql, parameters, lambda result: result.df(date_as_object=True))


def query_arrow(home: Path, sql: str, parameters: Sequence[object] = ()) -> pa.Table:
    """As ``query``, keeping every column's type even when it is empty."""
    return _run(home, sql, parameters, lambda result: result.to_arrow_table())


def _run(
    home: Path,
    sql: str,
    parameters: Sequence[object],
    fetch: Callable[[duckdb.DuckDBPyRelation], Result],
) -> Result:
    def attempt() -> Result:
        with duckdb.connect(config=dict(_SETTINGS)) as connection:
            _prepare(connection, home.resolve(), sql)
            return fetch(connection.sql(sql, params=list(parameters) or None))

    try:
        try:
            return attempt()
        except duckdb.IOException:  # a run may have replaced a pack meanwhile
            return attempt()
    except duckdb.CatalogException as error:
        raise InputError(f"{error}\nThe views are {', '.join(VIEWS)}.") from None
    except (duckdb.Error, pa.ArrowInvalid) as error:
        raise InputError(str(error)) from None


def _prepare(connection: duckdb.DuckDBPyConnection, home: Path, sql: str) -> None:
    statements = connection.extract_statements(sql)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        hint = " PIVOT needs its values listed, as ON risk IN ('low', 'high')."
        raise InputError(
            f"The archive is read-only: give one SELECT statement.{hint * ('pivot' in sql.lower())}"
        )
    connection.execute("SET parquet_metadata_cache = true")
    published, words = periods(home), re.findall(r"\w+", sql.lower())
    named = [name for name in VIEWS if name in words]
    for name in named or VIEWS:  # if none is named, as in SHOW TABLES, no file is opened
        create_view(connection, name, home, published if named else None)
    connection.execute("SET enable_progress_bar = false")  # it would be drawn among the results
    archive = str(home / "archive")
    connection.execute("SET allowed_directories = ?", [[archive, glob.escape(archive)]])
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")


_WHERE_NOT_STORED = {"season": "coalesce(year(flowering), year(issue_date))::INTEGER"}
"""What stands in for a column of ``districts`` in the files of earlier releases."""


@dataclass(frozen=True)
class View:
    """``only_current`` keeps each date's revision in force, and ``more`` adds columns."""

    table: str
    only_current: bool = False
    more: str = ""

    @property
    def schema(self) -> pa.Schema:
        return (SCHEMAS | MODEL_SCHEMAS)[self.table]


_OPTIONAL = ("fields", "district_weather")
"""Only runs with a register have the first, and those of earlier releases lack the second."""

_WHOLE_TABLES = ("verification", "diary", "advice_record", "field_canopy")

VIEWS = {
    "district_risk": View("districts", True),
    "field_risk": View("fields", True),
    "district_cases": View("cases", True),
    "district_factors": View("factors", True),
    "district_weather": View("district_weather", True),
    "dropped_values": View("dropped", True),
    "district_revisions": View("districts", False, "is_current"),
    "runs": View("runs", False, "is_current"),
    "models": View("facts"),
    "model_skills": View("skills"),
    **{name: View(name) for name in _WHOLE_TABLES},
}


def create_view(
    connection: duckdb.DuckDBPyConnection, name: str, home: Path, periods: list[Period] | None
) -> None:
    """Columns that a file lacks read as NULL. Without ``periods`` nothing is opened, and the view
    can be described but not read."""
    view = VIEWS[name]
    derived = _WHERE_NOT_STORED if view.table == "districts" else {}
    columns = ", ".join(
        f'coalesce("{column}", {derived[column]}) AS "{column}"'
        if column in derived
        else f'"{column}"'
        for column in view.schema.names
    )
    # Gives each column its type, even if no file has it.
    parts = [f"SELECT {_nulls(connection, view.schema)}, true AS is_current"]
    if periods is None:
        parts[0] += f" WHERE error('Write the name {name} out in full.')"
    else:
        parts[0] += " WHERE false"
        if view.table in MODEL_SCHEMAS or view.table in _WHOLE_TABLES:
            parts += _small_tables(connection, view.table, home)
        else:
            parts += _revision_files(view, periods)
    connection.execute(
        f"CREATE VIEW {name} AS SELECT {columns}, {view.more} "
        f"FROM ({' UNION ALL BY NAME '.join(parts)}) "
        f"WHERE {'is_current' if view.only_current else 'true'}"
    )


def _nulls(connection: duckdb.DuckDBPyConnection, schema: pa.Schema) -> str:
    types = connection.from_arrow(schema.empty_table()).types
    return ", ".join(f'NULL::{kind} AS "{n}"' for n, kind in zip(schema.names, types, strict=True))


def _small_tables(connection: duckdb.DuckDBPyConnection, table: str, home: Path) -> list[str]:
    """Read whole and at once, since `verify` replaces its files."""
    if table in MODEL_SCHEMAS:
        files = {path: read_table(path) for path in home.glob(f"models/*/*/{table}.parquet")}
        for path, rows in files.items():
            require_version("model tables", int(rows.schema.metadata[b"format_version"]), path)
        tables = [files[path] for path in sorted(files)]
    elif table == "diary":
        tables = diary_tables(home)
    else:
        tables = [read_table(path) for path in [whole_table_file(home, table)] if path.exists()]
    if not tables:
        return []
    connection.register(f"_{table}", pa.concat_tables(tables, promote_options="default"))
    return [f"FROM _{table}"]


def _revision_files(view: View, periods: list[Period]) -> list[str]:
    files: dict[str, list[str]] = {
        "*": [],
        "*, true AS is_current": [],
        "*, false AS is_current": [],
    }
    packs, current, replaced = files.values()
    for period in periods:
        if view.table in PACKED and (pack := period.pack(view.table)).exists():
            packs.append(str(pack))
            continue
        in_force = set(period.current)
        for revision in period.current if view.only_current else period.revisions:
            destination = current if revision in in_force else replaced
            file = f"{revision.folder}/{view.table}.parquet"
            if view.table not in _OPTIONAL or Path(file).exists():
                destination.append(file)
    return [
        f"SELECT {columns} FROM read_parquet([{', '.join(map(_literal, paths))}], "
        "union_by_name = true, hive_partitioning = false)"
        for columns, paths in files.items()
        if paths
    ]


def _literal(path: str) -> str:
    """DuckDB would take a ``*`` or ``[`` in a folder's name for a pattern."""
    return "'" + glob.escape(path).replace("'", "''") + "'"
