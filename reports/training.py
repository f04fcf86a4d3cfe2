"""The report of training, on surveys or on any table: scores, candidates and weights."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from forecast.arrays import Ints, percent
from forecast.diseases.economics import Spray
from forecast.learning.evaluation import RANDOM_SPLITS, Evaluation, HeldOutBy
from forecast.learning.predictors import UPDATED
from forecast.learning.scores import Estimate, HeldOut, Skill
from forecast.risk.trained import ModelCard
from forecast.tables import SCORES
from forecast.training.fitting import Comparison, Training
from forecast.training.replay import SIMULATED
from reports.drawing import drawing_fonts, open_frame
from reports.report import Report, interval

_SOURCES = {
    "observed": "observed (an upper bound)",
    "past_seasons": "past seasons",
    "forecast": "weather forecast",
    SIMULATED: "SIMULATED weather forecast",
}

_NAMES = ("AUC", "Brier skill", "Accuracy", "F1", "Kappa")

_HELD_OUT = {
    "season": "Each season held out",
    "block": "Each block of space held out",
    "group": "Each group held out",
    "row": "Random rows held out (optimistic)",
}

_BLUE, _ORANGE, _GREY = "#1f4e79", "#d9822b", "#8a919b"


def training_report(
    card: ModelCard,
    training: Training,
    left_out: Mapping[str, int],
    *,
    synthetic: bool,
    service_notes: Sequence[str] = (),
) -> Report:
    """The report of a ``training``, and of the ``card`` that it made.

    ``left_out`` counts the surveys that never reached training, by reason. ``synthetic`` labels the
    data as invented. ``service_notes`` are sentences on which model runs use, and come first.
    """
    model, differences = card.model, training.differences
    left_out = {**left_out, **training.left_out}
    from_stations = int(training.surveyed.weather.from_stations.sum())
    report = Report(
        f"{card.disease}: trained on what was known before {card.before}",
        banner="SYNTHETIC DATA. These scores say nothing about real crops." * synthetic,
    )
    report.say(*service_notes)
    report.say(
        f"{card.surveys} surveys in {len(card.seasons)} season{'s' * (len(card.seasons) > 1)}",
        f"({card.seasons[0]} to",
        f"{card.seasons[-1]}); {percent(model.blend.base_rate)} are epidemics ({card.epidemic}).",
        f"The stations, or reanalysis standing in for them, gave the weather of {from_stations}.",
        "survey_weather gave the rest." * (from_stations < card.surveys),
        f"Runs from {card.known_from} on can use the model. Its name is {card.id}.",
        *(f"Left out, {reason}: {count}." for reason, count in left_out.items() if count),
        "With under three seasons, it is untested across seasons."
        * (not card.tested_across_seasons),
    )
    if training.unfilled:
        report.say("These gaps in the weather could not be filled, so their surveys are left out:")
        report.bullets(training.unfilled)
    if filled := training.surveyed.describe_gaps():
        report.say(
            "These gaps were filled as a run fills them, from the weather forecast or else from",
            "past seasons, and their surveys are kept:",
        )
        report.bullets(filled)
    weights: dict[str, float] = {}
    for label, weight in zip(model.labels, model.weights.tolist(), strict=True):
        weights[label] = weights.get(label, 0) + weight
    add_evaluation(report, training.evaluation, training.held_out_by, weights)
    if model.fallback and training.weather_only:
        report.say(
            f"Where no image shows the canopy, {model.fallback.name} forecasts from weather.",
            f"On its own that scores AUC {interval(training.weather_only.auc)} and Brier skill",
            f"{interval(training.weather_only.brier_skill)}.",
            "The candidates above read the canopy too.",
        )
    for name in training.barred:
        report.say(f"{name} did not compete: it may have been fitted to these very surveys.")

    if training.shipped and UPDATED in training.evaluation.candidates:
        report.say(
            f"The candidate called updated is the shipped model, {training.shipped.name}, as these",
            "surveys move it. It starts from a fit to trials that cannot include them.",
            "With under three seasons it is the default: other models could learn one year's luck."
            * (not card.tested_across_seasons),
        )
    report.say(
        f"{percent(training.severity_covered)} of the surveys lay within the interval of",
        "severity that their held-out chance gives. It is meant to hold 80%.",
    )

    if training.comparison:
        _add_comparison(report, card, training, training.comparison)

    report.heading("Skill by days before flowering")
    report.say(
        "The scores above use observed weather, which no forecast has. Here the days from the",
        "issue date on are filled as a run would fill them. Flowering dates are taken as known.",
        "A lead that is not listed could not be tested. Runs keep only a share of a forecast's",
        "distance from the usual one: the share that came true here. The scores allow for that.",
        "This model has not earned the right to advise against spraying."
        * bool(training.policy.flaw),
    )
    kept: dict[object, float] = {(each.source, each.lead): each.share for each in model.trust}
    report.table(
        ["Weather ahead", "Days before", "Surveys", "AUC", "Brier skill", "Share kept"],
        [
            (
                _SOURCES[s.source],
                "" if s.lead is None else s.lead,
                s.rows,
                interval(s.auc),
                interval(s.brier_skill),
                percent(kept.get((s.source, s.lead), 1)),
            )
            for s in card.skills
        ],
    )
    if card.skills[1:]:
        report.figure(_by_lead_figure(card.skills))

    if len(training.by_day):
        _add_days(report, training.by_day)
    if training.policy.spray:
        _add_returns(report, training, training.policy.spray)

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


def _add_comparison(
    report: Report, card: ModelCard, training: Training, comparison: Comparison
) -> None:
    older, seen = comparison.in_service, comparison.seen
    report.heading("Beside the model in service")
    if isinstance(older, ModelCard):
        report.say(
            f"In service until now: {older.id} ({older.model.name}). It learnt from",
            f"{older.surveys} surveys of {', '.join(map(str, older.seasons))}.",
            f"Of the {len(seen)} surveys here, {seen.sum()} are from those seasons, and count as",
            "seen by it.",
            f"It took an epidemic to be {older.epidemic}, but is scored on {card.epidemic}."
            * (older.epidemic != card.epidemic),
        )
    else:
        report.say(
            f"In service until now: {older.name}, which was not trained here. It is scored as a",
            f"run on {card.known_from} would set it for this region. Of the {len(seen)} surveys",
            f"here, {seen.sum() or 'none'} could be among its own data. Whatever it was made",
            f"for, it is scored on {card.epidemic}.",
        )
    if comparison.chances is None:
        report.say("It reads weather that this training did not gather, so it cannot be scored.")
        return

    scored = np.isfinite(comparison.chances.probability)
    report.say(
        "Both are scored on the same surveys, with observed weather, against one base rate.",
        "The new scores are those of the whole procedure, from fits that had not seen the survey.",
        f"Left out of both, since the older model has no answer for them: {(~scored).sum()}."
        * (not scored.all()),
        "On surveys that it has seen, the older model looks better than it is." * bool(seen.any()),
        "Only the unseen surveys compare the two fairly." * bool(seen.any() and not seen.all()),
        "One season is new to it. Without that season both learnt from much the same surveys, so"
        " under the same settings they score alike there."
        * (isinstance(older, ModelCard) and len(set(card.seasons) - set(older.seasons)) == 1),
        "No survey is new to it, so these scores cannot say which is better." * bool(seen.all()),
    )
    rows = []
    for surveys, label, older_is_held_out in (
        (scored & ~seen, "unseen", "Yes, never seen"),
        (scored & seen, "seen", "No (optimistic)"),
    ):
        for name, held_out, chances in (
            ("New", _HELD_OUT[training.held_out_by], training.evaluation.held_out),
            ("In service", older_is_held_out, comparison.chances),
        ):
            if surveys.any():
                scores = _compared_scores(chances[surveys], comparison.groups[surveys])
                rows.append([f"{surveys.sum()} {label}", name, held_out, *scores])
    header = ["Surveys", "Model", "Held out", "Epidemics", "Mean chance", "AUC", "Brier skill"]
    report.table(header, rows)


def _compared_scores(chances: HeldOut, groups: Ints) -> list[str]:
    shares = [percent(chances.y.mean()), percent(chances.probability.mean())]
    if skill := Skill.of(chances, groups):
        return [*shares, interval(skill.auc), interval(skill.brier_skill)]
    return [*shares, *["too few surveys" if np.ptp(chances.y) else "all of one class"] * 2]


def _add_days(report: Report, by_day: pd.DataFrame) -> None:
    costs = [each["cost"] for each in by_day["returns"].iloc[0]]
    report.heading("Skill and net return by day of decision")
    report.say(
        "Had every field been decided so many days after it began to flower.",
        "At each cost, a field is sprayed if its chance reaches the break-even. The figure is what"
        " that earns in kg/ha, then its lead over the better of always and never spraying, ± a"
        " standard error. A late spray is taken to work as well as an early one." * bool(costs),
    )
    if (by_day["source"] == SIMULATED).any():
        report.say(
            "Too few surveys have a real weather forecast, so the rows marked SIMULATED blur the",
            "true weather to the usual skill of one. They show what a forecast could be worth.",
            "They test none, and runs make no use of them.",
        )
    rows = [
        [
            _SOURCES[row.source],
            row.day,
            row.surveys,
            interval(row.skill.auc),
            interval(row.skill.brier_skill),
            *(
                f"{round(each['advised'])} ({round(each['gain']):+d} ± {each['gain_error']:.0f})"
                for each in row.returns
            ),
        ]
        for row in by_day.itertuples()
    ]
    header = ["Weather ahead", "Day", "Surveys", "AUC", "Brier skill"]
    report.table([*header, *(f"At a cost of {cost:.0f}" for cost in costs)], rows)


def _add_returns(report: Report, training: Training, spray: Spray) -> None:
    assert spray.amounts is not None
    report.heading("Net return by cost")
    report.say(
        "What the advice would have earned, in kg/ha, had each survey been a field that followed",
        "it. Each is judged by a model that had not seen its season, with only the weather known",
        "on the day it began to flower or, if told to wait,",
        f"{training.policy.last_day} days later.",
        "A field with no advice is not sprayed. Each ± is a standard error, by seasons.",
        f"A spray prevents {percent(spray.control)} of the disease, at",
        f"{spray.loss_kg_ha_per_point:g} kg/ha a point, and gains {spray.other_gain_kg_ha:g} kg/ha",
        f"otherwise. The break-even takes {spray.amounts[0]:.1f} points without an epidemic and",
        f"{spray.amounts[1]:.1f} with one. Runs use a cost of {spray.cost_kg_ha:.0f} kg/ha"
        + (", which is assumed: set your own." if spray.assumed else "."),
    )
    header = ["Cost", "Break-even", "Sprayed", "Advice", "Always", "Never", "Knowing the outcome"]
    rows = [
        [
            f"{row.cost:.0f}",
            percent(np.clip(row.break_even, 0, 1)),
            percent(row.sprayed),
            f"{round(row.advised)} ± {row.advised_error:.0f}",
            *(f"{round(kg)}" for kg in (row.always, 0, row.knowing)),
            f"{round(row.gain):+d} ± {row.gain_error:.0f}",
        ]
        for row in training.returns.itertuples()
    ]
    report.table([*header, "Advice less the better of always and never"], rows)


def add_evaluation(
    report: Report, evaluation: Evaluation, by: HeldOutBy, weights: Mapping[str, float]
) -> None:
    """The verdict, the chosen model with its factors' ``weights``, its scores and its rivals'."""
    report.verdict(evaluation.skill, "rows")
    report.heading("Model")
    if evaluation.thresholds is None:
        rate = evaluation.model.base_rate
        report.say(
            f"No model is shown to beat the base rate of {percent(rate)},",
            "so there is no risk class.",
        )
    else:
        moderate, high = evaluation.thresholds
        report.say(
            f"{evaluation.model.name}.",
            f"Risk is moderate from {percent(moderate)}, high from {percent(high)}.",
            "Where a spray has a price, moderate risk begins at its break-even instead.",
        )
    heaviest = sorted(weights.items(), key=lambda pair: -pair[1])[:12]
    if shown := {label: weight for label, weight in heaviest if weight > 0}:
        report.say(f"It reads {len(weights)} factors. The heaviest: {'; '.join(list(shown)[:3])}.")
        report.figure(_weights_figure(shown))

    report.heading("Skill of the whole procedure")
    report.say(
        "Every fold chooses its own model, settings and thresholds. Brier skill is against the",
        "base rate: at 0 or below, the model adds nothing. Accuracy, F1 and kappa take high risk",
        "as the forecast of an epidemic. Intervals are 95%; for the 7:3 splits they are the range.",
    )
    at_random = (
        Estimate(row.mean(), row.min(), row.max())
        for row in np.nan_to_num(evaluation.random_splits)
    )
    report.table(
        ["Score", _HELD_OUT[by], f"{RANDOM_SPLITS} random 7:3 splits (optimistic)"],
        [
            (name, interval(getattr(evaluation.skill, score)), interval(optimistic))
            for name, score, optimistic in zip(_NAMES, SCORES, at_random, strict=True)
        ],
    )
    report.figure(_curves_figure(evaluation.held_out))

    report.heading("Candidates")
    report.say(
        "Each in the same folds. The best of so many looks better than it is.",
        "Pooling folds lowers every AUC, as the base rate's shows: a fold that lacks a bad season",
        "expects less disease.",
    )
    ranked = sorted(evaluation.candidates.items(), key=lambda pair: -pair[1].brier_skill.value)
    report.table(
        ["Candidate", "AUC", "Brier skill"],
        [(name, interval(skill.auc), interval(skill.brier_skill)) for name, skill in ranked],
    )


def _curves_figure(held_out: HeldOut) -> Figure:
    """ROC and reliability. Each reliability point is a fifth of the rows, ± a standard error."""
    held_out = held_out[np.isfinite(held_out.probability)]
    figure = Figure(figsize=(7, 3.1), layout="constrained")
    roc, reliability = figure.subplots(1, 2)
    roc.plot(*roc_curve(held_out.y, held_out.probability)[:2], color=_BLUE)
    _dress(roc, "ROC, held out", "Share of healthy fields warned", "Share of epidemics warned")
    for rows in np.array_split(np.argsort(held_out.probability), 5):
        rate = held_out.y[rows].mean()
        error = np.sqrt(rate * (1 - rate) / len(rows))
        reliability.errorbar(held_out.probability[rows].mean(), rate, error, fmt="o", color=_BLUE)
    _dress(
        reliability, "Reliability, held out", "Forecast probability", "Share that were epidemics"
    )
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], ":", color=_GREY)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure


def _weights_figure(by_label: Mapping[str, float]) -> Figure:
    figure = Figure(figsize=(7, 0.8 + 0.19 * len(by_label)), layout="constrained")
    axes, rows = figure.subplots(), range(len(by_label))
    axes.barh(rows, list(by_label.values()), color=_BLUE)
    fonts = drawing_fonts("".join(by_label))
    axes.set_yticks(rows, [label[:80] for label in by_label], family=fonts, parse_math=False)
    axes.invert_yaxis()
    _dress(axes, "Heaviest factors", "Share of the model's weight", "")
    return figure


def _by_lead_figure(skills: Sequence[Skill]) -> Figure:
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    panels = {"auc": ("AUC", 0.5), "brier_skill": ("Brier skill", 0)}
    for axes, (score, (title, useless)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.axhline(useless, color=_GREY, linestyle=":")
        axes.axhline(
            getattr(skills[0], score).value, color="black", lw=0.8, label=_SOURCES["observed"]
        )
        for source, colour in (("forecast", _BLUE), ("past_seasons", _ORANGE)):
            if of_source := [skill for skill in skills if skill.source == source]:
                leads = np.array([skill.lead for skill in of_source])
                value, low, high = np.transpose([getattr(skill, score) for skill in of_source])
                axes.plot(leads, value, marker="o", ms=3, color=colour, label=_SOURCES[source])
                axes.fill_between(leads, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.invert_xaxis()
        _dress(axes, title, "Days before flowering", "")
    handles = axes.get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure


def _dress(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, loc="left", size=9)
    axes.set_xlabel(x, size=8)
    axes.set_ylabel(y, size=8)
    open_frame(axes)
