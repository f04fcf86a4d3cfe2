"""Fit a disease's model to surveys, and score it at each lead on seasons that it has not seen."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forecast.arrays import Floats
from forecast.assess import ALWAYS_NEEDED, Status, assess
from forecast.canopy.factors import CANOPY_LIBRARY
from forecast.diseases import Disease
from forecast.factors import SPAN, library, variables_of
from forecast.models.base import RiskModel
from forecast.models.folds import spatial_blocks
from forecast.models.roles import Roles
from forecast.models.skill import FEWEST_SEASONS, Skill, Source
from forecast.models.trained import TrainedModel
from forecast.progress import Progress
from forecast.training.cases import Cases
from forecast.training.nested import Evaluation, HeldOutBy, evaluate
from forecast.training.scores import FEWEST_SURVEYS, skill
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
    weather_only: Skill | None  # if the canopy was offered too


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
    roles, units = _roles(disease, cases, barred), None if by == "row" else groups
    table = np.column_stack([cases.values, cases.resistance])
    shown = np.isfinite(cases.canopy).sum(axis=0)
    offered = (shown >= FEWEST_SURVEYS) & (shown >= shown.max() / 2)
    evaluation = plain = evaluate(
        table, y, units, roles, force, progress, random_splits=not offered.any()
    )
    canopy = [factor for factor, kept in zip(CANOPY_LIBRARY, offered, strict=True) if kept]
    if canopy:  # in training, a hidden canopy counts as typical
        seen = cases.canopy[:, offered]
        added = range(table.shape[1], table.shape[1] + len(canopy))
        table = np.column_stack([table, np.where(np.isnan(seen), np.nanmean(seen, axis=0), seen)])
        evaluation = evaluate(
            table, y, units, replace(roles, smooth=(*roles.smooth, *added)), force, progress
        )

    names, flowering = variables_of(cases.factors), cases.column("flowering_day")
    forecasts = forecast_members(history, names, cases.places, flowering, LEADS, progress)
    trials: dict[tuple[Source, int | None], list[Weather]] = {("observed", None): []}
    trials |= {("past_seasons", lead): [] for lead in LEADS}
    trials |= {("forecast", lead): members for lead, members in forecasts.items()}
    chances = {trial: np.full(len(y), np.nan) for trial in trials}
    folds = list(zip(evaluation.fitted, plain.fitted, strict=True))
    for (rows, fit), (_, fallback) in progress(folds, "Scoring each lead"):
        inputs = cases.factors, table, canopy, fallback.model_
        model = TrainedModel.of(fit.model_, fit.thresholds_, *inputs, weigh=False)
        for (source, lead), members in trials.items():
            ahead = [{name: each[:, rows] for name, each in m.items()} for m in members]
            chances[source, lead][rows] = replay(model, cases.of(rows), lead, ahead)
    held_out = {trial: replace(evaluation.held_out, probability=p) for trial, p in chances.items()}
    overall, *at_leads = (skill(rows, groups, *trial) for trial, rows in held_out.items())
    if canopy and overall:  # now with the fallback where the canopy was hidden
        evaluation = replace(evaluation, held_out=held_out["observed", None], skill=overall)
    tested = (s for s in at_leads if s and (s.groups >= FEWEST_SEASONS or by != "season"))
    model = TrainedModel.of(
        evaluation.model, evaluation.thresholds, cases.factors, table, canopy, plain.model
    )
    skills = evaluation.skill, *tested
    return Training(model, evaluation, by, skills, barred, plain.skill if canopy else None)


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


def replay(model: RiskModel, cases: Cases, lead: int | None, forecasts: list[Weather]) -> Floats:
    """The probabilities that a run would have given these fields, ``lead`` days before flowering.

    With no lead, all is observed. Given forecasts, a field that had none, or for which the run
    was an outlook, gets NaN.
    """
    names = variables_of(model.factors) or list(ALWAYS_NEEDED)
    observed = cases.weather.year(0, sorted({*names, *ALWAYS_NEEDED}))
    members = partial(cases.weather.members, names, forecasts=forecasts)
    issue = SPAN[-1] + 1 if lead is None else -lead
    canopy = cases.canopy[:, [CANOPY_LIBRARY.index(factor) for factor in model.canopy]]
    canopy = np.where([factor.end < issue for factor in model.canopy], canopy, np.nan)
    result = assess(model, observed, SPAN, cases.stages, cases.resistance, issue, members, canopy)
    if not forecasts:
        return result.value
    had_one = np.isfinite(forecasts[0][names[0]]).any(axis=0)
    return np.where(had_one & (result.status == Status.FORECAST), result.value, np.nan)
