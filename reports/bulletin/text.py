"""What stands behind the bulletin's advice: the model, and gaps in its sources."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecast.arrays import as_date
from forecast.diseases.factors import MEASURES
from forecast.diseases.words import UNCHECKED
from forecast.learning.scores import Skill, skill_at
from forecast.region.conditions import SourceNote, WeatherSummary
from forecast.region.forecast import DiseaseForecast
from forecast.risk.forecaster import MOST_MISSING_DAYS
from forecast.risk.trained import ModelCard
from forecast.training.verification import outcomes
from forecast.weather.history import FORECAST_LIFE_DAYS
from reports.languages import facts
from reports.languages.facts import Text, phrase

_OLD_AFTER_DAYS = {"stations": MOST_MISSING_DAYS, "reanalysis": 7, "imagery": 15, "modis": 30}


def key_factors(forecast: DiseaseForecast) -> list[list[Text]]:
    """Each one's label, its mean over the fields advised today, and its mean in the surveys."""
    if forecast.policy is None:
        return []
    model, rows = forecast.policy.model, []
    for factor in model.key_factors:
        today = forecast.advice[factor.name].mean() if factor.name in forecast.advice else np.nan
        typical = (
            forecast.card.model.typical[model.factors.index(factor)] if forecast.card else np.nan
        )
        unit = MEASURES[factor.measure].unit
        if unit == "√mm":  # as the steady daily rain that would count as much
            unit, today, typical = "mm", today**2, typical**2
        shown = phrase("table.days") if unit == "days" else unit
        values = (
            "–" if np.isnan(mean) else facts.joined([facts.number(mean, 1), shown], "unit")
            for mean in (today, typical)
        )
        rows.append([facts.factor(factor), *values])
    return rows


def against_past(forecast: DiseaseForecast) -> list[Text]:
    past, today = forecast.past, forecast.today
    if not len(past) or np.isnan(today) or forecast.forecaster.model.thresholds is None:
        return []
    chances = {"today": today, "low": past.min(), "high": past.max()}
    said = {name: facts.chance(chance) for name, chance in chances.items()}
    key = "past.compared" if len(past) > 1 else "past.one_season"
    return [phrase(key, count=len(past), lower=int((past < today).sum()), **said)]


def canopy(forecast: DiseaseForecast) -> list[Text]:
    """The canopy's state, and how far it entered the forecast."""
    if (state := forecast.canopy) is None:
        return []
    lines = [phrase("canopy.hidden")]
    if state.seen:
        shares = {"seen": facts.percent(state.seen), "cover": facts.percent(state.cover)}
        lines = [
            phrase(
                "canopy.state",
                ndvi=facts.number(state.ndvi, 2),
                count=round(state.age_days),
                **shares,
            )
        ]
    if state.seen >= 0.5 and state.past_ndvi:
        usual = facts.number(float(np.mean(state.past_ndvi)), 2)
        lines.append(phrase("canopy.past", ndvi=usual, count=len(state.past_ndvi)))
    if not (forecast.card and forecast.card.model.canopy):
        lines.append(phrase("canopy.unused"))
    elif (hidden := forecast.advice["weather_only_share"]).count():
        lines.append(phrase("canopy.used", share=facts.percent(hidden.mean())))
    return lines


def trust(forecast: DiseaseForecast, record: pd.DataFrame | None) -> list[Text]:
    forecaster, card = forecast.forecaster, forecast.card
    name = forecaster.model.name
    if card is None:
        credit = getattr(forecaster.model, "credit", None)
        about = facts.words(credit) if credit else phrase("model.untrained")
        evidence = getattr(forecaster.model, "evidence", UNCHECKED)
        if forecast.policy and evidence != UNCHECKED:  # an index has it among its notes
            about = facts.joined([about, facts.words(evidence)])
        return [about, *_classes(forecast), *_record(forecast, record)]
    rate = facts.chance(card.model.blend.base_rate)
    years = {"first": card.seasons[0], "last": card.seasons[-1]}
    fitted = phrase(
        "model.trained",
        name=name,
        surveys=card.surveys,
        rate=rate,
        epidemic=str(card.epidemic),
        **years,
    )
    skill = _skill(forecast, card) if card.tested_across_seasons else [phrase("model.few_seasons")]
    lines = [facts.joined([fitted, *_classes(forecast)]), *skill]
    other = forecast.cases[forecast.cases["model"] != name].dropna(subset="probability")
    if len(other):
        low, high = (facts.chance(chance) for chance in other["probability"].agg(["min", "max"]))
        lines.append(phrase("model.alongside", name=other["model"].iloc[0], low=low, high=high))
    if card.model.reads_nearby:
        lines.append(phrase("model.nearby"))
    if card.model.thresholds and not card.model.uses_resistance:
        lines.append(phrase("model.no_variety"))
    return [*lines, *_record(forecast, record)]


def _classes(forecast: DiseaseForecast) -> list[Text]:
    if forecast.policy is None or forecast.policy.model.thresholds is None:
        return []
    moderate, high = map(facts.chance, forecast.policy.model.thresholds)
    return [phrase("model.classes", moderate=moderate, high=high)]


def _skill(forecast: DiseaseForecast, card: ModelCard) -> list[Text]:
    """The score at the headline's own lead and source of later weather, then the upper bound."""
    lines = []
    if today := forecast.skill_today():
        ahead, skill = phrase(f"model.{today[0]}"), today[1]
        if skill is None or skill.lead is None:
            lines.append(phrase("model.untested", source=ahead))
        else:
            when = "before" if skill.lead > 0 else "after" if skill.lead else "at"
            lead, scores = phrase(f"model.{when}", count=abs(skill.lead)), _scores(skill)
            lines.append(
                phrase("model.at_lead", source=ahead, scores=scores, lead=lead, surveys=skill.rows)
            )
    if upper := skill_at(card.skills, "observed", 0):
        lines.append(phrase("model.hindsight", scores=_scores(upper)))
    return lines


def _scores(skill: Skill) -> Text:
    right, low, high = (round(100 * share) for share in skill.auc)
    scores = phrase("model.scores", right=right, low=low, high=high)
    return scores if skill.skilful else facts.joined([scores, phrase("model.no_skill")])


def _record(forecast: DiseaseForecast, record: pd.DataFrame | None) -> list[Text]:
    if forecast.disease.index:
        return []
    if record is None or (record := record[record["lead"] == 0]).empty:
        return [phrase("record.none")]
    return [
        phrase("record.counts", kind=phrase(f"record.{kind}"), **_counts(rows))
        for kind, rows in record.groupby("kind")
    ]


def _counts(verified: pd.DataFrame) -> dict[str, int]:
    return {name: count for name, count in outcomes(verified).items() if isinstance(count, int)}


def filled_days(forecasts: Sequence[DiseaseForecast]) -> list[Text]:
    """The most that any of these diseases had filled, said once for them all."""
    tables = [table for each in forecasts for table in (each.districts, each.advice)]
    most = pd.Series([table["filled_days"].max() for table in tables], dtype=float).max()
    return [phrase("gap.filled", count=int(np.ceil(most - 1e-6)))] if most > 0 else []


def crop_gaps(forecast: DiseaseForecast) -> list[Text]:
    disease, table = forecast.disease, forecast.districts
    table = table[table["status"] != "no_crop"]
    lines = []
    affected = {
        "partial": table[disease.output].notna() & (table["covered_share"] < 0.99),
        "unknown_area": table["crop_ha"].isna(),
    }
    if not disease.index:
        if forecast.forecaster.season.crop.kind.development:
            affected["usual_date"] = table["flowering_basis"] == "usual_date"
        affected["scouts"] = table["flowering_basis"] == "scouts"
        affected["undated"] = table["flowering"].isna()
    for key, rows in affected.items():
        if rows.any():
            where = facts.where(table["district"][rows], len(table))
            lines.append(phrase(f"gap.{key}", where=where))
    return lines


def weather_gaps(weather: WeatherSummary, sources: Sequence[SourceNote], issue: int) -> list[Text]:
    """What reported by day ``issue``, and what did not."""
    lines = [phrase("source.reporting", count=len(weather.reporting))]
    if weather.last_observed is not None and weather.last_observed < issue - 1:
        lines.append(
            phrase(
                "source.last_observed", date=facts.day(as_date(weather.last_observed), year=True)
            )
        )
    if weather.reporting and weather.unobserved:
        lines.append(phrase("source.unobserved", names=facts.variables(weather.unobserved)))
    if weather.dropped:
        lines.append(phrase("source.dropped", count=weather.dropped))
    if weather.silent:
        lines.append(phrase("source.silent", names=facts.names(weather.silent)))
    if weather.from_reanalysis:
        lines.append(phrase("source.reanalysis", names=facts.variables(weather.from_reanalysis)))
    for note in sources:
        lines += _source_gaps(note, issue)
    if weather.forecast_issued is None:
        lines.append(phrase("source.no_forecast"))
    elif age := issue - weather.forecast_issued:
        key = "source.old_forecast" if age <= FORECAST_LIFE_DAYS else "source.stale_forecast"
        lines.append(phrase(key, date=facts.day(as_date(weather.forecast_issued), year=True)))
    return lines


def _source_gaps(note: SourceNote, issue: int) -> list[Text]:
    lines, name = [], note.name
    if note.failed:
        lines.append(phrase("source.failed", name=name, date=facts.day(note.failed, year=True)))
    elif note.skipped:
        lines.append(phrase("source.skipped", name=name, count=note.skipped))
    if note.kind not in _OLD_AFTER_DAYS:  # the forecast's age has its own line
        return lines
    what = "image" if note.kind in ("imagery", "modis") else "source"
    if note.last is None:
        lines += [] if note.failed else [phrase(f"source.{what}_empty", name=name)]
    elif note.last < as_date(issue - _OLD_AFTER_DAYS[note.kind]):
        lines.append(phrase(f"source.{what}_old", name=name, date=facts.day(note.last, year=True)))
    return lines
