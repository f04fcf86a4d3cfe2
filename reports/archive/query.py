"""Read-only SQL over the archive."""

from pathlib import Path

import duckdb
import pandas as pd

from forecast.errors import InputError
from reports.archive.revisions import current, revisions
from reports.archive.schema import SCHEMAS

VIEWS = {
    "district_risk": ("districts", True),
    "district_cases": ("cases", True),
    "district_factors": ("factors", True),
    "dropped_values": ("dropped", True),
    "district_revisions": ("districts", False),
    "runs": ("runs", False),
}
"""Each view's table, and whether it shows only each date's current revision."""


def query(home: Path, sql: str) -> pd.DataFrame:
    """Run one SELECT. It can read the archive's files and nothing else."""
    published = revisions(home)
    settings = {"autoinstall_known_extensions": "false", "temp_directory": ""}
    with duckdb.connect(config=dict(settings)) as connection:
        try:
            statements = connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError("The archive is read-only: give one SELECT statement.")
            for view, (table, only_current) in VIEWS.items():
                chosen = current(published) if only_current else published
                files = [str(each.folder.resolve() / f"{table}.parquet") for each in chosen]
                if not files:
                    connection.from_arrow(SCHEMAS[table].empty_table()).create_view(view)
                elif view in sql.lower() or not any(name in sql.lower() for name in VIEWS):
                    connection.read_parquet(files, hive_partitioning=False).create_view(view)
            connection.execute("SET allowed_directories = ?", [[str((home / "archive").resolve())]])
            connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            return connection.execute(sql).df(date_as_object=True)
        except duckdb.Error as error:
            raise InputError(f"{error}\nThe views are {', '.join(VIEWS)}.") from None
