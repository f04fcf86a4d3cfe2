"""How a table was understood, in words that let its owner see a misread."""

from collections.abc import Mapping

import pandas as pd

from data_sources.tables.table import Table

_SHOWN = 3


def column_lines(table: Table, read: pd.DataFrame, units: Mapping[str, str | None]) -> list[str]:
    """For each column, our name, the file's, its unit, and a few cells with what they became.

    ``read`` is indexed by line, and has our names.
    """
    lines = []
    for name in table.names:
        line = f"{name} from {table.heading(name)[0]!r}"
        if name in units:
            line += f", in {units[name]}"
        if name in read and len(values := read[name].dropna()):
            first = values.head(1000).drop_duplicates().head(_SHOWN)
            cells = table.text(name)[first.index].dropna()
            examples = [f"{cell} → {shown(first[row])}" for row, cell in cells.items()]
            line += f": {'; '.join(examples)}" if examples else ""
        lines.append(line)
    return lines


def shown(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%d %b %Y %H:%M %Z}" if value.tzinfo else f"{value:%d %b %Y}"
    return f"{round(value, 4):g}" if isinstance(value, float) else str(value)
