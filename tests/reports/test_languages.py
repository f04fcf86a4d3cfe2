"""One catalogue for each language, and the file in which a user adds their own."""

import doctest
import json
from datetime import date

import pytest

from forecast.diseases.factors import MEASURES
from forecast.errors import InputError
from forecast.weather.variables import MEASURED
from reports.languages import facts, wording
from reports.languages.catalogue import available, catalogue, fits, our_phrases, starter
from reports.languages.wording import Wording, wordings


@pytest.mark.parametrize("language", ["es", "pt", "zh"])
def test_each_language_has_every_phrase_with_the_same_blanks(language):
    phrases = our_phrases(language)

    assert phrases.keys() == our_phrases("en").keys()
    assert [key for key, phrase in phrases.items() if not fits(key, phrase)] == []


def test_every_measure_and_weather_variable_has_a_name():
    keys = {f"measure.{name}" for name in MEASURES} | {f"source.variable.{n}" for n in MEASURED}

    assert keys - our_phrases("en").keys() == set()


@pytest.mark.parametrize(
    ("language", "said"),
    [
        ("en", ["20–25 Sep", "28 Sep – 3 Oct", "−12,345.5", "16–37%", "A, B, and 2 more"]),
        ("pt", ["20–25 set", "28 set – 3 out", "−12.345,5", "16–37%", "A, B e mais 2"]),
        ("es", ["20–25 sept", "28 sept – 3 oct", "−12.345,5", "16–37\xa0%", "A, B y 2 más"]),
        ("zh", ["9月20–25日", "9月28日 – 10月3日", "−12,345.5", "16–37%", "A、B和另外2个"]),
    ],
)
def test_stored_facts_follow_each_languages_own_rules(language, said):
    stated = [
        facts.span(date(2024, 9, 20), date(2024, 9, 25)),
        facts.span(date(2024, 9, 28), date(2024, 10, 3)),
        facts.number(-12345.5),
        facts.chances(0.161, 0.366),
        facts.names(["A", "B", "C", "D"], most=2),
    ]

    assert Wording(language).all_of(json.loads(json.dumps(stated))) == said


def test_a_users_name_stays_text_whatever_it_holds():
    name = "{where} {0} {"

    assert Wording().word(facts.where([name], 2)) == f"in {name}"


def test_the_example_in_the_docstring_holds():
    assert doctest.testmod(wording) == (0, 2)


def test_a_new_language_needs_one_file_and_gets_its_own_plurals(tmp_path):
    """Polish has a form for 2 to 4 that English lacks."""
    text = starter("pl").replace(
        'before.few = "{count} days before flowering"', 'before.few = "{count} dni przed"'
    )
    (tmp_path / "language-pl.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")

    say = Wording("pl", tmp_path)

    assert catalogue("pl", tmp_path).faults == ()
    assert [say("model.before", count=n) for n in (3, 5)] == [
        "3 dni przed",
        "5 days before flowering",
    ]
    assert say.word(facts.day(date(2024, 10, 3))) == "3 paź"
    assert say.name == "Polski"
    assert "pl" not in available()


def test_a_variant_changes_only_some_phrases_of_its_language(tmp_path):
    (tmp_path / "language-pt-PT.toml").write_text('table.district = "Concelho"')

    say = Wording("pt-PT", tmp_path)

    assert (say("table.district"), say("advice.spray")) == ("Concelho", "Pulverizar")
    assert catalogue("pt-PT", tmp_path).faults == ()


@pytest.mark.parametrize(
    "line",
    [
        'step.spray = "Traiter"',
        'step.spray = "Traiter avant {dernier}"',
        'step.spray = "Traiter avant {last"',
        'step.spray = "{last.__class__}"',
        'step.spray = "{last:d}"',
        "step.spray = 3",
        'advice.wait = " "',
        'dates.day = "jj MMM"',
        'dates.day = "d de MMM"',
    ],
)
def test_a_phrase_that_would_lose_its_date_is_named_and_not_used(tmp_path, line):
    (tmp_path / "language-fr.toml").write_text(f'advice.spray = "Traiter"\n{line}')

    say = Wording("fr", tmp_path)

    assert say("advice.spray") == "Traiter"
    assert say("step.spray", last=facts.day(date(2024, 9, 25))) == "Spray by 25 sept"
    wrong, lacking = catalogue("fr", tmp_path).faults
    assert wrong.endswith(f"not used: {line.split()[0]}.")
    assert "lacks phrases, which stay in English" in lacking


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("fr", 'advice.spray = "Pulvériser"'.encode("cp1252"), "Save it as UTF-8"),
        ("fr", b"advice.spray = Traiter", "line 1"),
        ("french", b"", "no language's code"),
    ],
)
def test_a_file_that_cannot_be_read_costs_only_its_own_language(tmp_path, name, content, cause):
    (tmp_path / f"language-{name}.toml").write_bytes(content)

    with pytest.raises(InputError, match=cause):
        Wording(name, tmp_path)
    assert list(wordings(tmp_path)) == available()
