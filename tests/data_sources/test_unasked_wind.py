"""Wind is optional, so a file's own columns of it must never cost the rest."""

from jobs.project import Project
from tests.support.region import stations, write_region


def test_two_columns_of_wind_are_left_unread(tmp_path):
    days = stations().query("date >= '2024-09-01'")
    farm = days[["lat", "lon"]][:1].assign(name="Farm")

    plain, windy = (
        Project.open(write_region(tmp_path / name, weather=table)).weather(
            farm, "2024-09-10", "2024-09-12"
        )
        for name, table in {"plain": days, "windy": days.assign(wind_kph=16, wind_mph=10)}.items()
    )

    assert windy.identical(plain)
    assert windy["tmean_c"].notnull().all()
