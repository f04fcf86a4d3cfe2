"""The region's advice: the headline, each decision, and what a reader must know of it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from forecast.advice.decisions import ADVICE, Adviser, Policy
from forecast.region.district_advice import IN_WINDOW, Spell, first_to_close
from forecast.region.forecast import DiseaseForecast
from reports.bulletin import scouting
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.languages.wording import Wording

_DAYS_WORTH_SAYING = 5  # by which a season is early or late
_FIRST_TO_TEST = 3
_NO_DATES = {"window_closed", "no_spray_needed", "sprayed", "scout"}
_MAY_SPRAY = {"spray", "decide_later", "prepare"}


def headline(forecast: DiseaseForecast) -> Text:
    """The most urgent advice. It gives dates only if they hold for every district that it names."""
    group, disease = forecast.most_urgent, forecast.disease
    key, where = group["advice"].iloc[0], facts.where(group["district"], len(forecast.advice))
    about = {"crop": phrase(f"crop.{disease.crop}"), "where": where}
    if key == "no_crop":
        return phrase("headline.no_crop")
    if disease.index:
        return scouting.headline(forecast, about)
    if key in ("wait", "prepare"):
        first = group["first_flowering"]
        day, earliest = facts.day(first.min()), group["district"][first == first.min()]
        if len(earliest) < len(group):
            day = phrase("headline.earliest", date=day, name=facts.names(list(earliest), most=2))
        return phrase(f"headline.{key}", date=day, **about)
    if key == "window_closed":
        return facts.joined([phrase("headline.window_closed", **about), _chance_that_was(forecast)])
    if key == "no_advice":
        return phrase(
            "headline.no_data" if group["probability"].isna().all() else "headline.no_advice",
            **about,
        )
    dates = group[["flowering_since", "spray_from"]].drop_duplicates()
    fields = phrase("headline.own_dates")
    if len(dates) == 1:
        fields = phrase("headline.began", dates=facts.span(*dates.iloc[0]))
    text = phrase(f"headline.{key}", fields=fields, days=disease.spray_days, **about)
    if forecast.mostly_past_window:
        text = facts.joined([phrase("headline.late"), text])
    return text


def _chance_that_was(forecast: DiseaseForecast) -> Text:
    ranked = forecast.districts.dropna(subset="harvest_rank")
    if ranked.empty:
        return phrase("harvest.unknown")
    worst = ranked.loc[ranked["harvest_rank"].idxmin()]
    chances = facts.chances(ranked["probability"].min(), worst["probability"])
    return phrase(f"harvest.{worst['risk']}", chances=chances)


def harvest(forecast: DiseaseForecast) -> Text:
    """What the risk means where it is too late to spray the usual sowing, if it is anywhere."""
    districts, what_to_do = forecast.districts, forecast.disease.after_window
    if forecast.disease.index or not (districts["status"] == "past_window").any():
        return ""
    first = districts.dropna(subset="harvest_rank").nsmallest(_FIRST_TO_TEST, "harvest_rank")
    if first.empty:
        return phrase("harvest.unranked")
    names = [
        phrase("line.aside", text=row.district, aside=facts.chance(row.probability))
        for row in first.itertuples()
    ]
    where = phrase("where.named", names=facts.names(names))
    action = (
        facts.words(what_to_do, where=where) if what_to_do else phrase("harvest.scout", where=where)
    )
    if (forecast.advice["advice"] == "window_closed").all():  # then the headline gives the chance
        return action
    return facts.joined([_chance_that_was(forecast), action])


def changes(forecast: DiseaseForecast, previous: pd.DataFrame | None) -> Text:
    """How the advice differs from that of the last bulletin."""
    if previous is None:
        return phrase("change.first")
    before = previous.set_index("district")["advice"]
    since, table = facts.day(previous["issue_date"].iloc[0]), forecast.advice
    changed = table[table["advice"] != table["district"].map(before)]
    moves = [
        phrase(
            "change.now",
            advice=phrase(f"advice.{scouting.as_shown(key, forecast.disease.key)}"),
            where=facts.where(names, len(table)),
        )
        for key in ADVICE
        if len(names := changed["district"][changed["advice"] == key])
    ]
    return phrase(
        "change.some" if moves else "change.none",
        date=since,
        moves=facts.joined(moves, "semicolon"),
    )


def notes(forecast: DiseaseForecast, *, crop_is_a_guess: bool) -> list[Text]:
    """What a reader must know before acting. They go on page one, and in the text and the email."""
    advice, forecaster = forecast.advice, forecast.forecaster
    lines = [phrase("source.crop_guessed")] if crop_is_a_guess else []

    def note(key: str, rows: pd.Series) -> None:
        if rows.any():
            lines.append(
                phrase(f"note.{key}", where=facts.where(advice["district"][rows], len(advice)))
            )

    if forecaster.model.name == "untrained":
        return [*lines, phrase("note.untrained")]
    lines += [phrase("note.outdated")] if forecast.model_is_outdated else []
    if (policy := forecast.policy) is None:
        return [*lines, *scouting.notes(forecast)]
    note("no_data", advice["status"] == "no_data")
    if abs(early := forecast.days_early) >= _DAYS_WORTH_SAYING:
        lines.append(phrase("note.early" if early > 0 else "note.late", count=round(abs(early))))
    if forecaster.season.usual_flowering is None:
        note("untuned", advice["flowering_basis"] == "thermal_time")
    if (advice["advice"] == "window_closed").all():
        return lines
    outlook = advice["status"] == "outlook"
    if forecaster.model.thresholds and outlook.sum() > advice["probability"].count() / 2:
        lines.append(phrase("note.outlook", count=round(advice["past_seasons"][outlook].median())))
    elif forecaster.model.thresholds:
        note("some_outlook", outlook)
    note("too_early", advice["status"] == "too_early")
    note("unfamiliar", advice["unfamiliar_share"] >= 0.1)
    lines += _doubt(forecast)
    given = set(forecast.cases["advice"])
    if forecast.fields is not None:  # whatever they are told, since no diary may move the bulletin
        given |= {"spray"} if policy.flaw else {"spray", "no_spray_needed"}
    beside = cautions(forecast.adviser)
    lines += [beside["no_spray_needed"]] if "no_spray_needed" in given else []
    lines += [beside["spray"]] if "spray" in beside and given & _MAY_SPRAY else []
    return [*lines, _assumption(policy)]


def cautions(adviser: Adviser, *, brief: bool = False) -> dict[str, Text]:
    """By advice, what must be read beside it."""
    found = {}
    if caution := adviser.forecaster.disease.before_spraying:
        found["spray"] = facts.words(caution)
    if adviser.policy:
        record = how_often_wrong(adviser.policy, brief=brief)
        found["no_spray_needed"] = facts.joined([phrase("note.one_disease"), record])
    return found


def _doubt(forecast: DiseaseForecast) -> list[Text]:
    """Where a low chance is not trusted, why not, and what follows from that."""
    cases, policy = forecast.cases, forecast.policy
    doubts = list(cases["doubt"][cases["fields"] == IN_WINDOW].mode()[:1])
    if not (doubts := [policy.flaw.name.lower()] if policy and policy.flaw else doubts):
        return []
    outcome = "usual" if cases["usual"].notna().any() else "unknown"
    return [phrase(f"doubt.then.{outcome}", why=phrase(f"doubt.{doubts[0]}"))]


def how_often_wrong(policy: Policy, *, brief: bool = False) -> Text:
    """How a ``policy``'s advice against a spray fared in seasons that its model had not seen."""
    if (record := policy.model.wrong_nos) is None:
        return phrase("wrong_no.unmeasured")
    spared, epidemics, chance = record.below(policy.threshold)
    if not spared:
        return phrase("wrong_no.unmeasured")
    key = "brief" if brief else "here" if record.here else "abroad"
    return phrase(
        f"wrong_no.{key}", spared=spared, epidemics=epidemics, chance=facts.chance(chance)
    )


def _assumption(policy: Policy) -> Text:
    spray, threshold = policy.spray, policy.threshold
    if spray is None:
        return phrase("price.none")
    when = "always" if threshold <= 0 else "never" if threshold >= 1 else "from"
    return phrase(
        "price.assumed" if spray.assumed else "price.given",
        cost=facts.number(spray.cost_kg_ha, 0),
        pays=phrase(f"price.{when}", chance=facts.chance(threshold)),
    )


def economics(forecast: DiseaseForecast) -> list[Text]:
    """The figures behind the break-even, for the page of methods."""
    if not (forecast.policy and (spray := forecast.policy.spray)):
        return []
    assert spray.amounts is not None
    without, epidemic = (amount * spray.loss_kg_ha_per_point for amount in spray.amounts)
    method = phrase(
        "price.method",
        control=facts.percent(spray.control),
        without=facts.number(round(without, -1), 0),
        epidemic=facts.number(round(epidemic, -1), 0),
    )
    other = facts.number(spray.other_gain_kg_ha, 0)
    return [
        facts.joined([method, phrase("price.other", other=other) if spray.other_gain_kg_ha else ""])
    ]


def what_next(case: Mapping[str, Any]) -> Text:
    """The last days to spray the fields that a row of advice speaks to, or the day to decide.

    If none of the days left is fit for spraying, it says so, and names the best.
    """
    dates = _dates(case)
    if dates and (weather := case.get("best_day_weather")) in ("wet", "windy"):
        return phrase(f"table.only_{weather}", dates=dates, date=facts.day(case["best_day"]))
    return dates


def _dates(case: Mapping[str, Any]) -> Text:
    if case["advice"] in _NO_DATES or pd.isna(case["spray_from"]):
        return ""
    since, newest = case["flowering_since"], case["spray_from"]
    if case["advice"] == "decide_later":
        last = case.get("last_decide_on", case["decide_on"])
        return phrase("table.decide_on", dates=facts.span(case["decide_on"], last))
    if case["advice"] in ("wait", "prepare") and since == newest:
        return phrase("table.spray_between", dates=facts.span(newest, case["spray_until"]))
    if since == newest:
        return phrase("table.spray_by", date=facts.day(case["spray_until"]))
    days = {
        "first": since,
        "by": first_to_close(case),
        "last": newest,
        "until": case["spray_until"],
    }
    return phrase("table.spray_by_each", **{name: facts.day(day) for name, day in days.items()})


def other_fields(spells: list[Spell], advised: Mapping[str, Any]) -> Text:
    """The decisions for fields in flower that a district's own advice does not speak to."""
    others = (
        phrase(
            "table.spell",
            dates=facts.span(spell.first, spell.last),
            advice=phrase(f"advice.{spell.advice}"),
        )
        for spell in spells
        if (spell.advice, spell.first) != (advised["advice"], advised["flowering_since"])
    )
    return facts.joined(others, "semicolon")


def grouped_advice(rows: list[dict[str, Any]], say: Wording, most: int) -> list[str]:
    """A line for each set of districts that share their advice and its dates, naming ``most``.

    ``rows`` are the worded rows of the table of districts.
    """
    groups: dict[str, list[str]] = {}
    for row in rows:
        if not row["bare"]:
            groups.setdefault(say.word(decision(row, brief=True)), []).append(row["name"])
    return [
        say.word(facts.labelled(facts.names(names, most), text)) for text, names in groups.items()
    ]


def decision(row: Mapping[str, Any], *, brief: bool = False) -> Text:
    """One worded row's advice, with the dates that it holds for.

    ``brief`` leaves out when flowering will begin, which differs from district to district.
    """
    advice, others = row["advice"]["text"], row.get("others")
    parts: list[Any]
    if reason := row.get("reason"):
        parts = [phrase("line.aside", text=advice, aside=reason)]
    elif first := row.get("first"):
        parts = [advice if brief else phrase("line.first", advice=advice, date=first)]
        parts.append(others and phrase("line.early", spells=others))
    else:
        parts = [
            phrase("line.for_dates", advice=advice, dates=row["since"]) if row["since"] else advice
        ]
        parts += [row["window"], others and phrase("line.others", spells=others)]
    return facts.sentences(parts)
