"""The report that ``train`` writes beside a model, in Markdown."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from forecast.models.base import Skill
from forecast.models.card import ModelCard

_SOURCES = {
    "observed": "observed (an upper bound)",
    "past_seasons": "past seasons",
    "forecast": "weather forecast",
}


def training_report(
    card: ModelCard,
    from_stations: int,
    left_out: Mapping[str, int],
    differences: pd.DataFrame,
    *,
    synthetic: bool,
) -> str:
    model = card.model
    weights = sorted(model.weights.items(), key=lambda pair: -pair[1])
    held_out = "season" if card.tested_across_seasons else "block of space"
    parts = [
        f"# {card.disease}: {model.name}, trained on what was known before {card.before}",
        "**Synthetic data. These scores say nothing about real crops.**" * synthetic,
        f"{len(model.epidemic)} surveys in {len(card.seasons)} seasons ({card.seasons[0]} to "
        f"{card.seasons[-1]}); {sum(model.epidemic)} are epidemics ({card.epidemic}). The stations "
        f"gave the weather of {from_stations}, and survey_weather that of the rest. Runs from "
        f"{card.known_from} on can use the model.",
        "\n".join(f"- Left out, {reason}: {count}" for reason, count in left_out.items() if count),
        f"## Factors\n\nk = {model.k}.",
        _table(["Factor", "Weight"], [(label, f"{weight:.2f}") for label, weight in weights]),
        f"## Skill\n\nEach {held_out} is held out in turn, and the whole procedure is repeated "
        "without it. Brier skill is against the base rate: at 0 or below, the model adds nothing. "
        "Flowering dates are taken as known. A lead that is not listed could not be tested."
        + " With under three seasons, the model is untested across seasons."
        * (not card.tested_across_seasons),
        _table(
            [
                "Weather after the issue date",
                "Days before flowering",
                "Surveys",
                "AUC (95%)",
                "Brier skill",
            ],
            map(_skill_row, card.skills),
        ),
    ]
    if not differences.empty:
        parts += [
            "## survey_weather against the stations\n\nBias is survey_weather less the stations. "
            "A day shift of +1 means that survey_weather runs a day later. Runs use the stations, "
            "so either one carries into the forecast.",
            _table(
                ["Year", "Variable", "Days", "Bias", "Day shift"],
                [
                    (row.year, row.variable, row.days, f"{row.bias:+.2f}", f"{row.day_shift:+d}")
                    for row in differences.itertuples()
                ],
            ),
        ]
    elif from_stations < len(model.epidemic):
        parts.append(
            "No survey has both kinds of weather, so their bias and day shift are unknown."
        )
    return "\n\n".join(filter(None, parts)) + "\n"


def _skill_row(skill: Skill) -> Sequence[object]:
    auc = f"{skill.auc:.2f} ({skill.auc_low:.2f}–{skill.auc_high:.2f})"
    lead = "" if skill.lead is None else skill.lead
    return _SOURCES[skill.source], lead, skill.surveys, auc, f"{skill.brier_skill:.2f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
