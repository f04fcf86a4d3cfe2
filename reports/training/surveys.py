"""The report that ``train`` writes beside a model."""

from collections.abc import Mapping

import pandas as pd

from forecast.models.card import ModelCard
from forecast.training.fit import Training
from reports.report import Report
from reports.training import figures
from reports.training.evaluation import add_evaluation, interval

_SOURCES = {
    "observed": "observed (an upper bound)",
    "past_seasons": "past seasons",
    "forecast": "weather forecast",
}


def training_report(
    card: ModelCard,
    training: Training,
    from_stations: int,
    left_out: Mapping[str, int],
    differences: pd.DataFrame,
    *,
    synthetic: bool,
) -> Report:
    report, model = (
        Report(f"{card.disease}: trained on what was known before {card.before}"),
        card.model,
    )
    report.say("SYNTHETIC DATA. These scores say nothing about real crops." * synthetic)
    report.say(
        f"{card.surveys} surveys in {len(card.seasons)} seasons ({card.seasons[0]} to",
        f"{card.seasons[-1]}); {model.blend.base_rate:.0%} are epidemics ({card.epidemic}).",
        f"The stations gave the weather of {from_stations}.",
        "survey_weather gave the rest." * (from_stations < card.surveys),
        f"Runs from {card.known_from} on can use the model.",
        *(f"Left out, {reason}: {count}." for reason, count in left_out.items() if count),
        "With under three seasons, it is untested across seasons."
        * (not card.tested_across_seasons),
    )
    labels = [factor.label for factor in model.factors] + ["variety resistance"]
    weights: dict[str, float] = {}
    for label, weight in zip(labels, model.weights.tolist(), strict=False):
        weights[label] = weights.get(label, 0) + weight
    add_evaluation(report, training.evaluation, training.held_out_by, weights)
    for name in training.barred:
        report.say(f"{name} did not compete: it may have been fitted to these very surveys.")

    report.heading("Skill by days before flowering")
    report.say(
        "The scores above use observed weather, which no forecast has. Here the days from the",
        "issue date on are filled as a run would fill them. Flowering dates are taken as known.",
        "A lead that is not listed could not be tested.",
    )
    report.table(
        ["Weather ahead", "Days before", "Surveys", "AUC", "Brier skill"],
        [
            (
                _SOURCES[s.source],
                "" if s.lead is None else s.lead,
                s.surveys,
                interval(s.auc),
                interval(s.brier_skill),
            )
            for s in card.skills
        ],
    )
    if card.skills[1:]:
        report.figure(figures.by_lead(card.skills, _SOURCES))

    if not differences.empty:
        report.heading("survey_weather against the stations")
        report.say(
            "Bias is survey_weather less the stations. A day shift of +1 means that survey_weather",
            "runs a day later. Runs use the stations, so either one carries into the forecast.",
        )
        report.table(
            ["Year", "Variable", "Days", "Bias", "Day shift"],
            [
                (row.year, row.variable, row.days, f"{row.bias:+.2f}", f"{row.day_shift:+d}")
                for row in differences.itertuples()
            ],
        )
    elif from_stations < card.surveys:
        report.say("No survey has both kinds of weather, so their bias and day shift are unknown.")
    return report
