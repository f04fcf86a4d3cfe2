"""What a field's row and its diary do to its advice, to training and to the audit."""

import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from forecast.training.audit import Totals
from jobs.audit import surveys_and_ratings
from phytocast import Archive, InputError, Project
from reports.models import newest_model
from reports.web.site import refresh_pages
from tests.support.bulletins import undrawn
from tests.support.manual import blocks, page, shown
from tests.support.region import forecasts, world, write_region

DAY = date(2024, 9, 20)
FIELDS = """id,name,lat,lon,flowering,variety,previous_crop
1,Mill,-35.02,-19.95,2024-09-15,VS,maize
2,Kiln,-35.02,-19.96,2024-09-15,VS,maize
3,Pond,-35.10,-20.10,2024-09-15,R,soy
4,Bank,-35.10,-20.11,2024-09-15,R,soy
5,Late,-34.95,-20.05,,S,
"""
SETTINGS = """
[[forecasts]]
path = "ahead.csv"

[fields]
path = "fields.csv"

[diary]
path = "diary.csv"
"""


@pytest.fixture
def region(tmp_path):
    """A project whose diary has these rows. ``more`` goes under [diary]."""

    def project(
        *rows, fields=FIELDS, header="field,date,event,value,disease,strip", more="", **others
    ):
        (tmp_path / "fields.csv").write_text(fields, encoding="utf-8")
        (tmp_path / "diary.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        forecasts("2024-09-20").query("member < 3").to_csv(tmp_path / "ahead.csv", index=False)
        others = {"resolution": 8000, "model": "us-brazil"} | others
        return Project.open(write_region(tmp_path, more=SETTINGS + more, **others))

    return project


def answers(project, day=DAY, text=None):
    fields = pd.read_csv(io.StringIO(text)) if text else project.home / "fields.csv"
    return project.forecast_fields(fields, day).set_index("field")


def test_odd_rows_are_understood_or_named(region):
    found = answers(
        region(),
        text="""name,lat,lon,sowing,flowering,variety,previous_crop,crop,last_spray
Future,-35.10,-20.10,,2024-09-25,MS,soy,,
FlowerIsSowing,-35.02,-19.95,,2024-06-20,S,maize,,
Sprayed,-35.02,-19.95,,2024-09-17,S,maize,,2024-09-19
Durum,-35.10,-20.10,,2024-09-19,,soy,durum wheat,
Tender,-35.10,-20.10,,2024-09-19,VS,soy,wheat,
Winter,-35.02,-19.95,2024-05-20,,S,maize,winter wheat,
Maize,-35.02,-19.95,,2024-09-17,MR,maize,,
Miaze,-35.02,-19.95,,2024-09-17,MR,miaze,,
""",
    )

    assert found["flowering_basis"]["Future"] == "expected"
    assert "flowering date is not in this season" in found["note"]["FlowerIsSowing"]
    assert "It is winter wheat" in found["note"]["Winter"]
    assert set(found["advice"][["FlowerIsSowing", "Winter"]]) == {"no_advice"}
    assert found["advice"]["Sprayed"] == "sprayed"
    for doubtful, plain in (("Durum", "Tender"), ("Miaze", "Maize")):
        assert found["probability"][doubtful] == found["probability"][plain]
        assert doubtful.lower() in found["note"][doubtful].lower()


def test_a_column_that_was_not_understood_withholds_a_no_until_it_is_ignored(region, caplog):
    fields = "name,lat,lon,flowering,variety,Before\nPond,-35.10,-20.10,2024-09-15,R,maize\n"
    project = region(fields=fields)

    assert answers(project)["advice"]["Pond"] == "no_advice"
    assert "Check 'Pond': Its column 'Before' is not read" in caplog.text
    settings = project.home / "phytocast.toml"
    settings.write_text(settings.read_text().replace("[diary]", 'ignore = ["before"]\n[diary]'))
    assert answers(project)["advice"]["Pond"] == "no_spray_needed"


def test_a_second_kind_of_wheat_is_dated_as_if_it_were_the_regions(tmp_path):
    fields = "name,lat,lon,crop\nA,-35,-20,Winterweizen\nB,-35,-20,spring wheat\nC,-35,-20,\n"
    settings = write_region(tmp_path)
    text, spring = (
        settings.read_text(),
        'kind = "spring_wheat"\nvariety = "MS"\nsowing = "06-20"\nflowering = "09-22"',
    )
    winter = 'kind = "winter_wheat"\nsowing = "04-20"\nflowering = "10-10"'

    def dated(crops):
        settings.write_text(
            text.replace(f"[crop]\n{spring}", "".join(f"[[crop]]\n{c}\n" for c in crops))
        )
        return answers(Project.open(settings), text=fields)[["flowering", "probability"]].round(9)

    both, only_spring, only_winter = dated([spring, winter]), dated([spring]), dated([winter])

    assert list(both.loc["A"]) == list(only_winter.loc["A"]) != list(both.loc["B"])
    assert both.loc[["B", "C"]].equals(only_spring.loc[["B", "C"]])


def test_a_seen_stage_moves_the_end_of_its_period_too(tmp_path):
    soy = '[disease.frogeye.crop]\nkind = "soybean"\nsowing = "06-25"\nflowering = "08-15"'
    project = Project.open(write_region(tmp_path, more=f"[disease.frogeye]\n{soy}"))
    text = "name,lat,lon,crop,flowering,r1\nA,-35,-20,soy,2024-09-17,\nB,-35,-20,soy,,2024-09-17\n"

    found = answers(project, text=text)[["flowering", "followed_from", "followed_until", "advice"]]

    assert list(found.loc["A"]) == list(found.loc["B"])
    assert found["followed_from"]["B"] < DAY < found["followed_until"]["B"]


def test_a_scouts_report_dates_only_the_namesake_that_it_lies_in(region, tmp_path):
    norths = """name,lat,lon,sowing
North,-35.02,-19.95,2024-06-14
North,-34.98,-20.22,2024-06-01
Mill,-35.1,-20.1,
"""
    scouts = """field,lat,lon,date,flowering
North,-34.98,-20.22,2024-09-09,2024-09-08
Mill,,,2024-09-12,2024-09-11
"""
    (tmp_path / "scouts.csv").write_text(scouts)

    found = answers(region(fields=norths, crop='scouts = "scouts.csv"'))

    seen = found[found["flowering_basis"] == "seen"]
    assert dict(zip(seen["lon"], seen["flowering"], strict=True)) == {
        -20.22: date(2024, 9, 8),
        -20.1: date(2024, 9, 11),
    }


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("1,2024-09-18,spray", "sprayed"),
        ("mill,18 Sep 2024,Fungicide applied,tebuconazole,Head blight; septoria", "sprayed"),
        ("Mill,2024-09-13,spray", "sprayed"),
        ("Mill,2024-09-12,spray", "spray"),
        ("Mill,2024-09-18,spray,,septoria", "spray"),
        ("Mill,2023-09-18,spray", "spray"),
        ("Mill,2024-09-20,spray", "spray"),  # not yet known that morning
    ],
)
def test_only_a_spray_in_the_window_and_against_the_disease_counts(region, entry, advice):
    found = answers(region(entry))

    assert (found["advice"]["Mill"], found["advice"]["Kiln"]) == (advice, "spray")
    assert np.isnan(found["net_return_kg_ha"]["Mill"]) == (advice == "sprayed")
    assert found["note"].isna().all()


def test_a_spray_counts_in_the_harvest_rank_and_a_later_one_does_not_hide_it(region):
    fields = FIELDS.replace("-19.96,2024-09-15,VS", "-19.96,2024-09-15,S")

    plain = answers(region(fields=fields), date(2024, 10, 20))
    found = answers(
        region("1,2024-09-18,spray", "1,2024-10-10,spray", fields=fields), date(2024, 10, 20)
    )

    assert list(plain["harvest_rank"][["Mill", "Kiln"]]) == [1, 2]
    assert found["harvest_rank"]["Mill"] > found["harvest_rank"]["Kiln"] == 1
    assert (found["advice"]["Mill"], found["last_spray"]["Mill"]) == ("sprayed", date(2024, 9, 18))


def test_entries_give_what_the_same_cells_of_the_register_would(region):
    entries = [
        "5,2024-09-16,Anthesis",
        "5,2024-06-01,variety,VS",
        "5,2024-06-01,previous crop,corn",
    ]
    stale = FIELDS.replace("-20.05,,S,", "-20.05,2023-09-20,Sossego,miaze")
    given = FIELDS.replace("-20.05,,S,", "-20.05,2024-09-16,VS,corn")

    by_diary = answers(region(*entries, "5,2023-06-01,variety,R", fields=stale))

    pd.testing.assert_frame_equal(by_diary, answers(region(fields=given)))


def test_a_find_heads_its_own_fields_advice_and_moves_no_other(region):
    more = "[disease.fhb]\n[disease.yellow_rust]\n"
    entries = ["3,2024-09-14,rating,5,fhb", "3,2024-09-14,found,,yellow rust"]
    entries += [
        "4,2024-09-10,rating,2,fhb",
        "4,2024-09-14,rating,none,fhb",
        "5,2024-09-01,flowering",
    ]

    before, after = (region(*rows, more=more).forecast(DAY) for rows in ([], entries))

    pond = after.fields[after.fields["field"] == "Pond"]
    assert (
        list(zip(pond["advice"], pond["found_on"], strict=True))
        == [("scout", date(2024, 9, 14))] * 2
    )
    pd.testing.assert_frame_equal(after.districts, before.districts)
    others = ["Mill", "Kiln", "Bank"]
    advice = (
        each.fields.set_index(["field", "disease"])["advice"].sort_index()[others]
        for each in (before, after)
    )
    pd.testing.assert_series_equal(*advice)


@pytest.mark.parametrize("blank", ["", "n/a"])
def test_a_rating_that_was_left_blank_is_no_find(region, blank):
    fields = region(f"3,2024-09-14,rating,{blank},fhb").forecast(DAY).fields

    pond = fields.set_index("field").loc["Pond"]
    assert pd.isna(pond["found_on"])
    assert "is not read" in pond["note"]


def test_a_trusted_persons_entries_reach_the_district(region):
    rows = [
        "3,2024-09-14,rating,5,Scout",
        "5,2024-09-01,flowering,,Scout",
        "1,2024-09-14,rating,5,Grower",
    ]
    given = {"header": "field,date,event,value,by", "more": 'trusted = ["scout"]'}

    made = region(*rows, **given).forecast(DAY)

    scouted = made.districts["district"][made.districts["flowering_basis"] == "scouts"]
    assert list(scouted) == list(made.fields["district"][made.fields["field"] == "Late"])
    assert made.districts["recent_finds"].sum() == 1


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("Pond,soon,spray", "Its date 'soon'"),
        ("Pond,2024-09-18,sprey", "Did you mean 'spray'"),
        ("Pond,2024-09-18,rating,lots", "'lots' is not a number"),
        ("Pond,2024-09-18,rating,-4", "is no amount"),
        ("Pond,2024-09-18,variety,Toruk", "not a variety class"),
        ("Pond,2024-09-18,spray,,mildow", "no disease that we know"),
        ("Pond,2024-09-18,spray,a,fhb,no,b", "more cells"),
    ],
)
def test_an_entry_that_is_not_understood_is_named_and_costs_only_its_field(
    region, caplog, entry, said
):
    found = answers(region("Mill,2024-09-18,spray", entry))

    assert said in found["note"]["Pond"]
    assert "diary.csv:3" in caplog.text
    assert list(found["advice"][["Mill", "Pond", "Bank"]]) == [
        "sprayed",
        "no_advice",
        "no_spray_needed",
    ]


def test_an_entry_for_no_field_or_for_two_is_named_and_given_to_neither(region, caplog):
    found = answers(
        region(
            "Mill,2024-09-18,spray", "Moon,2024-09-18,spray", fields=FIELDS.replace("Kiln", "Mill")
        )
    )

    assert "sprayed" not in set(found["advice"])
    assert "names 'Mill', 'Moon', but no one field" in caplog.text


def test_a_diary_that_cannot_be_read_costs_no_advice_but_is_told_to_every_field(region, caplog):
    found = answers(region(header="what,when"))

    assert list(found["advice"][["Mill", "Pond"]]) == ["spray", "no_advice"]
    assert found["note"].str.contains("diary could not be read").all()
    assert "diary.csv has no column 'field'" in caplog.text


def test_exports_of_kobo_and_odk_are_read_together_with_the_day_that_each_was_sent(
    region, tmp_path
):
    (tmp_path / "odk.csv").write_text(
        "SubmissionDate,visit-plot,visit-day,visit-what,SubmitterName,ReviewState\n"
        "2024-09-19T10:00:00.000Z,2,2024-09-18,pulverizei,Ana,approved\n"
        "2024-09-19T10:00:00.000Z,3,2024-09-18,pulverizei,Ana,rejected\n"
    )
    header = '"start";"visit/field";"visit/date";"visit/event";"_submission_time";"_submitted_by"'
    kobo = '"2024-09-21T09:00:00.000-03:00";"1";"2024-09-18";"i_sprayed";'
    kobo += '"2024-09-21T12:00:00";"bo@example.org"'
    more = 'columns = { field = "visit-plot", date = "visit-day", event = "visit-what" }\n'
    project = region(kobo, header=header, more=more + 'events = { pulverizei = "spray" }')
    settings = project.home / "phytocast.toml"
    settings.write_text(settings.read_text().replace('"diary.csv"', '["diary.csv", "odk.csv"]'))

    early, late = answers(project), undrawn(project.workspace, date(2024, 9, 22)).read("fields")

    assert list(early.index[early["advice"] == "sprayed"]) == ["Kiln"]
    assert set(late["field"][late["advice"] == "sprayed"]) == {"Mill", "Kiln"}
    view = Archive(project.home).query("FROM diary ORDER BY field_id")
    assert list(view["withdrawn_at"].notna()) == [False, False, True]
    assert list(view["made_by"].str[:4]) == ["user", "Ana", "Ana"]


RATINGS = [
    *("Mill,2024-09-20,spray", "Mill,2024-10-10,rating,9", "Mill,2024-11-20,yield,3200"),
    *("Kiln,2024-09-10,rating,0", "Kiln,2024-10-10,rating,30"),
    "Pond,2024-10-10,rating,12",
    *("Bank,2024-09-21,spray", "Bank,2024-10-10,rating,8", "Bank,2024-10-09,rating,2,,yes"),
]


def test_the_audit_is_right_by_hand(region, phytocast):
    """A spray prevents 55% of the index, a point of which costs 46 kg/ha; and it costs 200."""
    project = region(*RATINGS)
    undrawn(project.workspace, now=datetime(2024, 9, 20, 6))
    undrawn(project.workspace, date(2024, 9, 22))
    header, *rows = (
        FIELDS.replace("2024-09-15", "2025-09-15").replace("Mill", "Windmill").splitlines()
    )
    (project.home / "fields.csv").write_text("\n".join([header, *rows[::-1]]))
    (project.home / "diary.csv").write_text(
        (project.home / "diary.csv").read_text().replace("Mill", "1")
    )

    done = phytocast("-c", project.home / "phytocast.toml", "verify")

    record = Archive(project.home).query(
        "FROM advice_record WHERE rating IS NOT NULL ORDER BY field_id"
    )
    always = [0.55 * 46 * index - 200 for index in (9 / 0.45, 30, 12, 2)]
    assert list(record["advice"]) == ["spray", "spray", "no_spray_needed", "no_spray_needed"]
    assert list(record["sprayed"]) == [True, False, False, True]
    assert list(record["epidemic"]) == [True, True, True, False]
    assert list(record["net_return_kg_ha"]) == pytest.approx([*always[:2], 0, 0])
    assert list(record["action_return_kg_ha"]) == pytest.approx([always[0], 0, 0, always[3]])
    assert (record["field"][0], record["season"][0], record["yield"][0]) == ("Windmill", 2024, 3200)
    assert "Sprays saved: 1\n" in done.out
    assert "Epidemics missed: 1\n" in done.out
    assert f"Gain over always spraying, kg/ha: {-sum(always[2:]) / 4:+.0f}\n" in done.out
    assert f"Gain over never spraying, kg/ha: {sum(always[:2]) / 4:+.0f}\n" in done.out
    public = (refresh_pages(project.home) / "record.html").read_text("utf-8")
    assert "Gain over never spraying, kg/ha</dt><dd>+216<" in public
    assert "Kiln" not in public


def test_an_interval_counts_seasons_and_not_fields():
    """Three seasons' means of 100, 200 and 300 have a standard error of 57.7, and t is 4.303."""
    rows = pd.DataFrame({"season": [1, 2, 3] * 50, "net_return_kg_ha": [100.0, 200, 300] * 50})
    rows = rows.assign(advice="spray", sprayed=True, epidemic=True, always_return_kg_ha=0.0)

    assert Totals.of(rows).against_never == pytest.approx((200, -48.4, 448.4), abs=0.1)
    assert np.isnan(Totals.of(rows[rows["season"] < 3]).against_never.low)


def test_a_rating_teaches_what_the_field_would_have_had_unsprayed(region):
    project = region(*RATINGS)

    rows = surveys_and_ratings(project.workspace, "fhb", datetime(2024, 12, 1))

    last = rows.sort_values("date").groupby("field_id").last()
    assert list(last["value"]) == pytest.approx([9 / 0.45, 30, 12, 2])
    assert (list(last["resistance"]), list(last["rotation"])) == ([0, 0, 4, 4], [1, 1, -1, -1])
    assert set(last["flowering"]) == {pd.Timestamp("2024-09-15")}
    assert not rows["sprayed"].any()


def test_a_model_is_trained_on_the_diary_alone(region):
    surveys = world().surveys(range(2022, 2024), 15).reset_index(drop=True)
    fields = surveys[["lat", "lon"]].assign(name=surveys.index).to_csv(index=False)
    entries = []
    for row in surveys.itertuples():
        day = pd.Timestamp(row.flowering)
        entries += [f"{row.Index},{day},flowering", f"{row.Index},{day},spray"]
        entries += [f"{row.Index},{day + pd.Timedelta(days=21)},rating,{0.45 * row.fhb_index:.4f}"]
    project = region(*entries, fields=fields, model="auto")

    project.train(DAY)

    card = newest_model(project.home, "fhb", DAY)
    assert card.surveys == 30
    assert card.model.amounts[1] == pytest.approx(
        surveys.query("fhb_index >= 10")["fhb_index"].mean(), abs=0.01
    )


def test_verify_scores_a_survey_as_its_field_was_told_from_any_of_several_files(region, tmp_path):
    (tmp_path / "a.csv").write_text(
        "lat,lon,Flowering date,Variety,Prev crop,index\n-35.1,-20.15,2024-09-17,R,soy,3\n"
    )
    (tmp_path / "b.csv").write_text("field,date,index\nPond,2024-10-10,4\nMoon,2024-10-10,4\n")
    fields = "name,lat,lon,flowering,variety,previous_crop\nPond,-35.05,-20.1,2024-09-17,MR,maize\n"
    more = '[disease.fhb]\nsurveys = ["a.csv", "b.csv"]\nvalue_column = "index"\nepidemic_at = 10'
    project = region(fields=fields, more=more)
    told = answers(project, text=fields + "Other,-35.1,-20.15,2024-09-17,R,soy")["probability"]
    undrawn(project.workspace, DAY)

    rows = project.verify()

    assert list(rows["probability"]) == pytest.approx(list(told[["Other", "Pond"]]))
    assert rows["line"].is_unique


@pytest.mark.parametrize(
    "url", ["http://advice.example.org", "https://a@example.org", "https://example.org/?a=1"]
)
def test_an_address_that_would_leak_the_links_is_refused(region, url):
    with pytest.raises(InputError, match=r"diary\.url"):
        region(more=f'url = "{url}"')


def test_the_manuals_examples(phytocast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (_, fields), (_, register) = blocks(page("decisions"), "csv|toml")
    (_, entries), (_, diary) = blocks(page("diary"), "csv|toml")
    (tmp_path / "fields.csv").write_text(fields)
    (tmp_path / "diary.csv").write_text(entries)
    workspace = Project.open(
        write_region(tmp_path, resolution=8000, more=register + diary)
    ).workspace
    for day in (18, 20):
        undrawn(workspace, date(2024, 9, day))

    _, listed = (phytocast(*words) for words in shown(page("diary")))

    (north,) = [line.split() for line in listed.out.splitlines() if "North" in line]
    assert north[1:4] == ["spray", "True", "True"]
    assert float(north[4]) == pytest.approx(0.55 * 46 * 6 / 0.45 - 200, abs=0.5)
