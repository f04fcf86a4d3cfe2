"""Growers' own fields: each one's dates, forecast and decision, by the same path as the grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from forecast.advice import ADVICE
from forecast.arrays import Floats, Ints, as_date, day_numbers
from forecast.crops.crop import Season
from forecast.crops.stages import EARLIEST_SOWING_DAYS, Morning
from forecast.decisions import harvest_ranks
from forecast.districts import district_means, district_sums
from forecast.fields import PREVIOUS_CROP, RESISTANCE, Fields
from forecast.forecaster import Forecaster
from forecast.grid import Locations, Region
from forecast.tables import FORECAST_TABLES

_SAME_FIELD_M = 50  # between a scout's position and a field's
_FIELDS_AT_ONCE = 5000
_AS_GIVEN = ["field", "lat", "lon", "previous_crop", "sowing"]


@dataclass(frozen=True)
class Register:
    """A list of fields, placed in a region.

    Attributes
    ----------
    table
        A row per field, from ``read_register``. ``note`` says what is wrong with any row.
    places
        Each row's position and elevation.
    """

    table: pd.DataFrame
    places: Locations
    region: Region

    def forecast(self, forecaster: Forecaster, morning: Morning) -> pd.DataFrame:
        """Every row's forecast and decision, most urgent first. A faulty row gets no advice."""
        table, district = self.table, self.region.district_of(self.places.xy)
        note = self.notes().fillna(self._of_another_season(forecaster.season))
        sound, parts = np.flatnonzero(note.isna()), []
        fields = Fields.at(
            self.places,
            district=district,
            sowing=day_numbers(table["sowing"]),
            stages=self._seen_stages(morning, forecaster.season),
            traits={RESISTANCE: table[RESISTANCE], PREVIOUS_CROP: table[PREVIOUS_CROP]},
        )
        for start in range(0, len(sound), _FIELDS_AT_ONCE):
            rows = sound[start : start + _FIELDS_AT_ONCE]
            own = morning.with_canopy(fields[rows].in_single_precision(), forecaster.season)
            parts.append(_forecast_each(forecaster, own).set_axis(table.index[rows]))
        found = table[_AS_GIVEN].join(pd.concat(parts) if parts else pd.DataFrame())
        found = found.reindex(columns=list(FORECAST_TABLES["fields"]))
        found = found.assign(
            disease=forecaster.disease.key,
            model=forecaster.model_name,
            district=self.region.districts["name"].reindex(district).to_numpy(),
            variety=table["variety"].fillna(forecaster.variety),
            status=found["status"].astype("str").fillna("no_data"),
            advice=found["advice"].astype("str").fillna("no_advice"),
            harvest_rank=harvest_ranks(found),
            note=note,
        )
        return most_urgent_first(found, forecaster.disease.output)

    def notes(self) -> pd.Series:
        """Why a row cannot be forecast in any season; missing where it can."""
        swapped = Locations.from_degrees(self.region.crs, self.table["lon"], self.table["lat"])
        hint = ", but inside it if latitude and longitude are swapped"
        hints = np.where(self.region.district_of(swapped.xy) >= 0, hint, "")
        notes = pd.Series(hints, self.table.index).radd("It lies outside the region") + "."
        return self.table["note"].fillna(notes.where(self.region.district_of(self.places.xy) < 0))

    def _of_another_season(self, season: Season) -> pd.Series:
        """Last year's dates, left in the register, must not close this year's window."""
        first, notes = season.first - EARLIEST_SOWING_DAYS, pd.Series(None, self.table.index, "str")
        limits = {"sowing": season.expected_flowering, "flowering": season.last}
        for name, last in limits.items():
            days = day_numbers(self.table[name])
            notes[(days < first) | (days > last)] = (
                f"Its {name} date is not in this season, from {as_date(first)} to {as_date(last)}."
            )
        return notes

    def _seen_stages(self, morning: Morning, season: Season) -> dict[str, Floats]:
        """The register's flowering dates or, without one, a scout's report of that very field."""
        seen = pd.DataFrame({"heading": np.nan, "flowering": day_numbers(self.table["flowering"])})
        if (reports := morning.reports_of(season)) is not None and len(reports):
            row = pd.Index(self.table["field"].str.casefold()).get_indexer(
                reports["field"].fillna("").str.casefold()
            )
            there = Locations.from_degrees(self.region.crs, reports["lat"], reports["lon"]).xy
            row = np.where(row >= 0, row, self._row_at(there))
            reported = reports[["heading", "flowering"]].apply(day_numbers)
            reported = reported[row >= 0].groupby(row[row >= 0]).last()
            seen = seen.mask(seen["flowering"].isna(), reported.reindex(seen.index), axis=0)
        return {name: days.to_numpy() for name, days in seen.items()}

    def _row_at(self, xy: Floats) -> Ints:
        """The field at each position, or −1."""
        far = 1e12  # stands for a missing position
        tree = KDTree(np.nan_to_num(self.places.xy, nan=far, posinf=far, neginf=far))
        distance, row = tree.query(np.nan_to_num(xy, nan=-far, posinf=-far, neginf=-far))
        return np.where(distance <= _SAME_FIELD_M, row, -1)


def _forecast_each(forecaster: Forecaster, fields: Fields) -> pd.DataFrame:
    """Each field is summed up as a district of its own, so both are judged alike."""
    dated = forecaster.calendar.dated(fields)
    apart = replace(dated, district=np.arange(len(dated)))
    sums = district_sums(forecaster, apart, forecaster.assess(dated))
    forecasts = district_means(forecaster, sums, len(dated))
    return forecasts.join(forecaster.decide(forecasts))


def most_urgent_first(fields: pd.DataFrame, output: str = "probability") -> pd.DataFrame:
    """By advice; then the window that closes first or, once it has, the greatest risk."""
    keys = pd.DataFrame(
        {
            "faulty": fields["note"].notna(),
            "urgency": fields["advice"].map(ADVICE.index),
            "closes": fields["spray_until"].where(fields["advice"] != "window_closed"),
            "safety": -fields[output].astype(float),
        }
    )
    return fields.loc[keys.sort_values(list(keys), kind="stable").index].reset_index(drop=True)
