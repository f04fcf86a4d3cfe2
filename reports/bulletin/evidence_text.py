"""What stands behind the advice: the model's factors, its skill and record, and gaps."""

import numpy as np

from forecast.arrays import day_numbers
from forecast.factors import MEASURES, SPAN
from forecast.forecaster import ProbabilityForecaster
from forecast.models.card import ModelCard
from forecast.models.skill import Skill, Source, skill_at
from forecast.outcome import Outcome
from forecast.verification import outcomes
from reports.bulletin.advice_text import leading
from reports.bulletin.wording import Wording


def key_factors(outcome: Outcome, say: Wording) -> list[list[str]]:
    """Each one's label, its mean over the fields advised today, and its mean in the surveys."""
    if not isinstance(outcome.forecaster, ProbabilityForecaster):
        return []
    model, rows = outcome.forecaster.model, []
    for factor in model.key_factors:
        today = outcome.advice[factor.name].mean() if factor.name in outcome.advice else np.nan
        typical = (
            outcome.card.model.typical[model.factors.index(factor)] if outcome.card else np.nan
        )
        unit = MEASURES[factor.measure].unit
        unit = say("table.days") if unit == "days" else unit
        values = (
            "–" if np.isnan(v) else f"{say.number(v, '.1f')} {unit}" for v in (today, typical)
        )
        rows.append([say.factor(factor), *values])
    return rows


def against_past(outcome: Outcome, say: Wording) -> list[str]:
    past, today = outcome.past, outcome.today
    if not len(past) or np.isnan(today) or outcome.forecaster.thresholds is None:
        return []
    chances = {"today": today, "low": past.min(), "high": past.max()}
    said = {name: say.chance(chance) for name, chance in chances.items()}
    return [say("past.compared", count=len(past), lower=int((past < today).sum()), **said)]


def canopy(outcome: Outcome, say: Wording) -> list[str]:
    """The canopy's state, and how far it entered the forecast."""
    if (state := outcome.canopy) is None:
        return []
    lines, table = [say("canopy.hidden")], outcome.districts
    if state.seen:
        shares = {"seen": f"{state.seen:.0%}", "cover": f"{state.cover:.0%}"}
        lines = [
            say(
                "canopy.state",
                ndvi=say.number(state.ndvi, ".2f"),
                count=round(state.age_days),
                **shares,
            )
        ]
    if state.seen >= 0.5 and state.past_ndvi:
        usual = say.number(float(np.mean(state.past_ndvi)), ".2f")
        lines.append(say("canopy.past", ndvi=usual, count=len(state.past_ndvi)))
    if not (outcome.card and outcome.card.model.canopy):
        lines.append(say("canopy.unused"))
    elif (hidden := outcome.advice["weather_only_share"]).count():
        lines.append(say("canopy.used", share=f"{hidden.mean():.0%}"))
    if (table["flowering_basis"] == "green_up").any():
        lines.append(say("canopy.green_up"))
    return lines


def trust(outcome: Outcome, say: Wording) -> list[str]:
    forecaster, card = outcome.forecaster, outcome.card
    name = forecaster.model_name
    if card is None:
        return [say(f"model.{name}"), *_classes(outcome, say), *_record(outcome, say)]
    rate, years = (
        say.chance(card.model.blend.base_rate),
        {"first": card.seasons[0], "last": card.seasons[-1]},
    )
    fitted = say(
        "model.trained", name=name, surveys=card.surveys, rate=rate, epidemic=card.epidemic, **years
    )
    skill = _skill(outcome, card, say) if card.tested_across_seasons else [say("model.few_seasons")]
    lines = [" ".join([fitted, *_classes(outcome, say)]), *skill]
    other = outcome.cases[outcome.cases["model"] != name].dropna(subset="probability")
    if len(other):
        low, high = (say.chance(chance) for chance in other["probability"].agg(["min", "max"]))
        lines.append(say("model.alongside", name=other["model"].iloc[0], low=low, high=high))
    if card.model.thresholds and not card.model.uses_resistance:
        lines.append(say("model.no_variety"))
    return [*lines, *_record(outcome, say)]


def _classes(outcome: Outcome, say: Wording) -> list[str]:
    if outcome.forecaster.disease.index or outcome.forecaster.thresholds is None:
        return []
    moderate, high = map(say.chance, outcome.forecaster.thresholds)
    return [say("model.classes", moderate=moderate, high=high)]


def _skill(outcome: Outcome, card: ModelCard, say: Wording) -> list[str]:
    """The score at the headline's own lead and source of future weather, then the upper bound."""
    lines, cases = [], leading(outcome).dropna(subset="probability")
    if len(cases) and cases["unobserved_share"].median() > 0:
        seasonal = (cases["status"] == "outlook").mean() >= 0.5
        source: Source = "forecast"
        if seasonal or not outcome.forecaster.future.forecast.members:
            source = "past_seasons"
        lead = float(np.median(day_numbers(cases["flowering"]))) - outcome.forecaster.issue
        skill, ahead = (
            skill_at(card.skills, source, min(lead, -int(SPAN[0]))),
            say(f"model.{source}"),
        )
        if skill is None or skill.lead is None:
            lines.append(say("model.untested", source=ahead))
        else:
            when = "before" if skill.lead > 0 else "after" if skill.lead else "at"
            tested = {"lead": say(f"model.{when}", count=abs(skill.lead)), "surveys": skill.surveys}
            lines.append(say("model.at_lead", source=ahead, scores=_scores(skill, say), **tested))
    if upper := skill_at(card.skills, "observed", 0):
        lines += [say("model.hindsight", scores=_scores(upper, say)), say("model.key")]
    return lines


def _scores(skill: Skill, say: Wording) -> str:
    auc, low, high, brier = (say.number(n, ".2f") for n in (*skill.auc, skill.brier_skill.value))
    scores = say("model.scores", auc=auc, low=low, high=high, brier=brier)
    return scores if skill.brier_skill.value > 0 else f"{scores} {say('model.no_skill')}"


def _record(outcome: Outcome, say: Wording) -> list[str]:
    if outcome.forecaster.disease.index:
        return []
    record = outcome.record
    if record is None or (record := record[record["lead"] == 0]).empty:
        return [say("record.none")]
    return [
        say("record.counts", kind=say(f"record.{kind}"), **outcomes(rows))
        for kind, rows in record.groupby("kind")
    ]


def crop_gaps(outcome: Outcome, say: Wording) -> list[str]:
    table, disease = (
        outcome.districts[outcome.districts["status"] != "no_crop"],
        outcome.forecaster.disease,
    )
    lines = []
    if (filled := np.fmax(table["filled_days"].max(), outcome.advice["filled_days"].max())) > 0:
        lines.append(say("gap.filled", count=int(np.ceil(filled - 1e-6))))
    affected = {
        "partial": table[disease.output].notna() & (table["covered_share"] < 0.99),
        "unknown_area": table["crop_ha"].isna(),
    }
    if not disease.index:
        affected["usual_date"] = (table["flowering_basis"] == "usual_date") & (
            disease.crop == "wheat"
        )
        affected["scouts"] = table["flowering_basis"] == "scouts"
        affected["undated"] = table["flowering"].isna()
    elif "rust_hours" in disease.index.variables:
        affected["hourly"] = table["status"] == "no_data"
    for key, rows in affected.items():
        if rows.any():
            lines.append(say(f"gap.{key}", where=say.where(table["district"][rows], len(table))))
    return lines
