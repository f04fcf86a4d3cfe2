"""Fit a disease's model to surveys, and score it at each lead on seasons that it has not seen."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forecast.arrays import Floats
from forecast.assess import ALWAYS_NEEDED, Status, assess
from forecast.diseases import Disease
from forecast.factors import SPAN, library, variables_of
from forecast.models.base import FEWEST_SEASONS, RiskModel, Skill, Source
from forecast.models.candidates import Roles
from forecast.models.folds import spatial_blocks
from forecast.models.trained import TrainedModel
from forecast.progress import Progress
from forecast.training.cases import Cases
from forecast.training.nested import Evaluation, HeldOutBy, evaluate
from forecast.training.scores import skill
from forecast.training.weather import forecast_members
from forecast.weather.history import History, Weather

LEADS = (25, 14, 7, 3, 0, -3, -7)
"""Days before flowering at which skill is measured. At 25, no window has begun."""


@dataclass(frozen=True)
class Training:
    """``barred`` names the published models that may have been fitted to these very surveys."""

    model: TrainedModel
    evaluation: Evaluation
    held_out_by: HeldOutBy
    skills: tuple[Skill, ...]
    barred: list[str]


def train(
    disease: Disease, cases: Cases, history: History, force: str, progress: Progress
) -> Training:
    """Folds hold out one season or, given under three seasons, one block of space."""
    y, groups = cases.column("epidemic"), cases.column("season")
    by: HeldOutBy = "season"
    if len(np.unique(groups)) < FEWEST_SEASONS and len(y):
        groups, by = spatial_blocks(cases.places.xy), "block"
    if len(np.unique(groups)) < 2:
        groups, by = np.arange(len(y)), "row"
    where = [cases.surveys[name].to_numpy() for name in ("lat", "lon", "season")]
    barred = [model.name for model in disease.published if model.may_have_seen(*where)]
    table, roles = np.column_stack([cases.values, cases.resistance]), _roles(disease, cases, barred)
    evaluation = evaluate(table, y, None if by == "row" else groups, roles, force, progress)

    names, flowering = variables_of(cases.factors), cases.column("flowering_day")
    forecasts = forecast_members(history, names, cases.places, flowering, LEADS, progress)
    trials: dict[tuple[Source, int], list[Weather]] = {("past_seasons", lead): [] for lead in LEADS}
    trials |= {("forecast", lead): members for lead, members in forecasts.items()}
    chances = {trial: np.full(len(y), np.nan) for trial in trials}
    for rows, fit in progress(evaluation.fitted, "Scoring each lead"):
        model = TrainedModel.of(fit.model_, fit.thresholds_, cases.factors, table, weigh=False)
        for (source, lead), members in trials.items():
            ahead = [{name: each[:, rows] for name, each in m.items()} for m in members]
            chances[source, lead][rows] = replay(model, cases.of(rows), lead, ahead)
    skills = [
        skill(replace(evaluation.held_out, probability=chance), groups, *trial)
        for trial, chance in chances.items()
    ]
    tested = (s for s in skills if s and (s.groups >= FEWEST_SEASONS or by != "season"))
    model = TrainedModel.of(evaluation.model, evaluation.thresholds, cases.factors, table)
    return Training(model, evaluation, by, (evaluation.skill, *tested), barred)


def _roles(disease: Disease, cases: Cases, barred: list[str]) -> Roles:
    column = {factor: number for number, factor in enumerate(cases.factors)}
    resistance, shared = len(column), set(library(disease.variables, disease.stages))
    return Roles(
        traits=(resistance,),
        signs=dict.fromkeys(column.values(), int(disease.warm_and_wet)) | {resistance: -1},
        published={
            model.name: (*(column[factor] for factor in model.factors), resistance)
            for model in disease.published
            if model.name not in barred and column.keys() >= set(model.factors)
        },
        smooth=tuple(number for factor, number in column.items() if factor.bell),
        reserved=tuple(number for factor, number in column.items() if factor not in shared),
    )


def replay(model: RiskModel, cases: Cases, lead: int, forecasts: list[Weather]) -> Floats:
    """The probabilities that a run would have given these fields, ``lead`` days before flowering.

    Given forecasts, a field that had none, or for which the run was an outlook, gets NaN.
    """
    names = variables_of(model.factors) or list(ALWAYS_NEEDED)
    observed = cases.weather.year(0, sorted({*names, *ALWAYS_NEEDED}))
    members = partial(cases.weather.members, names, forecasts=forecasts)
    result = assess(model, observed, SPAN, cases.stages, cases.resistance, -lead, members)
    if not forecasts:
        return result.value
    had_one = np.isfinite(forecasts[0][names[0]]).any(axis=0)
    return np.where(had_one & (result.status == Status.FORECAST), result.value, np.nan)
