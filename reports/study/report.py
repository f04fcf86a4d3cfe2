"""The report of a study, in the order of the head blight paper's results."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from forecast.arrays import as_date, percent
from forecast.errors import some
from forecast.learning.evaluation import RANDOM_SPLITS
from forecast.learning.labelled import left_out_sentences
from forecast.learning.predictors import AUTO
from forecast.learning.scores import Scores
from forecast.study.analysis import OURS, Study
from forecast.study.maps import BEYOND, CROP, SEVERITY, WEATHER_ONLY, Maps
from forecast.study.models import K_FOLDS, PLAIN, WEIGHTED
from forecast.study.protocols import Result
from forecast.study.visit import Visit
from forecast.training.dictionary import meaning, paper_name
from reports.report import Report, interval, missed_classes
from reports.study.figures import MODEL_NAMES, short_names
from reports.typesetting import missing_font

SYNTHETIC = "SYNTHETIC DATA. It tests the workflow, and supports no claim of skill."

_SCORES = {"accuracy": "Accuracy", "f1": "F1", "auc": "AUC"}
_PROTOCOLS = {
    "paper": "The paper's",
    "random": "Selection in splits",
    "spatial": "Selection in blocks",
}
_MOST_DISTRICTS = 30


def study_report(
    study: Study, maps: Maps, figures: Mapping[str, Figure], region: str, *, synthetic: bool
) -> Report:
    """``figures`` are those of ``study_figures``, and ``region`` is the region's name."""
    report = Report(
        f"{study.disease.name.en} in {region}: the surveys of {study.visit.plan.dates}",
        banner=SYNTHETIC * synthetic,
    )
    report.say(
        "This repeats the study in “Combining Disease Mechanism and Machine Learning to Predict",
        "Wheat Fusarium Head Blight” (the paper). It describes one visit in one season. It is no",
        "forecast, and says nothing of another season.",
    )
    if "spatial" in study.trials:
        skill = study.result("spatial", WEIGHTED).skill
        assert skill is not None
        report.verdict(skill, "synthetic surveys" if synthetic else "surveys")
        report.say(
            "That verdict is on Logistic-KNN, with blocks of space held out.",
            "Synthetic data supports no claim of skill on real crops." * synthetic,
        )
    else:
        report.say(
            "Skill could not be tested: all the infected surveys, or all the healthy ones, lie in",
            "one block of space. The scores below come from random splits, and are optimistic.",
        )
    _add_data(report, study)
    _add_factors(report, study, figures["weights"])
    _add_k(report, study)
    _add_papers_scores(report, study, figures["roc"])
    _add_stricter_scores(report, study)
    _add_maps(report, study, maps, figures)
    _add_severity(report, study, maps, figures)
    names = "".join([report.title, *maps.region.districts["name"]])
    report.say(missing_font(names) or "", small=True)
    return report


def _add_data(report: Report, study: Study) -> None:
    visit = study.visit
    count, infected = len(visit.surveys), int(visit.surveys["epidemic"].sum())
    report.heading("Surveys and factors (the paper's sections 2.1 and 2.2.1)")
    report.say(
        f"{count} surveys, of which {infected} are infected ({study.epidemic}).",
        *left_out_sentences(visit.left_out),
        f"Ordinary kriging of the stations gave the weather of {visit.from_stations}.",
        "survey_weather gave the rest." * (visit.from_stations < count),
        f"{visit.own_dates} are dated by their own flowering, sowing or scouts."
        * bool(visit.own_dates),
        "As in the paper, fields with no date of their own share one: flowering on",
        f"{as_date(visit.flowering[-1])}. The surveyed fields head on {_span(visit, 'heading')}.",
    )
    canopy = f"{len(visit.canopy)} of the canopy."
    if not visit.canopy:
        lack = "no scene shows half of the surveys" if visit.scenes else "there are no scenes"
        canopy = f"none of the canopy, since {lack}."
    report.say(
        f"The selection was offered {len(visit.weather)} factors of the weather and {canopy}",
        *_timing(study),
    )


def _span(visit: Visit, stage: str) -> str:
    first, last = as_date(visit.fields.stage(stage).min()), as_date(visit.fields.stage(stage).max())
    return str(first) if first == last else f"days from {first} to {last}"


def _timing(study: Study) -> list[str]:
    """What was read from after the survey, if anything."""
    visit, day = study.visit, study.visit.plan.first
    if not visit.plan.hindsight:
        withheld = (
            f"{visit.withheld} more factors were withheld: their windows reach it, or have gaps."
        )
        return [f"No weather or scene from {day} on was used.", withheld * bool(visit.withheld)]
    later = [
        f"{paper_name(visit.factors[name]) or name} (to {visit.days_read(name)[1]})"
        for name in study.mapped_factors
        if visit.reads_later(name)
    ]
    named = f"Of the factors in any model fitted to all the surveys, these do: {', '.join(later)}."
    offered = sum(map(visit.reads_later, visit.offered[-1]))
    return [
        f"{visit.withheld} more lack weather." * bool(visit.withheld),
        f"In hindsight, weather and scenes from {day} on were allowed, and {offered} of the",
        "factors offered read them.",
        named if later else "None of those was selected from all the surveys.",
        "What came after a survey cannot have caused the disease that it saw." * bool(offered),
    ]


def _add_factors(report: Report, study: Study, weights: Figure) -> None:
    report.heading("Selected factors and their weights (Tables 1 and 2, Figure 3)")
    report.say(
        "An L1 logistic regression admits factors, and up to eight with the best Fisher scores",
        "are kept. H is heading and F flowering; mid_-11 means 11 days in all. Overlapping windows",
        "are much alike, so the last column counts the spatial folds that selected the same one."
        if "spatial" in study.trials
        else "are much alike, so other surveys may well select a neighbour.",
    )
    for version in reversed(range(len(study.factor_sets))):
        table = study.factor_table(version)
        if len(study.factor_sets) > 1:
            report.say(f"From the {study.factor_sets[version]}:")
        days = [
            f"{first:%d %b}" + f" to {last:%d %b}" * (first != last) + ", after the survey" * later
            for first, last, later in table[["first_date", "last_date", "after_survey"]].to_numpy()
        ]
        columns = {
            "Factor": short_names(table),
            "In words": table["meaning"],
            "Days": days,
            "Fisher score": table["fisher_score"],
            "Weight": table["weight"],
        }
        if "spatial" in study.trials:
            folds = len(study.trials["spatial"].folds)
            columns["Folds"] = [f"{n}/{folds}" for n in table["spatial_folds_selected"]]
        report.table(list(columns), zip(*columns.values(), strict=True))
    report.figure(weights)
    report.say(
        "Each factor's share of a logistic regression's fit (equations 2 to 7), from all the",
        "surveys. The lines span the weights from the ten training sets.",
        small=True,
    )


def _add_k(report: Report, study: Study) -> None:
    table = study.k_table()
    report.heading("Accuracy by k (Table 3)")
    report.say(
        f"Mean accuracy in {K_FOLDS} random folds of all the surveys. The maps use the best k.",
        "Every split and block below chooses its own k in the same way, from its training rows.",
    )
    rows = [
        [
            MODEL_NAMES[model],
            factors,
            *of_model["accuracy"],
            of_model["k"][of_model["chosen"]].item(),
        ]
        for (factors, model), of_model in table.groupby(["factors", "model"], sort=False)
    ]
    report.table(["Model", "Factors", *(f"k = {k}" for k in table["k"].unique()), "Best k"], rows)


def _score_cells(result: Result) -> list[str]:
    return [interval(result.scores[name]) for name in _SCORES]


def _add_papers_scores(report: Report, study: Study, roc: Figure) -> None:
    report.heading("Logistic-KNN against KNN (Tables 4 and 5, Figure 5)")
    report.say(
        "By the paper's protocol: factors are selected from all the surveys, which are then split",
        f"7:3 at random, {RANDOM_SPLITS} times. Both models read the same standardised factors.",
        "Each score is the mean, with the range in brackets.",
    )
    report.table(
        ["Model", "Factors", *_SCORES.values()],
        [
            [MODEL_NAMES[result.model], result.factors, *_score_cells(result)]
            for result in study.results
            if result.protocol == "paper"
        ],
    )
    weighted, plain = (study.result("paper", name) for name in (WEIGHTED, PLAIN))
    canopy = ""
    if len(study.factor_sets) > 1:
        canopy = _gain("The canopy", weighted, study.result("paper", WEIGHTED, "weather"))
    report.say(
        _gain("Weighting", weighted, plain),
        "On the paper's own surveys it added 0.13.",
        canopy,
    )
    report.figure(roc)


def _gain(cause: str, result: Result, without: Result) -> str:
    assert result.splits is not None
    assert without.splits is not None
    gain = result.splits["accuracy"] - without.splits["accuracy"]
    return (
        f"{cause} changes mean accuracy by {gain.mean():+.3f}: it helps in {(gain > 0).sum()} of "
        f"the splits, and harms in {(gain < 0).sum()}."
    )


def _add_stricter_scores(report: Report, study: Study) -> None:
    report.heading("Beside the paper's protocol")
    rows = []
    for result in study.results:
        shown = "" if result.skill is None else "shown" if result.skill.skilful else "no skill"
        mapped = result.factors == study.factor_sets[-1]
        if mapped or result.protocol == "spatial":
            name = MODEL_NAMES[result.model] + ", no canopy" * (not mapped)
            rows.append([_PROTOCOLS[result.protocol], name, *_score_cells(result), shown])
    report.table(["Protocol", "Model", *_SCORES.values(), "Skill"], rows)
    report.say(
        "For blocks of space, the held-out votes are pooled and the brackets are 95% intervals.",
        "Skill is shown if the whole interval of Brier skill lies above zero. scores.csv has it.",
        small=True,
    )
    accuracy = {
        name: f"{study.result(name, WEIGHTED).scores['accuracy'].value:.2f}"
        for name in study.trials
    }
    effect = f"takes Logistic-KNN's accuracy from {accuracy['paper']} to {accuracy['random']}"
    if accuracy["paper"] == accuracy["random"]:
        effect = f"left Logistic-KNN's accuracy at {accuracy['paper']} here"
    reasons = [
        f"The paper's protocol selects among {len(study.visit.offered[-1])} factors with the test "
        "surveys in view, so a factor that suits them by luck can be rewarded. Selecting inside "
        f"each split {effect}."
    ]
    if "spatial" in study.trials:
        near, far = (study.trials[name].nearest_training_km() for name in ("paper", "spatial"))
        model = study.visit.plan.model
        reasons += [
            "Neighbouring fields share their weather, and often their disease, so a random split "
            f"lets a model copy a neighbour. The nearest training survey is typically {near:.1f} "
            f"km away in a split, and {far:.1f} km when one of {len(np.unique(study.blocks))} "
            f"blocks is held out. Accuracy is then {accuracy['spatial']}. Quote this score for "
            "places that were not surveyed.",
            f"{MODEL_NAMES[OURS]} is "
            + ("the default of training" if model == AUTO else f"training's {model}")
            + ", on the same weather and blocks. It may also read smooth windows and the variety, "
            "it calibrates its probabilities, and it calls a field infected from a tuned "
            f"threshold, where KNN takes the majority. From all surveys it chose {study.ours}.",
        ]
    report.say("What each protocol tests:")
    report.bullets(
        [*reasons, "No protocol here holds out a season. A forecast needs that test as well."]
    )


def _add_maps(report: Report, study: Study, maps: Maps, figures: Mapping[str, Figure]) -> None:
    report.heading("Infected and healthy crop (Figure 4)")
    report.figure(figures["infected"])
    hidden, beyond = maps.shares[WEATHER_ONLY], maps.shares[BEYOND]
    report.say(
        f"Both models learnt from all the surveys. A cell is {maps.region.grid.size:,g} m wide.",
        "No skill was shown, so do not act on these maps." * (not study.skilful),
        "No cell has the weather that they need: the stations do not cover the region then."
        * bool(np.isnan(beyond)),
        f"On {percent(beyond, 1)} of the mapped crop, a factor lies outside the surveys' range."
        * (beyond > 0),
        f"On {percent(hidden, 1)}, no image shows a selected factor, so the weather alone decides."
        * (hidden > 0),
        "Alone it showed no skill, so do not act on those pale cells."
        * (hidden > 0 and study.skilful and not study.shows_skill("weather")),
    )
    columns = {
        f"{MODEL_NAMES[model]}: {name}": (model, name)
        for model in study.models
        for name in ("infected", "healthy")
    }
    _add_areas(report, maps, columns)
    report.heading("The selected factors, at each cell of the crop")
    report.figure(figures["factors"])


def _add_areas(report: Report, maps: Maps, columns: Mapping[str, tuple[str, str]]) -> None:
    """``columns`` gives the map and class under each heading. The first ranks the districts."""
    hectares = {
        key: in_class["hectares"].to_numpy()
        for key, in_class in maps.areas.groupby(["map", "class"])
    }
    first = next(iter(columns.values()))
    table = pd.DataFrame({heading: hectares[key] for heading, key in columns.items()})
    if (blank := hectares[first[0], "no data"]).any():
        table["No data"] = blank
    crop = maps.areas[maps.areas["map"] == first[0]]["hectares"].to_numpy().reshape(len(table), -1)
    table = table.assign(All=crop.sum(axis=1)).set_axis(maps.region.districts["name"])
    listed = table.sort_values(table.columns[0], ascending=False, kind="stable")[:_MOST_DISTRICTS]
    rows = [*listed.iterrows(), ("The region", table.sum())]
    report.table(
        ["Hectares", *table.columns],
        [[name, *(f"{area:,.0f}" for area in areas)] for name, areas in rows],
        bold=[len(listed)],
    )
    of_land = maps.areas["district"][maps.areas["hectares_of"] != CROP].unique().tolist()
    report.say(
        f"areas.csv has all {len(table)} districts." * (len(listed) < len(table)),
        f"The hectares are of all land where the crop's area is not known: {some(of_land)}."
        * bool(of_land),
        "No data is where no station lies within 100 km, or a window lacks a day."
        * bool(blank.any()),
        small=True,
    )


def _add_severity(report: Report, study: Study, maps: Maps, figures: Mapping[str, Figure]) -> None:
    report.heading("Classes of severity (the paper's next step)")
    if isinstance(severity := study.severity, str):
        report.say("These surveys allow none.", severity)
        return
    grades, factors = severity.grades, study.visit.factors
    report.say(
        "The infected fields are split",
        "at the limits given."
        if study.visit.plan.severity
        else "at their median, which is no standard scale.",
        "The first step is the map of infection. Each further step up is a Logistic-KNN with",
        "factors of its own.",
    )
    lines = []
    for name, limit, step in zip(grades.names[2:], grades.limits, severity.steps[1:], strict=True):
        heaviest = factors[step.weights.idxmax()]
        lines.append(
            f"{name.capitalize()} begins above {limit:g}. That step has k = {step.k}, and its "
            f"heaviest factor is the {meaning(heaviest)}."
        )
    report.bullets(lines)
    if severity.scores:
        report.verdict(severity.scores, "surveys")
        report.say(
            f"With blocks of space held out, accuracy is {interval(severity.scores.accuracy)} and",
            f"kappa {interval(severity.scores.kappa)}.",
            _among_infected(severity.scores),
            *missed_classes(severity.scores, "surveys"),
        )
        report.confusion(severity.scores, "surveys")
    report.figure(figures[SEVERITY])
    worst_first = reversed(grades.names)
    _add_areas(report, maps, {name.capitalize(): (SEVERITY, name) for name in worst_first})


def _among_infected(scores: Scores) -> str:
    """A verdict on all the classes can rest on the first step alone."""
    assert scores.confusion is not None
    counts = scores.confusion.counts[1:, 1:]
    if not (found := counts.sum()):
        return ""
    return (
        f"That includes telling infected from healthy. Of the {found} infected surveys that it "
        f"found, it graded {percent(counts.trace() / found)} correctly; always answering their "
        f"commonest class would score {percent(counts.sum(axis=1).max() / found)}."
    )
