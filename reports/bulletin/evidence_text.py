"""What stands behind the advice: the model's factors, its skill, and the gaps in the data."""

import numpy as np

from forecast.arrays import day_numbers
from forecast.factors import MEASURES, RESISTANCE_LABEL, SPAN
from forecast.models.base import Skill, Source, skill_at
from forecast.models.card import ModelCard
from forecast.outcome import Outcome
from reports.bulletin.advice_text import leading
from reports.bulletin.wording import Wording


def drivers(outcome: Outcome) -> list[list[str]]:
    """Each factor's label, weight, and mean over the fields that the advice speaks to."""
    values = {RESISTANCE_LABEL: outcome.forecaster.variety}
    for factor in outcome.forecaster.model.factors:
        mean, unit = outcome.advice[factor.name].mean(), MEASURES[factor.measure].unit
        values[factor.label] = "–" if np.isnan(mean) else f"{mean:.1f} {unit}"
    weights = outcome.card.model.weights if outcome.card else dict.fromkeys(values, np.nan)
    return [
        [label[0].upper() + label[1:], "" if np.isnan(weight) else f"{weight:.0%}", values[label]]
        for label, weight in sorted(weights.items(), key=lambda pair: -pair[1])
    ]


def trust(outcome: Outcome, say: Wording) -> list[str]:
    model, card = outcome.forecaster.model, outcome.card
    moderate, high = (f"{threshold:.0%}" for threshold in model.thresholds)
    classes = say("model.classes", moderate=moderate, high=high)
    if card is None:
        return [say("model.published", name=model.name), classes]
    fitted = say(
        "model.trained",
        name=model.name,
        surveys=len(card.model.epidemic),
        first=card.seasons[0],
        last=card.seasons[-1],
        rate=f"{np.mean(card.model.epidemic):.0%}",
        epidemic=card.epidemic,
    )
    skill = _skill(outcome, card, say) if card.tested_across_seasons else [say("model.few_seasons")]
    lines = [f"{fitted} {classes}", *skill]
    return lines if card.model.uses_resistance else [*lines, say("model.no_variety")]


def _skill(outcome: Outcome, card: ModelCard, say: Wording) -> list[str]:
    """The score at the headline's own lead and source of future weather, then the upper bound."""
    lines, cases = [], leading(outcome).dropna(subset="probability")
    if len(cases) and cases["unobserved_share"].median() > 0:
        seasonal = (cases["status"] == "outlook").mean() >= 0.5
        source: Source = "forecast"
        if seasonal or not outcome.forecaster.future.forecast.members:
            source = "past_seasons"
        lead = np.median(day_numbers(cases["flowering"])) - outcome.forecaster.issue
        skill = skill_at(card.skills, source, float(min(lead, -SPAN[0])))
        if skill is None or skill.lead is None:
            lines.append(say("model.untested", source=say(f"model.{source}")))
        else:
            when = "before" if skill.lead > 0 else "after" if skill.lead else "at"
            lines.append(
                say(
                    "model.at_lead",
                    lead=say(f"model.{when}", count=abs(skill.lead)),
                    source=say(f"model.{source}"),
                    surveys=skill.surveys,
                    scores=_scores(skill, say),
                )
            )
    if upper := skill_at(card.skills, "observed", 0):
        lines += [say("model.hindsight", scores=_scores(upper, say)), say("model.key")]
    return lines


def _scores(skill: Skill, say: Wording) -> str:
    numbers = (skill.auc, skill.auc_low, skill.auc_high, skill.brier_skill)
    auc, low, high, brier = (f"{number:.2f}".replace("-", "−") for number in numbers)
    scores = say("model.scores", auc=auc, low=low, high=high, brier=brier)
    return scores if skill.brier_skill > 0 else f"{scores} {say('model.no_skill')}"


def crop_gaps(outcome: Outcome, say: Wording) -> list[str]:
    table = outcome.districts[outcome.districts["status"] != "no_crop"]
    lines = []
    if (filled := np.fmax(table["filled_days"].max(), outcome.advice["filled_days"].max())) > 0:
        lines.append(say("gap.filled", count=int(np.ceil(filled - 1e-6))))
    affected = {
        "partial": table["probability"].notna() & (table["covered_share"] < 0.99),
        "unknown_area": table["crop_ha"].isna(),
        "usual_date": table["flowering_basis"] == "usual_date",
        "scouts": table["flowering_basis"] == "scouts",
        "undated": table["flowering"].isna(),
    }
    for key, rows in affected.items():
        if rows.any():
            lines.append(say(f"gap.{key}", where=say.where(table["district"][rows], len(table))))
    modelled = (table["flowering_basis"] == "thermal_time").any()
    if modelled and outcome.forecaster.stage_model.season.usual_flowering is None:
        lines.append(say("gap.untuned"))
    return lines
