"""An archived revision, as its readers see it."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from reports.archive.revisions import Revision
from reports.bulletin.wording import Wording


class Advice(NamedTuple):
    """What a grower acts on. ``risk`` is empty where the forecast has no class."""

    action: str
    risk: str
    fields: str = ""  # the dates on which they began to flower
    window: str = ""


@dataclass(frozen=True)
class Edition:
    """Wherever districts are asked for, none means all."""

    revision: Revision

    @cached_property
    def text(self) -> dict[str, Any]:
        return dict(json.loads(self.file("bulletin.json")))

    @cached_property
    def districts(self) -> list[str]:
        return list(dict.fromkeys(district for _, district in self._advice))

    @cached_property
    def say(self) -> Wording:
        return Wording(self.text["language"])

    def file(self, name: str) -> bytes:
        return (self.revision.folder / name).read_bytes()

    def advice(self, districts: Collection[str] = ()) -> dict[tuple[str, str], Advice]:
        """By disease and district."""
        return {
            key: own for key, own in self._advice.items() if not districts or key[1] in districts
        }

    def rows(self, disease: dict[str, Any], districts: Collection[str]) -> list[dict[str, Any]]:
        """A disease's table, most urgent first."""
        return [row for row in disease["districts"] if not districts or row["name"] in districts]

    def figures(self, districts: Collection[str]) -> dict[tuple[str, str], Any]:
        """Everything printed of these districts, in no order."""
        return {
            (disease["key"], row["name"]): row
            for disease in self.text["diseases"]
            for row in self.rows(disease, districts)
        }

    @cached_property
    def _advice(self) -> dict[tuple[str, str], Advice]:
        printed = self.figures(())
        table = self.revision.read("districts")[["disease", "district", "advice", "advice_risk"]]
        table = table.fillna({"advice": "no_crop", "advice_risk": ""})
        advice = {}
        for disease, district, action, risk in table.itertuples(index=False):
            row = printed[disease, district]
            advice[disease, district] = Advice(action, risk, row["since"], row["window"])
        return advice
