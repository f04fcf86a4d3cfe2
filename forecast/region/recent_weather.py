"""The weather of the weeks around an issue date, as a mean over the region or each district."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints, as_dates, mean_of_known, ratio
from forecast.fields import Fields
from forecast.region.district_cells import compact_batches
from forecast.region.tile_places import TilePlaces
from forecast.weather.filling import Filled
from forecast.weather.history import History
from forecast.weather.surfaces import KrigedDays
from forecast.weather.variables import MAIN

DAYS_BACK, DAYS_AHEAD = 28, 16


@dataclass(frozen=True)
class RecentWeather:
    """The ``MAIN`` variables, kriged: as ``observed`` before day ``issue``, and in each member of
    its ``forecast``. ``filled`` says which of the observed days are a weather model's."""

    issue: int
    observed: KrigedDays
    filled: Filled | None
    forecast: KrigedDays

    @classmethod
    def of(cls, history: History, issue: int) -> "RecentWeather":
        """As a ``history`` has it on the morning of day ``issue``."""
        observed = history.observed(MAIN, issue - DAYS_BACK, issue - 1)
        return cls(issue, observed, history.filled(observed), history.forecast(MAIN, issue))

    @property
    def days(self) -> Ints:
        return np.arange(self.issue - DAYS_BACK, self.issue + DAYS_AHEAD)

    def over_the_region(self, overview: Fields) -> pd.DataFrame:
        """``WeatherSummary.days``, at the fields of an ``overview``."""
        days, points = self.days, overview.places
        observed, members = self.observed.at(points, days), self.forecast.members_at(points, days)
        modelled = self.filled.at(points, days) if self.filled else {}
        columns = {}
        for name in MAIN:
            ahead = pd.DataFrame(np.where(days < self.issue, np.nan, overview.mean(members[name])))
            columns[name, "observed"] = overview.mean(observed[name])
            mostly = name in modelled and overview.mean(modelled[name].astype(float)) >= 0.5
            columns[name, "filled"] = np.where(mostly, 1, np.full(len(days), np.nan))
            columns[name, "mean"] = ahead.mean()
            for label, share in {"low": 0.1, "median": 0.5, "high": 0.9}.items():
                columns[name, label] = ahead.quantile(share)
        return pd.DataFrame(columns).set_axis(as_dates(days))

    def by_district(self, sample: Fields, names: pd.Series) -> pd.DataFrame:
        """The rows of ``district_weather``: one for each district and day, up to the last forecast.

        Parameters
        ----------
        sample
            The cells that stand for each district's crop.
        names
            The districts' names, by number.
        """
        ahead = self.forecast.holds(self.days) & (self.forecast.members > 0)
        days = self.days[(self.days < self.issue) | ahead]
        means = np.full((len(MAIN), len(days), len(names)), np.nan)
        unmeasured = np.zeros(means.shape)
        for cells in compact_batches(sample):
            cells = replace(cells, places=TilePlaces.of(cells.places))
            districts = np.unique(cells.district)
            weights = (cells.district[:, None] == districts) * cells.weight[:, None]
            values, stood_in = self._at(cells, days)
            covered = np.isfinite(values) @ weights
            covered[covered < weights.sum(axis=0) / 2] = np.nan
            means[..., districts] = ratio(np.nan_to_num(values) @ weights, covered)
            unmeasured[..., districts] = ratio(stood_in @ weights, covered)
        source = np.select(
            [
                np.isnan(means).all(axis=0),
                (days >= self.issue)[:, None],
                (unmeasured >= 0.5).any(axis=0),
            ],
            ["", "forecast", "filled"],
            "observed",
        )
        table = pd.DataFrame(
            {
                "district": np.repeat(names.to_numpy(), len(days)),
                "date": np.tile(as_dates(days), len(names)),
                "source": source.T.ravel(),
                **{name: mean.T.ravel().round(2) for name, mean in zip(MAIN, means, strict=True)},
            }
        )
        return table.assign(source=table["source"].mask(table["source"] == ""))

    def _at(self, cells: Fields, days: Ints) -> tuple[Floats, Floats]:
        """As (variables, days, cells): the observed value, else the members' mean; and 1 where that
        is a weather model's."""
        values = np.array(list(self.observed.at(cells.places, days).values()))
        stood_in = np.isnan(values)
        wanted = stood_in.any(axis=(0, 2)) & self.forecast.holds(days) & (self.forecast.members > 0)
        if wanted.any():
            members = self.forecast.members_at(cells.places, days[wanted])
            expected = np.array([mean_of_known(members[name]) for name in MAIN])
            values[:, wanted] = np.where(stood_in[:, wanted], expected, values[:, wanted])
        for name, modelled in (self.filled.at(cells.places, days) if self.filled else {}).items():
            stood_in[MAIN.index(name)] |= modelled
        return values, (stood_in & np.isfinite(values)).astype(float)
