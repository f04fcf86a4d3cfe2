"""The views that SQL sees, and the files behind each."""

import glob
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from data_sources.storage import require_version
from reports.archive.models import MODEL_SCHEMAS
from reports.archive.past import verification_file
from reports.archive.periods import PACKED, Period, read_table
from reports.archive.schema import SCHEMAS

_SEASON = "coalesce(year(flowering), year(issue_date))::INTEGER AS season"


@dataclass(frozen=True)
class View:
    """``only_current`` keeps each date's revision in force, and ``more`` adds columns."""

    table: str
    only_current: bool = False
    more: str = ""

    @property
    def schema(self) -> pa.Schema:
        return (SCHEMAS | MODEL_SCHEMAS)[self.table]


VIEWS = {
    "district_risk": View("districts", True, _SEASON),
    "district_cases": View("cases", True),
    "district_factors": View("factors", True),
    "dropped_values": View("dropped", True),
    "district_revisions": View("districts", False, f"{_SEASON}, is_current"),
    "runs": View("runs", False, "is_current"),
    "models": View("facts"),
    "model_skills": View("skills"),
    "verification": View("verification"),
}


def create_view(
    connection: duckdb.DuckDBPyConnection, name: str, home: Path, periods: list[Period] | None
) -> None:
    """Columns that a file lacks read as NULL. Without ``periods`` nothing is opened, and the view
    can be described but not read."""
    view = VIEWS[name]
    columns = ", ".join(f'"{column}"' for column in view.schema.names)
    # Gives each column its type, even if no file has it.
    parts = [f"SELECT {_nulls(connection, view.schema)}, true AS is_current"]
    if periods is None:
        parts[0] += f" WHERE error('Write the name {name} out in full.')"
    else:
        parts[0] += " WHERE false"
        if view.table in MODEL_SCHEMAS or view.table == "verification":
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
    """Read whole and at once, since `verify` replaces its file."""
    if table in MODEL_SCHEMAS:
        files = {path: read_table(path) for path in home.glob(f"models/*/*/{table}.parquet")}
        for path, rows in files.items():
            require_version("model", int(rows.schema.metadata[b"format_version"]), path)
        tables = [files[path] for path in sorted(files)]
    else:
        tables = [read_table(path) for path in [verification_file(home)] if path.exists()]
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
            own = current if revision in in_force else replaced
            own.append(f"{revision.folder}/{view.table}.parquet")
    return [
        f"SELECT {columns} FROM read_parquet([{', '.join(map(_literal, paths))}], "
        "union_by_name = true, hive_partitioning = false)"
        for columns, paths in files.items()
        if paths
    ]


def _literal(path: str) -> str:
    """DuckDB would take a ``*`` or ``[`` in a folder's name for a pattern."""
    return "'" + glob.escape(path).replace("'", "''") + "'"
