"""The advice in one sentence, what changed, and the notes under it."""

import pandas as pd

from forecast.advice import ADVICE
from forecast.cases import IN_WINDOW
from forecast.outcome import Outcome
from forecast.varieties import CLASSES, resistance_score
from reports.bulletin.wording import Wording


def ranked_advice(outcome: Outcome) -> pd.DataFrame:
    """Every district's advice: the most urgent first, then by the crop likely to suffer."""
    districts = outcome.districts
    table = outcome.advice.reindex(districts.index)
    table = table.assign(district=districts["district"], advice=table["advice"].fillna("no_crop"))
    table["urgency"] = table["advice"].map([*ADVICE, "no_crop"].index)
    area = districts["crop_ha"].fillna(districts["crop_ha"].median()).fillna(1)
    table["stake"] = table[outcome.forecaster.disease.output].fillna(1) * area
    return table.sort_values(["urgency", "stake", "district"], ascending=[True, False, True])


def leading(outcome: Outcome) -> pd.DataFrame:
    """The districts that the headline speaks of."""
    table = ranked_advice(outcome)
    table = table[table["advice"] == table["advice"].iloc[0]]
    flowering = table[table["fields"] == IN_WINDOW]
    return flowering if len(flowering) else table


def headline(outcome: Outcome, say: Wording) -> str:
    group, disease = leading(outcome), outcome.forecaster.disease
    key = group["advice"].iloc[0]
    if key == "no_advice" and group[disease.output].notna().any():
        key = "unranked" if disease.index else "base_rate"
    elif disease.index:
        key = {"wait": "not_yet", "window_closed": "over", "no_advice": "no_index"}.get(key, key)
    elif key == "prepare" and (group["fields"] != IN_WINDOW).all():
        key = "prepare_soon"
    elif key in ("spray", "prepare") and (_outlook(group) | (group["risk"] == "low")).mean() >= 0.5:
        key += "_unsure"
    elif key == "window_closed" and disease.key == "fhb":
        key = "test_grain"
    return say(
        f"headline.{key}",
        crop=say(f"crop.{disease.crop}"),
        where=say.where(group["district"], len(outcome.advice)),
        date=say.day(group["first_flowering"].min()),
        dates=say.span(group["flowering_since"].min(), group["spray_from"].max()),
    )


def changes(outcome: Outcome, say: Wording) -> str:
    if outcome.previous is None:
        return say("change.first")
    before = outcome.previous.set_index("district")["advice"]
    since, table = say.day(outcome.previous["issue_date"].iloc[0]), outcome.advice
    changed = table[table["advice"] != table["district"].map(before)]
    moves = [
        say("change.now", advice=say(f"advice.{key}"), where=say.where(names, len(table)))
        for key in ADVICE
        if len(names := changed["district"][changed["advice"] == key])
    ]
    return say(
        "change.some" if moves else "change.none", date=since, moves=say("semicolon").join(moves)
    )


def notes(outcome: Outcome, say: Wording) -> list[str]:
    advice, forecaster = outcome.advice, outcome.forecaster
    lines, total = [], len(advice)

    def note(key: str, rows: pd.Series) -> None:
        if rows.any():
            lines.append(say(f"note.{key}", where=say.where(advice["district"][rows], total)))

    if forecaster.model_name == "untrained":
        return [say("note.untrained")]
    note("no_data", advice["status"] == "no_data")
    if forecaster.disease.index:
        return [*lines, say("note.index")]
    if outcome.card and forecaster.thresholds is None:
        lines.append(say("note.base_rate", rate=say.chance(outcome.card.model.blend.base_rate)))
    elif _outlook(advice).sum() > advice["probability"].count() / 2:
        lines.append(
            say("note.outlook", count=round(advice["past_seasons"][_outlook(advice)].median()))
        )
    else:
        note("some_outlook", _outlook(advice))
    if outcome.card is None:
        lines.append(say("note.untested"))
    note("too_early", advice["status"] == "too_early")
    note("unfamiliar", advice["unfamiliar_share"] >= 0.1)
    if forecaster.season.usual_flowering is None:
        note("untuned", advice["flowering_basis"] == "thermal_time")
    score = resistance_score(forecaster.variety)
    names = dict.fromkeys(say(f"variety.{list(CLASSES)[int(n)]}") for n in (score, score + 0.5))
    variety = {"variety": " / ".join(names), "code": forecaster.variety}
    return [*lines, say("note.variety", **variety, days=forecaster.disease.spray_days)]


def _outlook(cases: pd.DataFrame) -> pd.Series:
    return cases["status"] == "outlook"
