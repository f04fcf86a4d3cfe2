"""A region's forecast for one morning, as the archive and the bulletin receive it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from forecast.advice.decisions import ADVICE, Adviser, Policy
from forecast.arrays import Floats, day_numbers
from forecast.diseases.disease import Disease
from forecast.diseases.factors import SPAN
from forecast.errors import one_of
from forecast.fields import Fields
from forecast.grid import Region
from forecast.knowledge import Kind
from forecast.learning.scores import Skill, Source, skill_at
from forecast.region.conditions import CanopyCondition, SourceNote, WeatherSummary
from forecast.region.district_advice import IN_WINDOW
from forecast.region.tiles import GridForecast
from forecast.risk.forecaster import Forecaster, Status
from forecast.risk.index import DETAIL
from forecast.risk.nearby import NEARBY, NEARBY_LABEL
from forecast.risk.trained import ModelCard
from forecast.tables import ADVICE_COLUMNS, FORECAST_TABLES, typed

if TYPE_CHECKING:
    import xarray as xr


RECENT_DAYS = 35
"""How many days of the stations' weather a forecast keeps with it."""

_BY_URGENCY = [*ADVICE, "no_crop"]


@dataclass(frozen=True)
class DiseaseForecast:
    """One disease's forecast.

    Attributes
    ----------
    adviser
        Its forecaster, the rules of its advice, and what is known of its model.
    cells
        The grid, for the usual variety and sowing.
    sample
        The cells that stand for each district.
    districts, advice
        By district number: the usual field, and the fields that matter today.
    cases
        Other sowings, flowering dates and varieties.
    fields
        The registered fields, most urgent first, if there are any.
    today, past
        The region's chance for a field that flowers today, and on this date of past seasons.
    model_is_outdated
        Whether the settings that shaped the model have changed since it was trained.
    """

    adviser: Adviser
    cells: GridForecast
    sample: Fields
    districts: pd.DataFrame
    advice: pd.DataFrame
    cases: pd.DataFrame
    fields: pd.DataFrame | None
    canopy: CanopyCondition | None
    today: float = np.nan
    past: Floats = field(default_factory=lambda: np.empty(0))
    model_is_outdated: bool = False

    @property
    def forecaster(self) -> Forecaster:
        return self.adviser.forecaster

    @property
    def policy(self) -> Policy | None:
        """How its chances become decisions; None for a disease that is followed by an index."""
        return self.adviser.policy

    @property
    def card(self) -> ModelCard | None:
        """What is known of the model, if it was trained here."""
        return self.adviser.card

    @property
    def disease(self) -> Disease:
        return self.forecaster.disease

    @cached_property
    def ranked_advice(self) -> pd.DataFrame:
        """Every district's advice: the most urgent first, then by the crop likely to suffer."""
        table = self.advice.reindex(self.districts.index)
        table["district"] = self.districts["district"]
        table["advice"] = table["advice"].astype("str").fillna("no_crop")
        table["urgency"] = table["advice"].map(_BY_URGENCY.index)
        table["stake"] = table[self.disease.output].fillna(1) * self._crop_ha
        return table.sort_values(["urgency", "stake", "district"], ascending=[True, False, True])

    @cached_property
    def most_urgent(self) -> pd.DataFrame:
        """The districts with the most urgent advice, and of those any with fields in flower."""
        table = self.ranked_advice
        table = table[table["advice"] == table["advice"].iloc[0]]
        in_flower = table[table["fields"] == IN_WINDOW]
        return in_flower if len(in_flower) else table

    @property
    def mostly_past_window(self) -> bool:
        """Whether only stragglers can still be sprayed, in every district."""
        if self.disease.index:
            return False
        closes = day_numbers(self.advice["last_flowering"]) + self.disease.spray_days
        return bool((closes < self.forecaster.issue).all())

    @cached_property
    def in_season(self) -> bool:
        """Whether any district has anything to decide, or soon will."""
        resting = self.advice["advice"].isin(["wait", "window_closed"]).all()
        return not resting or bool((self.cases["fields"] == IN_WINDOW).any())

    @cached_property
    def unsupported(self) -> bool:
        """Whether an index is in season, but the weather on record gives it no class anywhere."""
        advice = self.advice[~self.advice["advice"].isin(["wait", "window_closed"])]
        silent = (advice["advice"] == "no_advice") & (advice["doubt"] != "outlook")
        return self.disease.index is not None and len(advice) > 0 and bool(silent.all())

    @property
    def urgency(self) -> tuple[int, int]:
        """Sorts a region's diseases, with what needs action first: by advice, then by risk.

        A spray that only stragglers can still take comes after a call to scout.
        """
        advice = self.ranked_advice["advice"].iloc[0]
        if self.in_season and self.mostly_past_window:
            advice = max(advice, "no_advice", key=ADVICE.index)
        high = (self.most_urgent["risk"] == "high").any()
        place = _BY_URGENCY.index(advice)
        return place + len(ADVICE) * (self.unsupported or not self.in_season), -int(high)

    @cached_property
    def risk_varies(self) -> bool:
        """Whether a map of the cells' risk would show more than one fill."""
        if self.districts["risk"][self.districts["status"] != "no_crop"].nunique(dropna=False) > 1:
            return True
        status, level = self.cells.thinned(["status", "risk"], 200).reshape(2, -1)
        grown = np.isfinite(status) & (status != Status.NO_CROP)
        return len(pd.DataFrame({"status": status, "risk": level})[grown].drop_duplicates()) > 1

    @property
    def days_early(self) -> float:
        """How long before its usual date the usual sowing flowers; NaN if that cannot be told."""
        days = day_numbers(self.districts["flowering"])
        usual = self.forecaster.season.usual_flowering
        weight = np.isfinite(days) * self._crop_ha.to_numpy()
        if usual is None or weight.sum() == 0:
            return np.nan
        return usual - float(np.average(np.nan_to_num(days), weights=weight))

    def skill_today(self) -> tuple[Source, Skill | None] | None:
        """Where the most urgent advice takes its days ahead from, and the model's score with that
        weather at that lead, if it was tested. None if the advice needs no days ahead."""
        cases = self.most_urgent.dropna(subset="probability")
        if self.card is None or cases.empty or not cases["unobserved_share"].median() > 0:
            return None
        source: Source = "forecast"
        mostly_outlook = (cases["status"] == "outlook").mean() >= 0.5
        if mostly_outlook or not self.adviser.has_forecast:
            source = "past_seasons"
        lead = float(np.median(day_numbers(cases["spray_from"]))) - self.forecaster.issue
        return source, skill_at(self.card.skills, source, min(lead, -int(SPAN[0])))

    def tables(self) -> dict[str, pd.DataFrame]:
        """This disease's rows of ``districts``, ``cases``, ``factors`` and ``fields``."""
        forecaster, key = self.forecaster, self.disease.key
        labelled_by = {
            "disease": key,
            "model": forecaster.model.name,
            "variety": forecaster.variety,
        }
        about = {
            "crop": self.disease.crop,
            "measure": self.disease.measure,
            "season": forecaster.season.flowering_year,
        }
        renamed = {name: f"advice_{name}" for name in ("status", "probability", "risk")}
        advice = self.advice.rename(columns=renamed).reindex(columns=[*ADVICE_COLUMNS, "reason"])
        labels = {
            name: name.replace("_", " ") for name in self.advice if name.startswith("effect_")
        }
        labels |= {
            name: name.removeprefix(DETAIL).replace("_", " ")
            for name in self.advice
            if name.startswith(DETAIL)
        }
        labels |= {NEARBY: NEARBY_LABEL} if NEARBY in self.advice else {}
        break_even = np.nan
        if policy := self.policy:
            break_even = policy.threshold if policy.spray else np.nan
            labels |= {factor.name: factor.label for factor in policy.model.key_factors}
            labels |= {factor.name: factor.label for factor in policy.model.canopy}
        factors = self.advice.reindex(columns=["district", *labels])
        factors = factors.melt("district", var_name="factor")
        factors["label"] = factors["factor"].map(labels)
        factors["factor"] = factors["factor"].astype("str").str.removeprefix(DETAIL)
        return {
            "districts": self.districts.join(advice).assign(
                **labelled_by, **about, break_even=break_even
            ),
            "fields": pd.DataFrame() if self.fields is None else self.fields,
            "cases": self.cases.assign(disease=key),
            "factors": factors.assign(**labelled_by),
        }

    @property
    def _crop_ha(self) -> pd.Series:
        """For weighing districts: one of unknown area counts as the median."""
        area = self.districts["crop_ha"]
        return area.fillna(area.median()).fillna(1)


@dataclass(frozen=True)
class Provenance:
    """What a forecast was made from.

    ``settings`` is JSON, ``inputs`` gives each input's SHA-256, and ``sources`` says how each
    source stood that morning. ``credits`` are the sentences owed to those that gave anything.
    """

    created: datetime  # in UTC
    settings: str
    inputs: Mapping[str, str]
    sources: tuple[SourceNote, ...]
    credits: tuple[str, ...]
    crop_is_a_guess: bool
    synthetic: bool


@dataclass(frozen=True, repr=False)
class Forecast:
    """One morning's forecast of every disease, in memory: nothing is archived or drawn yet.

    ``districts``, ``fields``, ``cases``, ``factors`` and ``dropped`` have the columns of the
    archive's views ``district_risk``, ``field_risk``, ``district_cases``, ``district_factors`` and
    ``dropped_values``, less those that number and date a revision. ``grid`` gives the cells.
    """

    name: str
    issue_date: date
    kind: Kind
    region: Region
    station_days: pd.DataFrame  # the last ``RECENT_DAYS``, as checked
    dropped_log: pd.DataFrame
    weather: WeatherSummary
    diseases: Mapping[str, DiseaseForecast]
    provenance: Provenance
    canopy: pd.DataFrame | None = None  # the outlined fields' rows of ``field_canopy``

    def __repr__(self) -> str:
        return f"<Forecast of {', '.join(self.diseases)} for {self.name}, {self.issue_date}>"

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The five tables by name."""
        by_disease = [forecast.tables() for forecast in self.diseases.values()]
        joined = {
            name: pd.concat([tables[name] for tables in by_disease]) for name in by_disease[0]
        }
        return {
            name: typed(table, pa.schema(FORECAST_TABLES[name])).to_pandas()
            for name, table in (joined | {"dropped": self.dropped_log}).items()
        }

    def district_weather(self) -> pd.DataFrame:
        """A row per district and day: the mean weather over its crops, observed or forecast."""
        assert self.weather.kriged is not None
        by_crop = {forecast.disease.crop: forecast.sample for forecast in self.diseases.values()}
        sample = Fields.joined(list(by_crop.values()))
        return self.weather.kriged.by_district(sample, self.region.districts["name"])

    @property
    def districts(self) -> pd.DataFrame:
        """A row per disease and district: the usual field's forecast, and today's advice."""
        return self.tables["districts"]

    @property
    def fields(self) -> pd.DataFrame:
        """A row per disease and registered field, most urgent first, with its decision."""
        return self.tables["fields"]

    @property
    def cases(self) -> pd.DataFrame:
        """A row per disease, district, variety and sowing or flowering date."""
        return self.tables["cases"]

    @property
    def factors(self) -> pd.DataFrame:
        """A row per disease, district and factor, in the fields that the advice speaks to."""
        return self.tables["factors"]

    @property
    def dropped(self) -> pd.DataFrame:
        """A row per reading that quality control dropped."""
        return self.tables["dropped"]

    def grid(self, disease: str | None = None) -> "xr.Dataset":
        """A disease's forecast for every cell, for the usual variety and sowing.

        Parameters
        ----------
        disease
            Its key, such as "fhb". By default the first.

        Returns
        -------
        A lazy dataset over ``y`` and ``x`` [m], with the projection in ``crs``. It holds
        ``probability`` (0 to 1) or ``index``, ``status``, ``risk``, ``heading`` and ``flowering``
        [days after the issue date], ``unfamiliar`` and ``weather_only``. NaN is never low risk.
        """
        from forecast.region.datasets import forecast_grid

        key = one_of(disease or next(iter(self.diseases)), self.diseases, "a disease here")
        forecast, synthetic = self.diseases[key], str(self.provenance.synthetic).lower()
        about = {"disease": key, "issue_date": str(self.issue_date), "synthetic": synthetic}
        grid = forecast_grid(forecast.cells, forecast.disease.output).assign_attrs(about)
        if forecast.disease.index:
            grid[forecast.disease.output].attrs["long_name"] = forecast.disease.measure
        return grid
