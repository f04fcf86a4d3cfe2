"""Read-only SQL over the archive."""

import glob
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import duckdb
import pandas as pd
import pyarrow as pa

from forecast.errors import InputError
from reports.archive.periods import periods
from reports.archive.views import VIEWS, create_view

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
