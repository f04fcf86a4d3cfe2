"""The report's words and tables, as the data that its template lays out."""

from typing import Any

from forecast.plots.search import BEST
from forecast.plots.study import beats_chance
from reports.bulletin import palette
from reports.plots import text
from reports.plots.findings import Findings, Harvest
from reports.plots.text import amount, p_value, percent

_FEATURES_SHOWN = 12


def content(findings: Findings) -> dict[str, Any]:
    study, features = findings.study, findings.features
    seen, found = study.measurements, study.confusion(findings.main_view)
    return {
        "title": findings.title,
        "dateline": f"{len(seen.ids)} plots, {(study.y >= 0).sum()} of them graded on the ground. "
        f"Images: {', '.join(seen.flights)}",
        "synthetic": findings.synthetic and text.SYNTHETIC,
        "headline": text.headline(findings),
        "fill": palette.RISK["too_early" if beats_chance(found) else "high"]._asdict(),
        "method": text.method(findings),
        "mapped": findings.shapes is not None,
        "flights": len(seen.flights),
        "searched": BEST in study.comparisons[findings.main_view].held_out,
        "classes": study.classes,
        "scores": [
            {
                "saved": saved,
                "cells": [flight, text.MODELS[model], str(plots), percent(accuracy), f"{f1:.2f}"]
                + [percent(recall) for recall in recalls],
            }
            for flight, model, saved, plots, accuracy, f1, _, *recalls in findings.scores.to_numpy()
        ],
        "confusion": [
            [name, *map(str, row)] for name, row in zip(study.classes, found.counts, strict=True)
        ],
        "models": [f"{name}: {model}" for name, model in findings.grader.models.items()],
        "features": [
            [row.feature, row.flight, f"{row.importance:.1%}", amount(row.first_component, 10)]
            for row in features.head(_FEATURES_SHOWN).itertuples()
        ],
        "textures": percent(features["importance"][features["texture"]].sum()),
        "harvest": findings.harvest and _harvest(findings, findings.harvest),
        "notes": findings.notes,
    }


def _harvest(findings: Findings, harvest: Harvest) -> dict[str, Any]:
    test = harvest.test

    def shown(value: float) -> str:
        return amount(value, test.mean)

    def kept(row: Any) -> list[str]:
        if row.note:
            return ["–", row.note, "–"]
        share = amount(100 * row.kept / test.mean, 100)
        return [shown(row.kept), f"{shown(row.low)} to {shown(row.high)}", share]

    return {
        "unit": harvest.unit,
        "loss": text.yield_loss(findings.study.classes, harvest),
        "anova": f"F = {test.f:.2f}, p {'= ' * (test.p >= 0.001)}{p_value(test.p)}",
        "by_class": [
            [name, f"{count:.0f}", shown(mean), shown(deviation)]
            for name, count, mean, deviation in test.by_class.itertuples()
        ],
        "pairs": [
            [f"{second} − {first}", shown(gap), f"{shown(low)} to {shown(high)}", p_value(p)]
            for first, second, gap, low, high, p in test.pairs.to_numpy()
        ],
        "kept": [
            [row.flight, f"{row.found} of {row.worst}", str(row.false_alarms), *kept(row)]
            for row in findings.kept.itertuples()
        ],
    }
