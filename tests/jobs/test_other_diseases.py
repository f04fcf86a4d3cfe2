"""Maize, soybean, potato and Septoria, from the settings to the archive, bulletin and mail."""

import io
import json
import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

import phytocast
from benchmarks import disease_checks as checks
from forecast.diseases import DISEASES
from forecast.errors import InputError
from reports.archive.revisions import revisions
from reports.bulletin.fields import field_sentences
from reports.languages.wording import Wording
from reports.mail.letter import Letter, Sender, compose
from reports.mail.news import ArchivedBulletin, Interests
from reports.web.site import refresh_pages
from tests.support.bulletins import text_of
from tests.support.crops import CROPS, WHEAT, one_district, steady_hours, write_crops
from tests.support.mail import plain

DAY = "2025-07-10"
MAIZE = '[crop]\nkind = "maize"\nsowing = "05-01"\n'
HUMID_RUNS = '[disease.septoria]\nmodel = "septoria-humidity"\n'
FIELDS = '[fields]\npath = "fields.csv"\n'


def summer(humid=None, first="2025-05-01"):
    hours = steady_hours(first, "2025-07-12", humid)
    return hours.assign(wind_ms=3 + np.cos(np.arange(len(hours))))


def project(folder, *arguments, **options):
    return phytocast.Project.open(write_crops(folder, *arguments, **options))


def by_disease(folder, hours, day=DAY, *arguments):
    return project(folder, hours, *arguments).forecast(day).districts.set_index("disease")


def register(**columns):
    fields = pd.DataFrame(columns)
    return fields.assign(name=[f"F{number}" for number in fields.index], lat=43, lon=-89)


def in_order(rows):
    return rows.sort_values("field", ignore_index=True)


def test_a_whole_forecast_on_the_tools_hours_gives_its_values(real_data, tmp_path):
    differences = checks.against_the_tool(tmp_path, ["2025-06-05", "2025-07-28", "2025-09-03"])

    assert len(differences) == 6
    assert (differences < 0.02).all()


def test_septoria_on_the_irish_stations(real_data, tmp_path):
    """Worked from the hours: see ``humid_runs``, which counts them one at a time."""
    hours = checks.irish_hours()
    hours = hours[hours["time"].between("2019-05-15", "2019-07-01")]
    runs, irish = checks.humid_runs(hours).unstack(0), checks.irish_project(tmp_path, hours)
    # Dunsany, Gurteen, Johnstown, Moorepark and Oak Park
    worked = {"2019-06-14": [17, 14, 16, 15, 20], "2019-06-25": [21, 22, 28, 30, 22]}

    for day, expected in worked.items():
        rows = irish.forecast(day).fields.set_index("field").sort_index()

        assert runs[: pd.Timestamp(day) - pd.Timedelta(days=1)][-3:].max().tolist() == expected
        assert rows["index"].tolist() == pytest.approx(expected, abs=0.01)
        assert (rows["advice"] == "scout").tolist() == [run >= 20 for run in expected]


def test_septoria_counts_from_stage_32_and_not_in_the_ten_days_from_a_spray(tmp_path):
    hours = summer([("2025-05-19 13:00", "2025-05-20 08:00")])  # 12 hours, and 8 after midnight
    fields = register(
        last_spray=["", "2025-05-09", "2025-05-10", "2025-05-11", "2025-05-22", "", ""],
        gs32=["", "", "", "", "", "2025-05-20", "2025-05-25"],
    )

    rows = project(tmp_path, hours, WHEAT, HUMID_RUNS).forecast_fields(fields, "2025-05-21")

    rows = in_order(rows)
    np.testing.assert_allclose(rows["index"], [20, 20, 8, 0, 20, 8, np.nan], atol=1e-4)
    assert rows["advice"].tolist() == [*["scout"] * 2, *["watch"] * 2, "scout", "watch", "wait"]
    assert rows["last_spray"].isna()[4]  # it was not yet known


def test_wallins_values_count_from_emergence_and_again_from_a_spray(tmp_path):
    days = pd.date_range("2025-06-01", "2025-07-09")
    hours = summer([(day, day + pd.Timedelta(hours=12)) for day in days])  # 13 h at 18 °C score 2
    fields = register(emergence=["2025-06-01", "2025-06-26", "2025-06-01"], crop="Potatoes")
    fields["last_spray"] = ["", "", "2025-07-06"]

    wallin = '[disease.late_blight]\nmodel = "wallin"'

    rows = in_order(project(tmp_path, hours, CROPS, wallin).forecast_fields(fields, DAY))

    assert rows["index"].tolist() == pytest.approx([28, 28, 6])
    assert rows["risk"].tolist() == ["high", "moderate", "moderate"]


@pytest.mark.parametrize(
    ("day", "status", "advice"),
    [
        ("2025-06-10", "too_early", "wait"),
        ("2025-06-13", "forecast", "scout"),  # silking at 75 days, V10 25 before, and 8 to spare
        ("2025-08-18", "forecast", "scout"),
        ("2025-08-19", "past_window", "window_closed"),
    ],
)
def test_there_is_no_alarm_outside_the_stages(tmp_path, day, status, advice):
    hours = steady_hours("2025-05-01", "2025-08-20")  # as cool as tar spot likes

    row = by_disease(tmp_path, hours, day, MAIZE, "[disease.tar_spot]").iloc[0]

    assert (row["status"], row["advice"]) == (status, advice)
    assert row[["probability", "risk"]].notna().tolist() == [advice == "scout"] * 2
    assert pd.isna(row["heading"])


def test_the_users_dates_move_the_stages(tmp_path):
    crop = MAIZE + 'flowering = "07-20"\nstages = { V10 = "07-01" }\n'
    fields = register(flowering=["", "2025-07-25", ""], v10=["", "", "2025-06-20"])

    rows = project(tmp_path, summer(), crop, "[disease.tar_spot]").forecast_fields(fields, DAY)

    assert in_order(rows)["followed_from"].astype(str).tolist() == [
        *("2025-06-23", "2025-07-06", "2025-06-20")
    ]


def test_a_partial_window_has_no_value(tmp_path):
    short = by_disease(tmp_path, summer(first="2025-06-11"), DAY, MAIZE)
    whole = by_disease(tmp_path, summer(first="2025-06-10"), DAY, MAIZE)

    assert set(zip(short["status"], short["advice"], strict=True)) == {("no_data", "no_advice")}
    assert short["probability"].isna().all()
    assert whole["probability"].notna().all()


def test_a_day_filled_from_a_past_season_is_counted_and_cannot_clear_septoria(tmp_path):
    hours = pd.concat([steady_hours("2024-05-01", "2024-07-12"), summer()])
    hours = hours[hours["time"] <= "2025-07-04"]
    diseases = f"{HUMID_RUNS}[disease.gray_leaf_spot]"

    rows = by_disease(tmp_path, hours, "2025-07-05", WHEAT + CROPS, diseases)

    assert rows["filled_days"].tolist() == [1, 1]
    assert rows["status"].to_dict() == {"septoria": "outlook", "gray_leaf_spot": "forecast"}
    assert rows["advice"]["septoria"] == "no_advice"


def test_a_reanalysis_fills_late_stations_and_is_counted(tmp_path):
    hours = summer()
    hours.assign(station="model", lat=43.01).to_csv(tmp_path / "model.csv", index=False)
    more = '[[reanalysis]]\nsource = "files"\npath = "model.csv"\n[disease.white_mold]'

    whole, late = (
        by_disease(tmp_path, own, DAY, CROPS, more).iloc[0]
        for own in (hours, hours[hours["time"] <= "2025-07-05"])
    )

    assert late["probability"] == pytest.approx(whole["probability"], abs=1e-4)
    assert (whole["filled_days"], late["filled_days"]) == (0, 5)
    charted = project(tmp_path, hours[hours["time"] <= "2025-07-05"], CROPS, more).forecast(DAY)
    assert list(charted.weather.days["rh_pct", "filled"].dropna().index.day) == [5, 6, 7, 8, 9]


def test_a_crop_that_no_district_grows_costs_the_others_nothing(tmp_path):
    districts = one_district(43, -89).assign(maize_ha=0)
    crops = CROPS.replace('"maize"', '"maize"\ncrop_area_column = "maize_ha"')
    own = project(
        tmp_path, summer(), crops, "[disease.tar_spot]\n[disease.frogeye]", districts=districts
    )

    text = own.run(DAY).with_suffix(".txt").read_text()

    assert "Tar spot of maize: No district has any of the crop." in text
    assert "Weather risk" in text


def test_the_days_ahead_come_from_each_member_and_leave_today_alone(tmp_path):
    spell = [("2025-06-02 01:00", "2025-06-03 12:00")]
    members = [
        steady_hours("2025-06-01", "2025-06-06", spell if member < 4 else None, member=member)
        for member in range(6)
    ]
    pd.concat(members).assign(issue_date="2025-06-01").to_csv(tmp_path / "ahead.csv", index=False)
    more = f'[[forecasts]]\npath = "ahead.csv"\n{HUMID_RUNS}'

    own = project(tmp_path, summer(), WHEAT, more)
    made = own.forecast("2025-06-01")

    row = made.districts.iloc[0]
    assert (row["index"], row["risk"], row["ahead_risk"]) == (0, "low", "high")
    assert row["ahead"] == pytest.approx(36 * 4 / 6, abs=0.01)  # their mean humidity is 83%
    assert (row["ahead_until"], row["advice"]) == (date(2025, 6, 3), "scout")
    assert "are forecast to favour" in (own.archive(made) / "bulletin.txt").read_text()


def test_daily_stations_get_a_message_and_head_blight_keeps_its_forecast(
    tmp_path, phytocast, caplog
):
    days = summer().set_index("time").resample("D")[["tmean_c", "rh_pct", "rain_mm"]].first()
    days = days.assign(lat=43, lon=-89).rename_axis("date").reset_index()
    more = '[disease.fhb]\nmodel = "us-humidity"\n[disease.tar_spot]'
    own = project(tmp_path, days, WHEAT + CROPS, more)

    made = own.forecast("2025-06-20")

    rows, text = made.districts.set_index("disease"), own.archive(made) / "bulletin.txt"
    assert rows["probability"].notna().to_dict() == {"fhb": True, "tar_spot": False}
    assert rows["doubt"]["tar_spot"] == "no_hours"
    assert "Tar spot of maize: Its model needs hourly humidity" in text.read_text()
    assert text.read_text().count("Tar spot") == 1
    own.forecast("2025-06-21")
    assert caplog.text.count("tar_spot needs hourly humidity (rh_pct)") == 1
    assert "tar_spot needs hourly" in phytocast("-c", tmp_path / "phytocast.toml", "check").out


def test_without_wind_only_dry_land_lacks_white_mold(tmp_path):
    fields = register(crop=["soy", "Soja", "soybeans"], irrigation=["pivot", "rain-fed", "maybe"])

    rows = project(tmp_path, summer().drop(columns="wind_ms")).forecast_fields(fields, DAY)

    mold = in_order(rows.query("disease == 'white_mold'"))
    assert mold["probability"].notna().tolist() == [True, False, False]
    assert mold["doubt"][1] == "no_wind"
    assert "'maybe' is neither yes nor no" in mold["note"][2]
    assert rows.query("disease == 'frogeye'")["probability"].notna().tolist() == [True] * 3


@pytest.mark.parametrize(
    ("name", "factor", "entry"),
    [
        ("wind_kmh", 3.6, ""),
        ("Wind speed (mph)", 1 / 0.44704, ""),
        ("FF", 1.94384, 'columns = { wind_ms = "FF" }\nunits = { wind_ms = "knots" }'),
        ("wind_ms", 0.748, "wind_height_m = 2"),  # FAO Paper 56, table 2.9
    ],
)
def test_wind_is_read_in_any_unit_and_at_any_height(tmp_path, name, factor, entry):
    hours = summer()
    given = hours.assign(wind_ms=hours["wind_ms"] * factor).rename(columns={"wind_ms": name})

    weather = project(tmp_path, given, CROPS, entry).weather(register(crop=["soy"]), DAY, DAY)

    own = hours.set_index("time")["wind_ms"]
    assert weather["wind_ms"].item() == pytest.approx(own[f"{DAY} 01:00" :][:24].mean(), rel=0.002)
    assert weather["wind_max_ms"].item() == pytest.approx(own[DAY].max(), rel=0.002)


@pytest.mark.parametrize("wind", [{"wind": 12.5}, {"wind_kmh": "NNE"}])
def test_wind_without_a_unit_or_a_number_is_not_read_and_costs_nothing(tmp_path, wind):
    rows = by_disease(tmp_path, summer().drop(columns="wind_ms").assign(**wind))

    assert rows.index[rows["status"] != "forecast"].tolist() == ["white_mold"]


def test_a_dead_anemometer_and_a_dead_wetness_sensor_are_dropped(tmp_path):
    hours = summer().assign(wet_minutes=0).set_index("time")
    hours.loc["2025-07-01":"2025-07-06", "wind_ms"] = 0
    hours.loc["2025-07-08 03:00":"2025-07-08 06:00", "rain_mm"] = [1.5, 2.5, 3.5, 4.5]
    own = project(tmp_path, hours.reset_index())

    made = own.forecast(DAY)

    assert set(zip(made.dropped["variable"], made.dropped["reason"], strict=True)) == {
        ("wind_ms", "stuck sensor"),
        ("wet_minutes", "dry in rain"),
    }
    assert made.districts.set_index("disease")["status"]["white_mold"] == "no_data"
    assert own.weather(register(crop=["soy"]), "2025-07-08", "2025-07-08")["wet_hours"] == 4


@pytest.mark.parametrize(
    ("crops", "more", "message"),
    [
        ('[crop]\nkind = "maize"', "", r"crop\.sowing is missing"),
        (WHEAT, "[disease.tar_spot]", "disease of maize. Set kind and sowing"),
        (WHEAT, '[disease.tar_spot.crop]\nkind = "maize"', r"tar_spot\.crop\.sowing is missing"),
        (WHEAT * 2, "", "lists one crop twice"),
        (MAIZE + 'stages = { r5 = "08-01" }', "", "a stage of maize"),
        (MAIZE + 'stages = { v10 = "08-20", r3 = "07-01" }', "", "r3 would fall on 07-01"),
    ],
)
def test_settings_say_what_is_missing(tmp_path, crops, more, message):
    with pytest.raises(InputError, match=message):
        by_disease(tmp_path, summer(), DAY, crops, more)


@pytest.fixture(scope="module")
def three_crops(tmp_path_factory):
    """Wheat that is over, maize at risk, and soybean that is not; each with a field."""
    folder = tmp_path_factory.mktemp("three-crops")
    fields = register(crop=["", "Corn", "soybean", "barley"], variety=["MR", "P1197", "", ""])
    fields.to_csv(folder / "fields.csv", index=False)
    finds = {"date": ["2025-07-02", "2025-07-05", DAY], "value": [5, 0, 9]}
    pd.DataFrame(finds).assign(lat=43.0123, lon=-89).to_csv(folder / "finds.csv", index=False)
    more = "[disease.septoria]\n[disease.frogeye]\n[disease.tar_spot]\n[disease.gray_leaf_spot]\n"
    crops = WHEAT.replace("06-10", "05-20") + CROPS
    own = project(folder, summer(), crops, f'{FIELDS}{more}surveys = "finds.csv"')
    return folder, own.run(DAY)


def test_each_field_has_the_diseases_of_its_own_crop(three_crops):
    rows = (
        phytocast.Archive(three_crops[0]).query("FROM field_risk").set_index(["field", "disease"])
    )

    assert rows["advice"].to_dict() == {
        ("F0", "septoria"): "window_closed",
        ("F1", "tar_spot"): "scout",
        ("F1", "gray_leaf_spot"): "scout",
        ("F2", "frogeye"): "watch",
        ("F3", "septoria"): "no_advice",
    }
    assert "'barley' is none of the region's" in rows["note"]["F3", "septoria"]
    assert rows["measure"]["F1", "tar_spot"] == "chance of spores"


def test_the_bulletin_leads_with_action_and_gives_a_resting_disease_one_line(three_crops):
    _, pdf = three_crops

    for text in (text_of(pdf), pdf.with_suffix(".txt").read_text()):
        assert text.index("Tar spot") < text.index("Frogeye") < text.index("Septoria")
        assert text.count("Septoria") == 1
        assert "Chance of spores" in text
        assert "Home (1 of 2, 2 Jul)" in text
        assert "43.01" not in text


def test_nothing_says_that_no_spray_is_needed_or_speaks_of_an_epidemics_chance(three_crops):
    folder, pdf = three_crops
    bulletin = ArchivedBulletin(revisions(folder)[-1])
    everything = frozenset(bulletin.fields.query("field in ['F0', 'F1', 'F2']")["field_id"])
    letter = Letter(bulletin, "a@example.org", Interests(frozenset(["Home"]), everything), "daily")
    refresh_pages(folder)

    message = compose(letter, Sender("Service", "b@example.org"), date(2025, 7, 10))

    mail = [message.get_body([kind]).get_content() for kind in ("plain", "html")]
    latest = (folder / "web/api/v1/latest.json").read_text()
    for text in (text_of(pdf), *mail, latest):
        assert "no spray" not in text.lower().replace("_", " ")
        assert "Chance of an epidemic" not in text
        assert "A low value is no reason to skip a spray" in text
    assert mail[0].count("Septoria") == 1
    assert "Septoria" not in message["Subject"]
    assert all(each["scouting"] for each in json.loads(latest)["diseases"])


def letter_to(folder, **interests):
    bulletin = ArchivedBulletin(revisions(folder)[-1])
    letter = Letter(bulletin, "a@example.org", Interests(**interests), "daily")
    return compose(letter, Sender("Service", "b@example.org"), date(2025, 7, 10))


def test_a_grower_reads_one_entry_for_a_field_with_two_diseases(three_crops):
    fields = ArchivedBulletin(revisions(three_crops[0])[-1]).fields.query("field == 'F1'")

    text = plain(letter_to(three_crops[0], fields=frozenset(fields["field_id"])))

    assert re.findall(r"\* F1: (.*)", text) == [
        "Scout. Tar spot: the last days have favoured the disease. Gray leaf spot: Scout."
    ]


def test_an_adviser_gets_a_table_of_districts_by_disease_with_each_reason(three_crops):
    message = letter_to(three_crops[0], districts=frozenset(["Home"]))

    (table,) = (part for part in message.iter_attachments() if "districts" in part.get_filename())

    (row,) = pd.read_csv(io.BytesIO(table.get_payload(decode=True))).to_dict("records")
    assert (row["District"], row["Tar spot of maize"]) == ("Home", "Scout")
    assert row["Tar spot of maize: Why"] == "the last days have favoured the disease"
    assert row[DISEASES["septoria"].name.en] == "Season over"


def test_a_disease_for_scouting_is_never_too_late_to_spray_and_states_its_evidence(three_crops):
    folder, pdf = three_crops
    refresh_pages(folder)

    record = (folder / "web/record.html").read_text()

    assert "Too late to spray" not in text_of(pdf) + pdf.with_name("districts.csv").read_text()
    assert "never checked this model against disease" in text_of(pdf)
    assert record.count("never checked this model against disease") == 3
    assert record.count("Its forecasts here have not been checked") == 4


def blight_ahead(folder, wet_members, first_hour):
    """Four potato fields, and eight members of which some have 16 humid hours."""
    spell = [(first_hour, pd.Timestamp(first_hour) + pd.Timedelta(hours=15))]
    members = [
        steady_hours(DAY, "2025-07-18", spell if member < wet_members else None, member=member)
        for member in range(8)
    ]
    pd.concat(members).assign(issue_date=DAY).to_csv(folder / "ahead.csv", index=False)
    more = '[[forecasts]]\npath = "ahead.csv"\n[disease.late_blight]'
    fields = register(crop="potato", last_spray=["", "2025-07-04", "2025-07-05", "2025-07-09"])
    return in_order(project(folder, summer(), CROPS, more).forecast_fields(fields, DAY))


def test_a_potato_field_is_told_to_protect_if_its_cover_ends_before_an_infection(tmp_path):
    rows = blight_ahead(tmp_path, 3, "2025-07-12 02:00")

    assert rows["advice"].tolist() == ["spray", "spray", "sprayed", "sprayed"]
    assert rows["infection_on"][:2].tolist() == [date(2025, 7, 12)] * 2
    assert rows["spray_until"][0] == date(2025, 7, 11)
    assert rows["covered_until"][2] == date(2025, 7, 12)


@pytest.mark.parametrize(
    ("wet_members", "first_hour", "advice"),
    [(3, "2025-07-15 02:00", "prepare"), (1, "2025-07-12 02:00", "watch")],
)
def test_a_distant_or_unlikely_infection_is_no_reason_to_skip_a_spray(
    tmp_path, wet_members, first_hour, advice
):
    row = blight_ahead(tmp_path, wet_members, first_hour).iloc[0]

    assert row["advice"] == advice
    assert "skip" not in Wording().word(field_sentences(row)).lower()
    assert ("Keep to your spray programme" in Wording().word(field_sentences(row))) == (
        advice == "watch"
    )


def daily(first, last, **columns):
    days = pd.date_range(first, last)
    ripple = 0.3 * (-1) ** np.arange(len(days))
    weather = {"tmean_c": 10 + ripple, "rh_pct": 80 + 10 * ripple, "rain_mm": 0.0}
    return pd.DataFrame({"date": days, "lat": 43, "lon": -89} | weather | columns)


@pytest.mark.parametrize(("rain_mm", "advice"), [(1, "watch"), (16, "scout")])
def test_septoria_has_a_risk_for_the_season_from_daily_stations(tmp_path, rain_mm, advice):
    days = daily("2024-09-01", "2025-05-19")
    days.loc[days.index[-49::2], "rain_mm"] = rain_mm  # 25 of the last 49 days
    days.loc[days.index[:-49:3], "rain_mm"] = 6

    row = by_disease(tmp_path, days, "2025-05-20", WHEAT, "[disease.septoria]").iloc[0]

    log_odds = -9.142 + 4.06 * np.sqrt(rain_mm) * 25 / 49 + 0.495 * 10
    assert row["probability"] == pytest.approx(1 / (1 + np.exp(-log_odds)), abs=0.002)
    assert (row["advice"], row["status"]) == (advice, "forecast")


def test_yellow_rust_ranks_the_winter_and_allows_for_the_field(tmp_path):
    """The last winter is milder than nine of ten: Hazen's position is 9.5 in 11."""
    days = daily("2014-09-01", "2025-05-19")
    season = days["date"].dt.year + (days["date"].dt.month > 8)
    days["tmean_c"] += season.map(dict(zip(range(2015, 2026), [*range(9), 10, 9], strict=True))) / 2
    days.loc[::3, "rain_mm"] = 6
    fields = register(
        variety=["S", "MR", "S", "S", "S"],
        last_spray=["", "", "2025-05-10", "2025-05-01", ""],
        flowering=["", "", "", "", "2025-04-20"],
    )

    own = project(tmp_path, days, WHEAT, "[disease.yellow_rust]")
    rows = in_order(own.forecast_fields(fields, "2025-05-20"))

    assert (rows["index"][0], rows["rank"][0]) == pytest.approx((14.5, 0.9), abs=0.01)
    assert rows["risk"][:2].tolist() == ["moderate", "low"]
    assert rows["advice"].tolist() == ["scout", "watch", "sprayed", "scout", "window_closed"]
