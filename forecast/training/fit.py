"""Fit a disease's model to surveys, and score it on seasons that it has not seen."""

from functools import partial

import numpy as np

from forecast.arrays import Floats, Ints
from forecast.assess import ALWAYS_NEEDED, Status, assess
from forecast.errors import InputError
from forecast.factors import SPAN, variables_of
from forecast.models.base import FEWEST_SEASONS, RiskModel, Skill, Source
from forecast.models.folds import folds, spatial_blocks
from forecast.models.trained import TrainedModel
from forecast.progress import Progress
from forecast.training.cases import Cases
from forecast.training.scores import FEWEST_SURVEYS, skill
from forecast.training.weather import forecast_members
from forecast.weather.history import History, Weather

LEADS = (25, 14, 7, 3, 0, -3, -7)
"""Days before flowering at which skill is measured. At 25, no window has begun."""

FEWEST_OF_A_CLASS = 5


def train(
    cases: Cases, history: History, progress: Progress
) -> tuple[TrainedModel, tuple[Skill, ...]]:
    """The model, and its skill in hindsight and at each lead that can be tested.

    Each fold repeats the whole procedure without one season or, given under three seasons,
    without one block of space.
    """
    y, groups, values = cases.column("epidemic"), cases.column("season"), cases.values
    require_enough(y)
    across_seasons = len(np.unique(groups)) >= FEWEST_SEASONS
    if not across_seasons:
        groups = spatial_blocks(cases.places.xy)

    def fit(rows: Ints) -> TrainedModel:
        resistance = cases.resistance[rows]
        return TrainedModel.fit(cases.factors, values[rows], resistance, y[rows], groups[rows])

    names, flowering = variables_of(cases.factors), cases.column("flowering_day")
    forecasts = forecast_members(history, names, cases.places, flowering, LEADS, progress)
    trials: dict[tuple[Source, int | None], list[Weather]] = {("observed", None): []}
    trials |= {("past_seasons", lead): [] for lead in LEADS}
    trials |= {("forecast", lead): members for lead, members in forecasts.items()}
    held_out = {trial: np.full(len(y), np.nan) for trial in trials}
    base_rate = np.full(len(y), np.nan)
    splits = folds(y, groups, most=40) if len(np.unique(groups)) > 1 else []
    for seen, unseen in progress(splits, "Scoring on held-out surveys"):
        model, base_rate[unseen] = fit(seen), y[seen].mean()
        for (source, lead), members in trials.items():
            ahead = [{name: each[:, unseen] for name, each in m.items()} for m in members]
            held_out[source, lead][unseen] = replay(model, cases.of(unseen), lead, ahead)
    skills = [skill(y, chance, base_rate, groups, *trial) for trial, chance in held_out.items()]
    tested = tuple(s for s in skills if s and (s.groups >= FEWEST_SEASONS or not across_seasons))
    return fit(np.arange(len(y))), tested


def replay(model: RiskModel, cases: Cases, lead: int | None, forecasts: list[Weather]) -> Floats:
    """The probabilities that a run would have given these fields, ``lead`` days before flowering.

    Given forecasts, a field that had none, or for which the run was an outlook, gets NaN.
    """
    names = variables_of(model.factors) or list(ALWAYS_NEEDED)
    issue = SPAN[-1] + 1 if lead is None else -lead
    observed = cases.weather.year(0, sorted({*names, *ALWAYS_NEEDED}))
    members = partial(cases.weather.members, names, forecasts=forecasts)
    result = assess(model, observed, SPAN, cases.stages, cases.resistance, issue, members)
    if not forecasts:
        return result.probability
    had_one = np.isfinite(forecasts[0][names[0]]).any(axis=0)
    return np.where(had_one & (result.status == Status.FORECAST), result.probability, np.nan)


def require_enough(y: Ints) -> None:
    if len(y) < FEWEST_SURVEYS or min(y.sum(), len(y) - y.sum()) < FEWEST_OF_A_CLASS:
        raise InputError(
            f"{len(y)} surveys can be used, and {y.sum()} of them are epidemics. Training needs "
            f"{FEWEST_SURVEYS} with weather around flowering, with {FEWEST_OF_A_CLASS} epidemics "
            "and as many without. Add surveys or survey_weather, or check the epidemic threshold. "
            "Runs work without training, on the published model."
        )
