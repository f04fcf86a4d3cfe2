"""Tables for other programs."""

import pandas as pd

_FORMULA = r"^(?![-+]?[\d.,]+([eE][-+]?\d+)?\Z)(?=\s*[=+\-@]|[\t\r])"  # but not a number


def as_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def inert(cells: pd.Series) -> pd.Series:
        return cells.astype(object).replace(_FORMULA, "'", regex=True)

    columns = [
        cells if cells.dtype.kind in "biufMm" else inert(cells) for _, cells in table.items()
    ]
    safe = pd.concat(columns, axis=1).set_axis(inert(pd.Series(table.columns)), axis=1)
    return str(safe.to_csv(index=False, lineterminator="\n"))
