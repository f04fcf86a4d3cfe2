import numpy as np
import pandas as pd
import pytest

from data_sources.tables.table import Layout
from data_sources.weather.files import WeatherLayout, find_files, read_observations
from forecast.errors import InputError
from forecast.weather.quality import daily_series
from forecast.weather.variables import MEASURED

ZONE = "America/Sao_Paulo"


def read(tmp_path, content, **layout):
    (path := tmp_path / "weather.csv").write_text(content)
    return read_observations(path, ZONE, WeatherLayout(**layout))


def assert_published_days(real_data, table):
    ours = daily_series([table]).set_index(["station", "date"])
    theirs = pd.read_csv(real_data / "rio-grande-do-sul/daily.csv.gz", parse_dates=["date"])
    theirs = theirs.set_index(["station", "date"]).reindex(ours.index)
    assert theirs["tmean_c"].count() > 300
    for name in (*MEASURED, "lat", "elevation_m"):
        known = theirs[name].notna()
        assert np.isclose(ours[name][known], theirs[name][known], atol=0.011).mean() > 0.99


def test_inmet_files_give_the_independently_derived_days(real_data):
    files = find_files(real_data / "rio-grande-do-sul/inmet-2022")
    tables = [read_observations(file, ZONE, WeatherLayout()) for file in files[:4]]

    assert len(files) == 45
    assert_published_days(real_data, pd.concat(tables, ignore_index=True))


def test_hourly_tables_with_positions_apart_give_the_same_days(real_data, tmp_path):
    folder = real_data / "rio-grande-do-sul"
    content = pd.read_csv(folder / "hourly-2024.csv.xz", nrows=30_000).to_csv(index=False)
    columns = {"time": "time_utc", "tmean_c": "t_c", "dew_point_c": "dew_c"}

    table = read(
        tmp_path, content, table=Layout(columns), positions=folder / "stations-by-year.csv"
    )

    assert_published_days(real_data, table)


def test_a_bdmep_export_is_read_natively(real_data):
    path = real_data / "weather-files/inmet_bdmep_dados_A830_H_2024-10-30.csv"

    table = read_observations(path, ZONE, WeatherLayout())

    assert set(table["station"]) == {"A830"}
    assert table["time"].diff().dropna().eq(pd.Timedelta(hours=1)).all()
    assert table["tmean_c"].iloc[0] == 24.5


def test_columns_units_and_missing_codes_are_applied(tmp_path):
    content = "date,Latitude,Longitude,TX,rain_mm\n2024-09-01,-28,-52,68,0.5\n"
    content += "2024-09-02,-28,-52,-999,99.99\n"
    units = {"tmax_c": "degF", "rain_mm": "in"}

    table = read(tmp_path, content, table=Layout({"tmax_c": "TX"}, [99.99]), units=units)

    np.testing.assert_allclose(table[["tmax_c", "rain_mm"]], [[20, 12.7], [np.nan, np.nan]])
    assert table["known_at"].dt.day.tolist() == [2, 3]


def test_a_moved_station_takes_each_position_from_its_year(tmp_path):
    (listed := tmp_path / "list.csv").write_text(
        "station,year,lat,lon\n7,2020,-28,-52\n7,2023,-29,-52\n"
    )
    content = "station,date,rain_mm\n007,2019-01-01,0\n007,2024-01-01,0\n007,2022-12-31,0\n"

    assert read(tmp_path, content, positions=listed)["lat"].tolist() == [-28, -29, -28]


def test_a_few_readings_never_pass_for_a_whole_day(tmp_path):
    header, row = "time,lat,lon,rh_pct\n", "2024-09-0{} {}:00,-28,-52,80\n"

    assert "time" in read(tmp_path, header + row.format(1, "01"))
    assert "time" not in read(tmp_path, header + row.format(1, "00") + row.format(2, "00"))
    with pytest.raises(InputError, match="at most 2 readings a day"):
        read(tmp_path, header + "".join(row.format(d, h) for d in (1, 2, 3) for h in ("06", "18")))


def test_a_time_of_day_in_its_own_column_is_on_the_regions_clock(tmp_path):
    rows = "".join(f"2024-09-01,{hour}:00,-28,-52,1\n" for hour in (1, 2, 24))

    table = read(tmp_path, "date,time,lat,lon,rain_mm\n" + rows)

    assert table["time"].dt.strftime("%d %H").tolist() == ["01 04", "01 05", "02 03"]
    assert set(table["date"].dt.day) == {1}


@pytest.mark.parametrize(
    "stamps",
    [
        ("year,month,day,hour", "2024,9,1,{}"),
        ("Year,DOY,hour", "2024,245,{}00"),
        ("date,time", "2024-09-01,{}"),
        ("date,Hour", "1 Sep 2024,{}:00 AM"),
    ],
)
def test_a_stamp_may_be_spread_over_columns(tmp_path, stamps):
    header, row = stamps
    rows = "".join(f"{row.format(hour)},-28,-52,1\n" for hour in (1, 2))

    table = read(tmp_path, f"{header},lat,lon,rain_mm\n{rows}")

    assert table["time"].dt.strftime("%F %H").tolist() == ["2024-09-01 04", "2024-09-01 05"]


def test_a_station_need_give_its_position_only_once(tmp_path):
    content = "station,date,lat,lon,elevation_ft,Rain (in)\na,2024-09-01,28°30′S,52 W,1000,0.5\n"
    content += "a,2024-09-02,,,,1\n"

    table = read(tmp_path, content)

    expected = [[-28.5, -52, 304.8, 12.7], [-28.5, -52, 304.8, 25.4]]
    np.testing.assert_allclose(table[["lat", "lon", "elevation_m", "rain_mm"]], expected)
    with pytest.raises(InputError, match="line 4, column 'lat'"):
        read(tmp_path, content + "b,2024-09-02,,,,1\n")


def test_a_list_of_positions_may_spell_a_station_otherwise(tmp_path):
    (listed := tmp_path / "list.csv").write_text("station,lat,lon\na830,-28,-52\n7.0,-29,-52\n")
    content = "station,date,rain_mm\nA830,2024-01-01,0\n007,2024-01-01,0\n"

    assert read(tmp_path, content, positions=listed)["lat"].tolist() == [-28, -29]
