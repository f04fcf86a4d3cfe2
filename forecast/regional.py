"""A region's forecast for one morning: every cell, then each district, then its advice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from forecast.advice import ADVICE, DATED, IN_WINDOW, advise
from forecast.arrays import Bools, Floats, day_numbers, group_numbers
from forecast.assess import Status
from forecast.cases import district_cases, usual_case
from forecast.conditions import CanopyCondition, SourceNote, WeatherSummary
from forecast.crops.stages import Calendar, Morning
from forecast.decisions import harvest_ranks
from forecast.diseases.disease import Disease, Published
from forecast.districts import DETAIL, district_means, index_outlook, random_cells, sample_cells
from forecast.errors import one_of
from forecast.factors import SPAN
from forecast.fields import MOST_UNKNOWN_SHARE, Cropland, Fields
from forecast.forecaster import Forecaster, IndexForecaster, ProbabilityForecaster, fit_forecaster
from forecast.grid import Grid, Region
from forecast.knowledge import Kind
from forecast.learning.scores import Skill, Source, skill_at
from forecast.learning.trained import ModelCard
from forecast.nearby import NEARBY, NEARBY_LABEL, NEWS, Reports
from forecast.progress import Progress, silently
from forecast.register import Register
from forecast.tables import ADVICE_COLUMNS, FORECAST_TABLES, typed
from forecast.tiles import GridForecast, MapTiles, TileForecast, forecast_together

if TYPE_CHECKING:
    import xarray as xr


RECENT_DAYS = 35
"""How many days of the stations' weather a forecast keeps with it."""

_SAMPLES_HELD = 50  # of tiles, before they are drawn from again
_BY_URGENCY = [*ADVICE, "no_crop"]
_OF_THE_DISTRICT = ["district", "crop_ha", "hectares_at_risk", "hectares_high", *NEWS]


@dataclass(frozen=True)
class RegionalCrop:
    """A crop's state on one morning, which all its diseases share."""

    land: Cropland
    morning: Morning
    calendar: Calendar
    canopy: CanopyCondition | None

    @classmethod
    def of(cls, land: Cropland, morning: Morning) -> "RegionalCrop":
        """Fit the crop's calendar and, if there are images, measure its canopy."""
        canopy = None
        if morning.imagery:
            canopy = CanopyCondition.of(morning.imagery, morning.overview, morning.issue)
        return cls(land, morning, Calendar.fit(morning), canopy)

    def with_canopy(self, fields: Fields) -> Fields:
        """The fields, with what satellites have seen of them this season."""
        return self.morning.with_canopy(fields, self.calendar.season)


@dataclass(frozen=True)
class DiseaseForecast:
    """One disease's forecast.

    Attributes
    ----------
    card
        What is known of the model, if it was trained here.
    cells
        The grid, for the usual variety and sowing.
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

    forecaster: Forecaster
    card: ModelCard | None
    cells: GridForecast
    districts: pd.DataFrame
    advice: pd.DataFrame
    cases: pd.DataFrame
    fields: pd.DataFrame | None
    canopy: CanopyCondition | None
    today: float = np.nan
    past: Floats = field(default_factory=lambda: np.empty(0))
    model_is_outdated: bool = False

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

    def by_variety(self) -> pd.DataFrame:
        """The decision for each ``variety`` and ``flowering`` date, over the whole region.

        The dates are those of the fields that can still be sprayed, and some before and after.
        ``advice`` counts the districts that have each, the most urgent first. Their chances lie
        between ``low`` and ``high``.
        """
        columns = ["variety", "flowering", "status", "advice", "decide_on", "probability"]
        cases = self.cases.loc[self.cases["fields"].isin([DATED, IN_WINDOW]), columns]
        cases = cases[(cases["status"] != "no_crop") & cases["flowering"].notna()]
        alike, advice = cases.groupby(["variety", "flowering"]), cases["advice"].to_numpy()
        table = pd.DataFrame(
            {
                "decide_on": alike["decide_on"].max(),
                "low": alike["probability"].min(),
                "high": alike["probability"].max(),
            }
        )
        counts = [
            Counter(sorted(advice[alike.indices[key]], key=ADVICE.index)) for key in table.index
        ]
        return table.assign(advice=counts).reset_index()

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
        return place if self.in_season else place + len(ADVICE), -int(high)

    @cached_property
    def risk_varies(self) -> bool:
        """Whether a map of the cells' risk would show more than one fill."""
        if self.districts["risk"][self.districts["status"] != "no_crop"].nunique(dropna=False) > 1:
            return True
        status, level = self.cells.thinned(["status", "risk"], 200).reshape(2, -1)
        grown = np.isfinite(status) & (status != Status.NO_CROP)
        return bool(group_numbers(status[grown], level[grown]).any())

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
        assert isinstance(self.forecaster, ProbabilityForecaster)
        source: Source = "forecast"
        mostly_outlook = (cases["status"] == "outlook").mean() >= 0.5
        if mostly_outlook or not self.forecaster.has_forecast:
            source = "past_seasons"
        lead = float(np.median(day_numbers(cases["spray_from"]))) - self.forecaster.issue
        return source, skill_at(self.card.skills, source, min(lead, -int(SPAN[0])))

    def tables(self) -> dict[str, pd.DataFrame]:
        """This disease's rows of ``districts``, ``cases``, ``factors`` and ``fields``."""
        forecaster, key = self.forecaster, self.disease.key
        own = {"disease": key, "model": forecaster.model_name, "variety": forecaster.variety}
        about = {"crop": self.disease.crop, "measure": self.disease.measure}
        renamed = {name: f"advice_{name}" for name in ("status", "probability", "risk")}
        advice = self.advice.rename(columns=renamed).reindex(columns=list(ADVICE_COLUMNS))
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
        if isinstance(forecaster, ProbabilityForecaster):
            break_even = forecaster.policy.threshold if forecaster.policy.spray else np.nan
            labels |= {factor.name: factor.label for factor in forecaster.model.key_factors}
            labels |= {factor.name: factor.label for factor in forecaster.model.canopy}
        factors = self.advice.reindex(columns=["district", *labels])
        factors = factors.melt("district", var_name="factor")
        factors["label"] = factors["factor"].map(labels)
        factors["factor"] = factors["factor"].astype("str").str.removeprefix(DETAIL)
        return {
            "districts": self.districts.join(advice).assign(**own, **about, break_even=break_even),
            "fields": pd.DataFrame() if self.fields is None else self.fields,
            "cases": self.cases.assign(disease=key),
            "factors": factors.assign(**own),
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

    def __repr__(self) -> str:
        return f"<Forecast of {', '.join(self.diseases)} for {self.name}, {self.issue_date}>"

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The five tables by name."""
        each = [forecast.tables() for forecast in self.diseases.values()]
        joined = {name: pd.concat([own[name] for own in each]) for name in each[0]}
        return {
            name: typed(table, pa.schema(FORECAST_TABLES[name])).to_pandas()
            for name, table in (joined | {"dropped": self.dropped_log}).items()
        }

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
        from forecast.datasets import forecast_grid

        key = one_of(disease or next(iter(self.diseases)), self.diseases, "a disease here")
        own, synthetic = self.diseases[key], str(self.provenance.synthetic).lower()
        about = {"disease": key, "issue_date": str(self.issue_date), "synthetic": synthetic}
        grid = forecast_grid(own.cells, own.disease.output).assign_attrs(about)
        if own.disease.index:
            grid[own.disease.output].attrs["long_name"] = own.disease.measure
        return grid


class Wanted(NamedTuple):
    """A disease to forecast.

    ``model`` was trained here, or published; without one, the disease's own serves. ``reports``
    are its surveys that were known that morning.
    """

    disease: Disease
    model: ModelCard | Published | None = None
    reports: Reports | None = None


def forecast_crop(
    crop: RegionalCrop,
    wanted: Sequence[Wanted],
    map_tiles: MapTiles,
    register: Register | None = None,
    progress: Progress = silently,
) -> list[DiseaseForecast]:
    """Forecast a crop's diseases at every cell, in one pass, and advise each district.

    Parameters
    ----------
    crop
        Its state on the morning of the forecast.
    map_tiles
        Runs the work on each tile: here, in other processes, or on a cluster.
    register
        Growers' fields, of any crops.
    """
    forecasters = [
        fit_forecaster(each.disease, each.model, crop.calendar, crop.morning, each.reports)
        for each in wanted
    ]
    crop.morning.history.network.finish_fitting()
    grids, tables, sample = _over_the_grid(forecasters, crop, map_tiles, progress)
    sample, forecasts = sample.in_single_precision(), []
    for forecaster, cells, table in zip(forecasters, grids, tables, strict=True):
        districts = table
        if forecaster.reports:
            districts = table.join(forecaster.reports.news(forecaster.issue, len(table)))
        fields = register.forecast(forecaster, crop.morning) if register else None
        if isinstance(forecaster, ProbabilityForecaster):
            forecasts.append(
                _by_chance(forecaster, crop, cells, districts, sample, fields, map_tiles)
            )
        else:
            assert isinstance(forecaster, IndexForecaster)
            forecasts.append(_by_index(forecaster, crop, cells, districts, sample, fields))
    return forecasts


def _by_index(
    forecaster: IndexForecaster,
    crop: RegionalCrop,
    cells: GridForecast,
    districts: pd.DataFrame,
    sample: Fields,
    fields: pd.DataFrame | None,
) -> DiseaseForecast:
    dated = crop.calendar.dated(sample) if len(sample) else sample
    districts = districts.join(index_outlook(forecaster, dated, len(districts)))
    grown = districts[districts["status"] != "no_crop"].assign(fields="usual")
    advice = grown.join(forecaster.decide(grown))
    own = {"fields": "usual", "variety": forecaster.variety, "model": forecaster.model_name}
    cases = districts.assign(**own, advice=advice["advice"], doubt=advice["doubt"])
    return DiseaseForecast(forecaster, None, cells, districts, advice, cases, fields, crop.canopy)


def _by_chance(
    forecaster: ProbabilityForecaster,
    crop: RegionalCrop,
    cells: GridForecast,
    districts: pd.DataFrame,
    sample: Fields,
    fields: pd.DataFrame | None,
    map_tiles: MapTiles,
) -> DiseaseForecast:
    calendar, morning, disease = crop.calendar, crop.morning, forecaster.disease
    sample, card, names = crop.with_canopy(sample), forecaster.card, districts["district"]
    usual = districts.drop(columns=_OF_THE_DISTRICT, errors="ignore")
    cases = district_cases(forecaster, sample, usual, map_tiles)
    cases = cases.assign(model=forecaster.model_name, district=cases["district_id"].map(names))
    advice = advise(cases, forecaster.variety, morning.issue, calendar.scouted)
    if card and not card.tested_across_seasons and disease.published and len(sample):
        second = ProbabilityForecaster.fit(disease, disease.published[0], calendar, morning)
        opinion = usual_case(second, sample, len(districts), map_tiles)
        opinion = opinion.assign(model=second.model_name, district=names)
        cases = pd.concat([cases, opinion], ignore_index=True)
    districts = districts.assign(harvest_rank=harvest_ranks(districts))
    today, past = forecaster.against_past_seasons(morning.overview)
    return DiseaseForecast(
        forecaster, card, cells, districts, advice, cases, fields, crop.canopy, today, past
    )


def _over_the_grid(
    forecasters: list[Forecaster], crop: RegionalCrop, map_tiles: MapTiles, progress: Progress
) -> tuple[list[GridForecast], list[pd.DataFrame], Fields]:
    """For each disease, the cells' forecast and each district's mean and hectares; and a sample of
    each district's cells."""
    region = crop.land.region
    parts, count = list(region.tiles()), len(region.districts)

    def read(part: Grid) -> tuple[Fields, Bools]:
        cells, inside = crop.land.cells(part)
        return crop.with_canopy(cells), inside

    grids = [GridForecast(region.grid) for _ in forecasters]
    sums: list[list[pd.DataFrame]] = [[] for _ in forecasters]
    samples, cover = [], np.zeros((3, count))
    steps = progress(parts, f"Forecasting {', '.join(each.disease.key for each in forecasters)}")
    for part, done in zip(steps, map_tiles(_tile, forecasters, read, parts), strict=True):
        (cells, inside), (tiles, sample) = done
        for grid, own, tile in zip(grids, sums, tiles, strict=True):
            grid.add(part, inside, tile)
            own.append(tile.sums)
        samples.append(sample)
        if len(samples) == _SAMPLES_HELD:
            samples = [random_cells(Fields.joined(samples))]
        cover += _cover(cells, count)

    sample, stated = sample_cells(Fields.joined(samples)), region.districts["crop_ha"].to_numpy()
    cell_count, cropped, unknown = cover
    unseen = ~np.isin(np.arange(count), sample.district) & ((cell_count == 0) | (stated > 0))
    stand_ins = crop.land.stand_ins(np.flatnonzero(unseen))
    at_stand_ins = forecast_together(forecasters, crop.with_canopy(stand_ins))

    measured = cropped * region.grid.cell_hectares
    measured[unknown > MOST_UNKNOWN_SHARE * cell_count] = np.nan
    measured[unseen] = stand_ins.crop * region.districts.area[unseen] / 10_000
    crop_ha, tables = np.where(np.isnan(stated), measured, stated), []
    for forecaster, own, tile in zip(forecasters, sums, at_stand_ins, strict=True):
        total = pd.concat([*own, tile.sums]).groupby(level=0).sum()
        means = district_means(forecaster, total, count)
        districts = means.assign(
            district=region.districts["name"],
            crop_ha=crop_ha,
            hectares_at_risk=crop_ha * means["at_risk_share"],
            hectares_high=crop_ha * means["high_share"],
        )
        tables.append(districts)
    return grids, tables, Fields.joined([sample, sample_cells(stand_ins)])


def _tile(
    forecasters: list[Forecaster], tile: tuple[Fields, Bools]
) -> tuple[list[TileForecast], Fields]:
    cells, _ = tile
    return forecast_together(forecasters, cells), random_cells(cells)


def _cover(cells: Fields, districts: int) -> Floats:
    """Per district: its cells, their summed shares of crop, and those whose share is unknown."""
    terms = np.ones(len(cells)), np.nan_to_num(cells.crop), np.isnan(cells.crop)
    return np.array([np.bincount(cells.district, term, districts) for term in terms], dtype=float)
