"""Held-out surveys forecast again from each morning around flowering, and what the advice earns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints, as_dates
from forecast.assess import ALWAYS_NEEDED, Assessment, Members, Status, assess, variables_read
from forecast.canopy.series import CANOPY_LIBRARY
from forecast.decisions import Policy
from forecast.economics import COSTS_KG_HA, Spray, realised_return
from forecast.factors import SPAN
from forecast.fields import RESISTANCE
from forecast.learning.scores import FEWEST_SEASONS, FEWEST_SURVEYS, HeldOut, Skill, Source
from forecast.learning.trained import TrainedModel
from forecast.learning.trust import Trust, believed_share, shares_at, towards_base_rate
from forecast.progress import Progress
from forecast.surveys import SurveyedFields, SurveyWeather
from forecast.weather.history import Member, complete
from forecast.weather.simulated import simulated_members
from forecast.weather.variables import Weather

LEADS = (25, 14, 7, 3, 0, -3, -5, -7)
"""Days before flowering at which skill is measured. At 25, no window has begun."""

SIMULATED = "simulated"

_SIMULATED_ROWS = 1000  # few surveys are each forecast several times, so that no one draw decides

Trial = tuple[Source, int]
"""A source of weather for the days ahead, and a lead."""


@dataclass(frozen=True)
class Replay:
    """Surveys, with the models that had not seen them.

    Attributes
    ----------
    folds
        Some rows, and the model that was fitted without them.
    held_out, groups, amount
        Each survey's label and fold's figures, its season or block, and its amount of disease.
    forecasts
        By lead, the members of the real weather forecasts, from ``forecast_members``.
    """

    surveyed: SurveyedFields
    folds: list[tuple[Ints, TrainedModel]]
    held_out: HeldOut
    groups: Ints
    amount: Floats
    forecasts: dict[int, list[Weather]]

    def in_hindsight(self) -> HeldOut:
        """With all the weather observed, and the fallback where no image showed the canopy."""
        chance = np.full(len(self.groups), np.nan)
        for rows, model in self.folds:
            chance[rows] = _assess(model, self.surveyed[rows], None, lambda days: ()).value
        return replace(self.held_out, probability=chance)

    def at_each_lead(self, progress: Progress) -> dict[Trial, HeldOut]:
        """The chances that runs would have given, before any shrinking.

        A trial is left out unless its source filled days for enough surveys. With a weather
        forecast, a field that had none, or for which the run was an outlook, gets NaN.
        """
        trials: dict[Trial, list[Weather]] = {("past_seasons", lead): [] for lead in LEADS}
        trials |= {("forecast", n): self.forecasts[n] for n in LEADS if n in self.forecasts}
        chances = {trial: np.full(len(self.groups), np.nan) for trial in trials}
        filled = dict.fromkeys(trials, 0)
        for rows, model in progress(self.folds, "Scoring each lead"):
            own = self.surveyed[rows]
            for trial, members in trials.items():
                ahead = _of_rows(members, rows)
                result = _as_a_run(model, own, trial[1], ahead)
                counts = np.isfinite(result.value)
                if ahead:
                    counts &= _had_a_forecast(ahead) & (result.status == Status.FORECAST)
                chances[trial][rows] = np.where(counts, result.value, np.nan)
                filled[trial] += int((counts & (result.unobserved_share > 0)).sum())
        return {
            trial: replace(self.held_out, probability=chance)
            for trial, chance in chances.items()
            if filled[trial] >= FEWEST_SURVEYS
        }

    def trust(self, trials: dict[Trial, HeldOut], without: Ints | None = None) -> tuple[Trust, ...]:
        """What came true at each lead, judged without some rows."""
        kept = ~np.isin(np.arange(len(self.groups)), [] if without is None else without)
        return tuple(
            Trust(*trial, believed_share(each[kept], self.groups[kept]))
            for trial, each in trials.items()
        )

    def trusting(self, trials: dict[Trial, HeldOut]) -> "Replay":
        """With each fold's model shrinking its forecasts by what the other folds showed."""
        folds = [(rows, replace(m, trust=self.trust(trials, rows))) for rows, m in self.folds]
        return replace(self, folds=folds)

    def shrunk(self, trials: dict[Trial, HeldOut]) -> dict[Trial, HeldOut]:
        """The trials' chances as the folds' models would issue them."""
        result = {}
        for (source, lead), each in trials.items():
            share = np.ones(len(self.groups))
            for rows, model in self.folds:
                share[rows] = shares_at(model.trust, source, np.array([lead]))
            chance = towards_base_rate(each.probability, each.base_rate, share)
            result[source, lead] = replace(each, probability=chance)
        return result

    def by_day(self, trials: dict[Trial, HeldOut], policy: Policy) -> pd.DataFrame:
        """Skill and net return, had every field been decided on one day of the spray window.

        A row per ``source`` and ``day`` after flowering began, with its ``skill``. If a spray has
        a price, ``returns`` has a ``realised_return`` for its cost and for the highest, spraying
        from the break-even. Without real weather forecasts, some are ``SIMULATED``.
        """
        days = [-lead for lead in LEADS if 0 <= -lead <= policy.spray_days]
        every = np.arange(len(self.groups))
        tried: list[tuple[str, int, HeldOut, Ints]] = [
            (source, -lead, each, every) for (source, lead), each in trials.items() if -lead in days
        ]
        reads_weather = any(model.factors and model.blend.parts for _, model in self.folds)
        if reads_weather and all(source != "forecast" for source, *_ in tried):
            tried += [(SIMULATED, day, *self._simulated(day)) for day in days]
        table = []
        for source, day, each, rows in tried:
            made = np.isfinite(each.probability)
            each, rows = each[made], rows[made]
            skill = Skill.of(each, self.groups[rows])
            if skill is None or skill.groups < FEWEST_SEASONS:
                continue
            returns = []
            for spray in _at_costs(policy, max(COSTS_KG_HA)):
                sprayed = each.probability >= spray.break_even
                returns.append(
                    realised_return(spray, sprayed, self.amount[rows], self.groups[rows])
                )
            surveys = len(np.unique(rows))
            table.append((source, day, surveys, skill, returns))
        return pd.DataFrame(table, columns=["source", "day", "surveys", "skill", "returns"])

    def _simulated(self, day: int) -> tuple[HeldOut, Ints]:
        """The chances with simulated forecasts, and which survey each is for."""
        count, random = len(self.groups), np.random.default_rng(0)
        rows = np.tile(np.arange(count), max(_SIMULATED_ROWS // count, 1))
        this_season = {name: years[:1] for name, years in self.surveyed.weather.years.items()}
        weather = SurveyWeather(this_season, self.surveyed.weather.from_stations)
        surveyed = replace(self.surveyed, weather=weather)[rows]
        members = simulated_members(surveyed.weather.year(0), self.groups[rows], SPAN - day, random)
        chance = np.full(len(rows), np.nan)
        for held_out, model in self.folds:
            own = np.flatnonzero(np.isin(rows, held_out))
            ahead = partial(_as_members, _of_rows(members, own))
            chance[own] = _assess(model, surveyed[own], -day, ahead).value
        return replace(self.held_out[rows], probability=chance), rows

    def net_returns(self, policy: Policy) -> pd.DataFrame:
        """What the advice would have earned at each cost.

        Each field is asked when it begins to flower and, if told to wait, again on the last day.
        """
        if policy.spray is None:
            return pd.DataFrame()
        base_rate, by_weather = np.zeros((2, len(self.groups)))
        for rows, model in self.folds:
            base_rate[rows], by_weather[rows] = model.blend.base_rate, bool(model.blend.parts)
        first, last = self._asked_on(0), self._asked_on(policy.last_day)

        def advice(own: Policy, table: pd.DataFrame, day: int) -> pd.Series:
            table = table.assign(covered_share=table["covered_share"] * by_weather)
            ways = [own.decide(table, day, has_forecast=each)["advice"] for each in (True, False)]
            return ways[0].where(table["had_forecast"], ways[1])

        returns = []
        for spray in _at_costs(policy, *COSTS_KG_HA):
            own = replace(policy, spray=spray, threshold=spray.break_even, base_rate=base_rate)
            told = advice(own, first, 0)
            told = told.mask(told == "decide_later", advice(own, last, policy.last_day))
            sprayed = (told == "spray").to_numpy()
            returns.append(realised_return(spray, sprayed, self.amount, self.groups))
        return pd.DataFrame(returns)

    def _asked_on(self, day: int) -> pd.DataFrame:
        """What ``Policy.decide`` reads, for fields that flower on day 0."""
        tables = []
        for rows, model in self.folds:
            ahead, lead = _of_rows(self.forecasts.get(-day, []), rows), np.full(len(rows), -day)
            result = _as_a_run(model, self.surveyed[rows], -day, ahead)
            result = result.shrunk(model, lead, _had_a_forecast(ahead))
            columns = {
                "flowering": as_dates(np.zeros(len(rows))),
                "probability": result.value,
                "spread": result.spread,
                "covered_share": np.isfinite(result.value),
                "outlook_share": result.status == Status.OUTLOOK,
                "unfamiliar_share": result.unfamiliar,
                "weather_only_share": result.weather_only,
                "unobserved_share": result.unobserved_share,
                "had_forecast": _had_a_forecast(ahead),
            }
            tables.append(pd.DataFrame(columns, rows))
        return pd.concat(tables).sort_index()


def _at_costs(policy: Policy, *costs: float) -> list[Spray]:
    """The policy's spray at its own cost and at some others, cheapest first."""
    if (spray := policy.spray) is None:
        return []
    return [replace(spray, cost_kg_ha=cost) for cost in sorted({*costs, spray.cost_kg_ha})]


def _as_a_run(
    model: TrainedModel, surveyed: SurveyedFields, lead: int, forecasts: list[Weather]
) -> Assessment:
    """With any forecast's members for the days ahead, and then past seasons."""
    members = partial(surveyed.weather.members, variables_read(model), forecasts=forecasts)
    return _assess(model, surveyed, lead, members)


def _assess(
    model: TrainedModel, surveyed: SurveyedFields, lead: int | None, members: Members
) -> Assessment:
    """So many days before flowering. With no lead, all is observed."""
    observed = surveyed.weather.year(0, sorted({*variables_read(model), *ALWAYS_NEEDED}))
    issue = SPAN[-1] + 1 if lead is None else -lead
    canopy = surveyed.canopy[:, [CANOPY_LIBRARY.index(factor) for factor in model.canopy]]
    canopy = np.where([factor.end < issue for factor in model.canopy], canopy, np.nan)
    if model.reads_nearby:
        canopy = model.with_nearby(surveyed.nearby(lead or 0), canopy)
    resistance = surveyed.fields.traits[RESISTANCE]
    return assess(model, observed, SPAN, surveyed.stages, resistance, issue, members, canopy)


def _as_members(forecasts: list[Weather], days: Ints) -> Iterator[Member]:
    for forecast in forecasts:
        weather = {name: values[days - SPAN[0]] for name, values in forecast.items()}
        yield Member(weather, complete(weather), None)


def _of_rows(members: list[Weather], rows: Ints) -> list[Weather]:
    return [{name: days[:, rows] for name, days in member.items()} for member in members]


def _had_a_forecast(forecasts: list[Weather]) -> Any:
    """For each field; or False, if none had one."""
    return bool(forecasts) and np.isfinite(next(iter(forecasts[0].values()))).any(axis=0)
