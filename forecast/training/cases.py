"""From the surveys and weather known on a morning to the cases that a model learns from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints
from forecast.assess import ALWAYS_NEEDED
from forecast.crop.stages import Stages
from forecast.diseases import Disease
from forecast.factors import SPAN, Factor, library, smooth_basis, variables_of
from forecast.locations import Locations
from forecast.training.weather import SurveyWeather
from forecast.weather.history import History
from forecast.windows import factor_values


@dataclass(frozen=True)
class Cases:
    """``surveys`` has ``flowering_day``, ``season``, ``resistance`` and ``epidemic``."""

    surveys: pd.DataFrame
    places: Locations
    weather: SurveyWeather
    factors: list[Factor]

    @classmethod
    def gather(
        cls,
        disease: Disease,
        surveys: pd.DataFrame,
        places: Locations,
        stations: History,
        table: History,
    ) -> "Cases":
        """Only the surveys for which every factor is known are kept."""
        names = _usable_variables(disease, stations, table)
        flowering = surveys["flowering_day"].to_numpy(dtype=int)
        weather = SurveyWeather.gather(stations, table, names, places, flowering)
        own = set(names) & set(disease.variables)
        factors = [*library(own, disease.stages), *smooth_basis(own)]
        for model in disease.published:
            factors += model.factors if set(names) >= set(variables_of(model.factors)) else ()
        everyone = cls(surveys, places, weather, list(dict.fromkeys(factors)))
        return everyone.of(np.flatnonzero(np.isfinite(everyone.values).all(axis=1)))

    def of(self, rows: Ints) -> "Cases":
        return Cases(
            self.surveys.iloc[rows], self.places[rows], self.weather.of(rows), self.factors
        )

    def column(self, name: str) -> Ints:
        return np.asarray(self.surveys[name], dtype=int)

    @property
    def resistance(self) -> Floats:
        return np.asarray(self.surveys["resistance"], dtype=float)

    @property
    def stages(self) -> Stages:
        return Stages.from_flowering(
            self.weather.year(0)["tmean_c"], SPAN, np.zeros(len(self.places))
        )

    @property
    def values(self) -> Floats:
        return factor_values(self.factors, self.weather.year(0), SPAN, self.stages)


def _usable_variables(disease: Disease, stations: History, table: History) -> list[str]:
    """A variable that a source all but lacks would cost its surveys, or leave runs with no data."""
    published = variables_of(factor for model in disease.published for factor in model.factors)
    names = every = sorted({*disease.variables, *published, *ALWAYS_NEEDED})
    for source in (stations, table):
        reported = source.days[every].count()
        names = [name for name in names if reported[name] >= 0.25 * reported.max()]
    return sorted({*names, *ALWAYS_NEEDED})
