"""An adviser's table: each district's advice for every disease, and the reason for it."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from reports.languages.wording import Wording


def districts_by_disease(
    content: Mapping[str, Any], say: Wording, districts: Collection[str] = ()
) -> pd.DataFrame:
    """From a bulletin's ``content``, a row for each of some ``districts``, or for all.

    Each disease has a column of advice, one of its risk, and one that says why or by when. The
    most urgent disease comes first.
    """
    columns: dict[str, pd.Series] = {}
    for disease in sorted(content["diseases"], key=lambda disease: disease.get("order", 0)):
        rows, name = {row["name"]: row for row in disease["districts"]}, disease["name"]
        risk = disease.get("measure") or say("table.probability")
        cells = {
            name: [row["advice"]["text"] for row in rows.values()],
            say("line.labelled", label=name, text=say("table.drivers")): [
                row.get("reason") or row["window"] for row in rows.values()
            ],
            say("line.labelled", label=name, text=risk): [r["chance"] for r in rows.values()],
        }
        columns |= {head: pd.Series(values, list(rows)) for head, values in cells.items()}
    table = pd.DataFrame(columns).sort_index().rename_axis(say("table.district"))
    return (table[table.index.isin(districts)] if districts else table).reset_index()
