import shutil

from data_sources.storage import locked
from tests.support.region import stations, write_region


def problems(result):
    lines = result.out.partition("Needs a person\n")[2].splitlines()
    assert result.status == bool(lines)
    return [line.strip() for line in lines]


def test_unsent_mail_needs_a_person_until_it_is_sent(service):
    service.issue()

    before = service("status")
    service("send")
    with locked(service.home):
        after = service("status")

    assert problems(before) == ["The bulletin of 2024-09-20 is unsent for 3 of its readers."]
    assert "send: never" in before.out
    assert problems(after) == []
    for line in ("run: 2024-09-20 06:", "send: 2024-09-20 06:", "3 up to date, 0 unsent"):
        assert line in after.out
    assert "stations.csv: newest 2024-09-19, 1 day old" in after.out


def test_refused_and_unconfirmed_mail_need_a_person(service, server):
    server.replies["a@example.org"], server.endings["b@example.org"] = ["550 Gone"], ["drop"]
    service.issue()
    service("send")

    refused, unconfirmed = problems(service("status"))

    assert "refused for a@example.org: 550 Gone" in refused
    assert "may or may not have reached b@example.org" in unconfirmed


def test_a_forecast_is_overdue_an_hour_after_its_time(service, clock):
    service.configure(recipients=None)
    service.issue("2024-09-19")
    service.issue("2024-09-20", kind="hindcast")

    assert problems(service("status")) == []
    clock("2024-09-20T08:00Z")
    assert problems(service("status"))[0].startswith("No forecast was issued on 2024-09-20")


def test_one_silent_station_is_shown_and_a_silent_source_needs_a_person(service):
    service.issue()
    weather = stations().query("date >= '2024-08-01'")
    early = weather["date"] <= "2024-09-10"

    write_region(service.home, weather=weather[early | (weather["station"] != "SYN03")])
    one = service("status")
    write_region(service.home, weather=weather[early])
    every = service("status")

    assert "silent for over three days: SYN03\n" in one.out
    assert problems(one) == []
    assert problems(every) == [
        "The source stations.csv has nothing after 2024-09-10.",
        "No station within 100 km has reported in the last three days.",
    ]


def test_a_forecast_with_no_data_needs_a_person(service):
    service.configure(recipients=None)

    def blank(text, table):
        table.loc[table["district"] == "Elm Ford", "advice_status"] = "no_data"

    service.issue(edit=blank)

    assert problems(service("status")) == [
        "The fhb forecast of 2024-09-20 has no data for Elm Ford."
    ]


def test_an_unreadable_input_is_a_problem_that_hides_nothing_else(service):
    service.issue()
    (service.home / "stations.csv").write_text("")

    empty, unsent = problems(service("status"))

    assert "stations.csv is empty" in empty
    assert "unsent for 3" in unsent


def test_a_disk_that_is_nearly_full_needs_a_person(service, monkeypatch):
    service.configure(recipients=None)
    service.issue()
    usage = shutil.disk_usage(service.home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=42_000_000))

    assert problems(service("status")) == [
        f"The disk that holds {service.home} has only 42 MB free."
    ]
