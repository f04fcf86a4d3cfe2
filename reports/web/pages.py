"""The five pages in each language, from their templates."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any

from forecast.advice.decisions import ADVICE
from reports.bulletin.scouting import as_shown
from reports.languages import facts
from reports.languages.wording import Wording, Wordings
from reports.web.audit import Audit, worded_totals
from reports.web.maps import fills
from reports.web.record import Record, as_of, summaries, worded

if TYPE_CHECKING:
    import jinja2

PAGES = ("index", "map", "compare", "bulletins", "record")

_ABOUT_A_DISEASE = ("key", "names", "output", "scouting", "measures", "evidence")

_FOR_SCRIPTS = ("dates", "marks", "line", "page", "advice", "risk", "doubt", "dry", "table", "why")
_NEEDS_NO_SCRIPT = ("web.scores.", "web.audit.", "web.my.")

Day = Mapping[str, Any]
"""A date's entry in the site's list of contents."""


def pages(
    region: Mapping[str, str],
    days: Sequence[Day],
    record: Record,
    audit: Audit,
    edition: str,
    says: Wordings,
) -> Iterator[tuple[str, str]]:
    """Each file's name and text. The region's language also has the names without an ending."""
    diseases = newest_of_each(days)
    varieties = sorted({code for day in days for code in day["varieties"]})
    usual = region["language"] if region["language"] in says else "en"
    for language, say in says.items():
        names = {each["key"]: each["names"][language] for each in diseases}
        content = {
            "say": say,
            "region": region["name"],
            "edition": edition,
            "synthetic": any(day["synthetic"] for day in days),
            "empty": not days,
            "pages": PAGES,
            "languages": {code: each.name for code, each in says.items()},
            "fills": fills(say),
            "words": _for_scripts(say),
            "days_to_fill": say.days_to_fill(),
            "varieties": {code: say.word(facts.variety(code)) for code in varieties},
            "audit": worded_totals(audit, names, say),
            "years": _bulletins(days, say),
            "evidence": [
                (names[each["key"]], each["evidence"][language], _checked_here(each, record, say))
                for each in diseases
            ],
            "record": [
                (names.get(disease, disease), kind, [worded(lead, say) for lead in leads])
                for (disease, kind), leads in record.items()
            ],
            "as_of": as_of(record, say),
        }
        endings = [f".{language}.html"] + [".html"] * (language == usual)
        for page in PAGES:
            template = templates().get_template(f"{page}.html")
            for ending in endings:
                yield page + ending, template.render(content, page=page, ending=ending)


def _for_scripts(say: Wording) -> dict[str, Any]:
    """The phrases that the browser fills in."""
    phrases = say.section("web", *_FOR_SCRIPTS)
    return {key: text for key, text in phrases.items() if not key.startswith(_NEEDS_NO_SCRIPT)}


def newest_of_each(days: Sequence[Day]) -> list[dict[str, Any]]:
    """Each disease with its ``newest`` date, and the ``kind`` of that forecast. Those still
    forecast lead, as in the bulletin."""
    found: dict[str, dict[str, Any]] = {}
    for day in reversed(days):
        for disease in day["diseases"]:
            about = {key: disease[key] for key in _ABOUT_A_DISEASE}
            found.setdefault(disease["key"], about | {"newest": day["date"], "kind": day["kind"]})
    return list(found.values())


def verdicts(record: Record, disease: str, says: Wordings) -> dict[str, str]:
    """By language, what the track record says of a disease's forecasts."""
    return {
        language: summaries(record, say).get(disease, say("web.scores.none"))
        for language, say in says.items()
    }


def _checked_here(disease: Mapping[str, Any], record: Record, say: Wording) -> str:
    checked = any(key == disease["key"] for key, _ in record)
    return say("web.scores.checked_here" if checked else "web.scores.unchecked_here")


def _bulletins(days: Sequence[Day], say: Wording) -> dict[str, list[dict[str, Any]]]:
    """By year, the newest first."""
    years: dict[str, list[dict[str, Any]]] = {}
    for day in reversed(days):
        lines = [
            (each["names"][say.language], _headline(each, say), each["variety"])
            for each in day["diseases"]
        ]
        full_day = say.day(date.fromisoformat(day["date"]), year=True)
        years.setdefault(day["date"][:4], []).append({**day, "lines": lines, "day": full_day})
    return years


def _headline(disease: Mapping[str, Any], say: Wording) -> str:
    """The bulletin's own if the reader can read it, else the districts that had each advice."""
    if say.language in disease["headlines"]:
        return str(disease["headlines"][say.language])
    counts = disease["advice"]
    return say("marks.semicolon").join(
        say(
            "web.in_districts",
            advice=say(f"advice.{as_shown(key, disease['key'])}"),
            count=counts[key],
        )
        for key in ADVICE
        if key in counts
    )


@cache
def templates() -> "jinja2.Environment":
    import jinja2  # which a run without pages does not need

    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
