"""Fit a disease's model to surveys, and score it at each lead on seasons that it has not seen."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints, as_date, as_dates
from forecast.assess import ALWAYS_NEEDED, Assessment, RiskModel, Status, assess
from forecast.canopy.series import CANOPY_LIBRARY
from forecast.crops.crop import Season
from forecast.crops.stages import Morning
from forecast.decisions import Policy, last_day_to_decide
from forecast.diseases.disease import Disease
from forecast.economics import COSTS_KG_HA, mean_amounts, realised_return
from forecast.factors import SPAN, variables_of
from forecast.fields import RESISTANCE, Fields
from forecast.learning.labelled import Labelled, spatial_blocks
from forecast.learning.scores import FEWEST_SEASONS, FEWEST_SURVEYS, Skill, Source
from forecast.learning.selection import Evaluation, HeldOutBy, evaluate, require_enough
from forecast.learning.trained import AUTO, TrainedModel
from forecast.progress import Progress, silently
from forecast.surveys import (
    GAPS,
    UNDATED,
    SurveyedFields,
    barred_models,
    factor_roles,
    forecast_members,
    source_differences,
    with_flowering,
)
from forecast.weather.history import History
from forecast.weather.variables import Weather

LEADS = (25, 14, 7, 3, 0, -3, -7)
"""Days before flowering at which skill is measured. At 25, no window has begun."""


@dataclass(frozen=True)
class Training:
    """A fitted model, and all that its report tells.

    ``barred`` names the published models that may have been fitted to these very surveys, and
    ``left_out`` counts the surveys that could not be used, by reason. ``differences`` compares the
    two sources of weather. ``weather_only`` is the skill without the canopy, if that was offered.
    ``returns`` has a ``realised_return`` for each cost, if ``policy`` can price a spray.
    """

    model: TrainedModel
    evaluation: Evaluation
    held_out_by: HeldOutBy
    skills: tuple[Skill, ...]
    barred: list[str]
    weather_only: Skill | None
    surveyed: SurveyedFields
    seasons: tuple[int, ...]  # by year of flowering
    left_out: dict[str, int]
    differences: pd.DataFrame
    policy: Policy
    returns: pd.DataFrame


def train_model(
    disease: Disease,
    surveys: pd.DataFrame,
    fields: Fields,
    morning: Morning,
    table: History,
    force: str = AUTO,
    progress: Progress = silently,
) -> Training:
    """Fit a disease's model, and score it with each season held out in turn.

    Under three seasons, blocks of space are held out instead.

    Parameters
    ----------
    surveys, fields
        From ``usable_surveys``, and the same rows as fields.
    morning
        The crop, and the weather and images that may be learnt from.
    table
        Weather for the surveys that the stations do not cover.
    force
        One of ``MODELS``, or "auto" to choose.
    """
    fields = with_flowering(fields, surveys["season"].to_numpy(), morning)
    dated = np.isfinite(fields.stage("flowering"))
    surveyed = SurveyedFields.gather(disease, fields[dated], morning, table)
    whole = np.asarray(np.isfinite(surveyed.values).all(axis=1))
    surveyed, surveys = surveyed[whole], surveys[dated][whole]

    y, seasons = surveys["epidemic"].to_numpy(int), surveys["season"].to_numpy(int)
    left_out = {UNDATED: int((~dated).sum()), GAPS: int((~whole).sum())}
    require_enough(y, left_out)
    groups, by = _groups(seasons, surveyed.fields)
    barred = barred_models(disease, surveys)
    columns = {factor: number for number, factor in enumerate(surveyed.factors)}
    roles = factor_roles(disease, columns, len(columns), barred)
    X = np.column_stack([surveyed.values, surveyed.fields.traits[RESISTANCE]])
    rows = Labelled(X, y, None if by == "row" else groups)

    shown = np.isfinite(surveyed.canopy).sum(axis=0)
    offered = (shown >= FEWEST_SURVEYS) & (shown >= shown.max() / 2)
    canopy = list(compress(CANOPY_LIBRARY, offered))
    evaluation = plain = evaluate(rows, roles, force, progress, random_splits=not canopy)
    if canopy:  # in training, a hidden canopy counts as typical
        seen = surveyed.canopy[:, offered]
        roles = replace(roles, smooth=(*roles.smooth, *range(X.shape[1], X.shape[1] + len(canopy))))
        X = np.column_stack([X, np.where(np.isnan(seen), np.nanmean(seen, axis=0), seen)])
        evaluation = evaluate(replace(rows, X=X), roles, force, progress)

    fold_models = []
    for (held_out, fit), (_, fallback) in zip(evaluation.fitted, plain.fitted, strict=True):
        parts = surveyed.factors, X, canopy, fallback.model_
        fold_models.append(
            (held_out, TrainedModel.of(fit.model_, fit.thresholds_, *parts, weigh=False))
        )
    leads = sorted({*LEADS, -last_day_to_decide(disease.spray_days)}, reverse=True)
    names, places = variables_of(surveyed.factors), surveyed.fields.places
    forecasts = forecast_members(
        morning.history, names, places, surveyed.flowering, leads, progress
    )
    chances = _at_each_lead(fold_models, surveyed, forecasts, progress)
    replayed = {key: replace(evaluation.held_out, probability=p) for key, p in chances.items()}
    overall, *at_leads = (Skill.of(each, groups, *key) for key, each in replayed.items())
    if canopy and overall:  # now with the fallback where the canopy was hidden
        evaluation = replace(evaluation, held_out=replayed["observed", None], skill=overall)
    tested = [s for s in at_leads if s and (s.groups >= FEWEST_SEASONS or by != "season")]

    years = {
        as_date(Season(morning.crop, year).expected_flowering).year for year in seasons.tolist()
    }
    amount, skills = surveys["value"].to_numpy(float), (evaluation.skill, *tested)
    model = TrainedModel.of(
        evaluation.model, evaluation.thresholds, surveyed.factors, X, canopy, plain.model
    )
    model = replace(model, amounts=mean_amounts(amount, y))
    if not np.array_equal(y, amount >= (disease.epidemic_from or np.inf)):
        disease = disease.with_epidemics_from(amount[y == 1].min())
    policy = Policy.of(disease, model, skills, across_seasons=by == "season")
    return Training(
        model=model,
        evaluation=evaluation,
        held_out_by=by,
        skills=skills,
        barred=barred,
        weather_only=plain.skill if canopy else None,
        surveyed=surveyed,
        seasons=tuple(sorted(years)),
        left_out=left_out,
        differences=source_differences(morning.history, table, surveyed),
        policy=policy,
        returns=_net_returns(policy, fold_models, surveyed, forecasts, amount, groups),
    )


def _groups(seasons: Ints, fields: Fields) -> tuple[Ints, HeldOutBy]:
    """Seasons if they are enough, else blocks of space, else single rows."""
    if len(np.unique(seasons)) >= FEWEST_SEASONS:
        return seasons, "season"
    blocks = spatial_blocks(fields.places.xy)
    return (blocks, "block") if len(np.unique(blocks)) > 1 else (np.arange(len(fields)), "row")


def _at_each_lead(
    fold_models: list[tuple[Ints, TrainedModel]],
    surveyed: SurveyedFields,
    forecasts: dict[int, list[Weather]],
    progress: Progress,
) -> dict[tuple[Source, int | None], Floats]:
    """Held-out probabilities by source of later weather and by lead, in hindsight first."""
    trials: dict[tuple[Source, int | None], list[Weather]] = {("observed", None): []}
    trials |= {("past_seasons", lead): [] for lead in LEADS}
    trials |= {("forecast", lead): forecasts[lead] for lead in LEADS if lead in forecasts}
    chances = {trial: np.full(len(surveyed), np.nan) for trial in trials}
    for rows, model in progress(fold_models, "Scoring each lead"):
        held_out = surveyed[rows]
        for (source, lead), members in trials.items():
            chances[source, lead][rows] = replay(model, held_out, lead, _of_rows(members, rows))
    return chances


def _of_rows(members: list[Weather], rows: Ints) -> list[Weather]:
    return [{name: days[:, rows] for name, days in member.items()} for member in members]


def _net_returns(
    policy: Policy,
    fold_models: list[tuple[Ints, TrainedModel]],
    surveyed: SurveyedFields,
    forecasts: dict[int, list[Weather]],
    amount: Floats,
    groups: Ints,
) -> pd.DataFrame:
    """What the advice would have earned at each cost, from models that had not seen the season.

    Each field is asked when it begins to flower and, if told to wait, again on the last day.
    """
    if (spray := policy.spray) is None:
        return pd.DataFrame()
    days = (0, policy.last_day)
    asked: dict[int, list[pd.DataFrame]] = {day: [] for day in days}
    base_rate, by_weather = np.zeros((2, len(surveyed)))
    for rows, model in fold_models:
        base_rate[rows], by_weather[rows] = model.blend.base_rate, bool(model.blend.parts)
        for day in asked:
            members = _of_rows(forecasts.get(-day, []), rows)
            asked[day].append(_as_forecast(model, surveyed[rows], -day, members).set_axis(rows))
    first, last = (pd.concat(asked[day]).sort_index() for day in days)

    def advice(own: Policy, table: pd.DataFrame, day: int) -> pd.Series:
        table = table.assign(covered_share=table["covered_share"] * by_weather)
        ways = [own.decide(table, day, has_forecast=each)["advice"] for each in (True, False)]
        return ways[0].where(table["had_forecast"], ways[1])

    returns = []
    for cost in sorted({*COSTS_KG_HA, spray.cost_kg_ha}):
        priced = replace(spray, cost_kg_ha=cost)
        own = replace(policy, spray=priced, threshold=priced.break_even, base_rate=base_rate)
        told = advice(own, first, 0)
        told = told.mask(told == "decide_later", advice(own, last, policy.last_day))
        returns.append(realised_return(priced, (told == "spray").to_numpy(), amount, groups))
    return pd.DataFrame(returns)


def _as_forecast(
    model: RiskModel, surveyed: SurveyedFields, lead: int, forecasts: list[Weather]
) -> pd.DataFrame:
    """What ``Policy.decide`` reads, for fields that flower on day 0."""
    result = _assess_again(model, surveyed, lead, forecasts)
    return pd.DataFrame(
        {
            "flowering": as_dates(np.zeros(len(surveyed))),
            "probability": result.value,
            "spread": result.spread,
            "covered_share": np.isfinite(result.value),
            "outlook_share": result.status == Status.OUTLOOK,
            "unfamiliar_share": result.unfamiliar,
            "weather_only_share": result.weather_only,
            "unobserved_share": result.unobserved_share,
            "had_forecast": _had_a_forecast(forecasts),
        }
    )


def replay(
    model: RiskModel, surveyed: SurveyedFields, lead: int | None, forecasts: list[Weather]
) -> Floats:
    """The probabilities that a run would have given these fields, ``lead`` days before flowering.

    With no lead, all is observed. Given forecasts, a field that had none, or for which the run
    was an outlook, gets NaN.
    """
    result = _assess_again(model, surveyed, lead, forecasts)
    if not forecasts:
        return result.value
    counts = _had_a_forecast(forecasts) & (result.status == Status.FORECAST)
    return np.where(counts, result.value, np.nan)


def _assess_again(
    model: RiskModel, surveyed: SurveyedFields, lead: int | None, forecasts: list[Weather]
) -> Assessment:
    names = variables_of(model.factors) or list(ALWAYS_NEEDED)
    observed = surveyed.weather.year(0, sorted({*names, *ALWAYS_NEEDED}))
    members = partial(surveyed.weather.members, names, forecasts=forecasts)
    issue = SPAN[-1] + 1 if lead is None else -lead
    canopy = surveyed.canopy[:, [CANOPY_LIBRARY.index(factor) for factor in model.canopy]]
    canopy = np.where([factor.end < issue for factor in model.canopy], canopy, np.nan)
    resistance = surveyed.fields.traits[RESISTANCE]
    return assess(model, observed, SPAN, surveyed.stages, resistance, issue, members, canopy)


def _had_a_forecast(forecasts: list[Weather]) -> Any:
    """For each field; or False, if none had one."""
    return bool(forecasts) and np.isfinite(next(iter(forecasts[0].values()))).any(axis=0)
