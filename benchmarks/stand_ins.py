"""The services on loopback, as large, slow and strict as the real ones. The weather is invented.

Real: GHCNh's and Meteostat's directories, the number of columns and members, the limits of
Open-Meteo and Iowa Mesonet, and the size of each kind of file. Assumed: the delays below, the link,
the share of listed stations that report, and Iowa Mesonet's directory, which is GHCNh's airports.
"""

import gzip
import sqlite3
import threading
import time
import zlib
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio.io import MemoryFile

from benchmarks.reference import DATA
from tests.services.imagery import EARTH_SEARCH, WHEAT, geotiff
from tests.services.land import corner_of
from tests.services.server import Services
from tests.services.weather import as_parquet

LINK_BYTES_S = 50e6 / 8
DELAY_S = {"ghcnh": 0.4, "meteostat": 0.2, "iem": 2.0, "ensemble": 3.0, "archive": 2.0}
DELAY_S |= {"earth_search": 1.0, "planetary_computer": 1.0}
BUCKET_DELAY_S = 0.15
REPORTING = {"ghcnh": 0.5, "meteostat": 0.8}
OPEN_METEO_CALLS = {60: 600, 3600: 5000}

_VARIANTS = 4  # of each year's file, which the stations share
_TILE_M, _TILE_PIXELS = 109_800, 1372  # Sentinel-2's overview at 80 m


def _lot(name):
    return zlib.crc32(name.encode()) % 1000 / 1000


class RealisticServices(Services):
    def __init__(self, now):
        super().__init__(now)
        self.weather.members, self.weather.first = 51, pd.Timestamp("2000-01-01", tz="UTC")
        self._lock, self._link_free_at, self._calls, self._last_iem = threading.Lock(), 0, [], 0
        lists = DATA / "station-directories"
        self._ghcnh = gzip.decompress((lists / "ghcnh-station-list.txt.gz").read_bytes())
        self._meteostat = pd.read_csv(lists / "meteostat-locations.csv.gz", dtype={"id": str})

    def answer(self, request):
        service, _, path = request.path[1:].partition("/")
        if refusal := self._over_the_limit(service, request):
            return refusal
        began = time.monotonic()
        own = getattr(self, f"_{service}_reply", None)
        reply = own(path, request) if own else super().answer(request)
        time.sleep(max(DELAY_S.get(service, BUCKET_DELAY_S) - (time.monotonic() - began), 0))
        return reply

    def in_transit(self, request):
        with self._lock:
            start = max(self._link_free_at, time.monotonic())
            done = self._link_free_at = start + request.sent / LINK_BYTES_S
        time.sleep(max(done - time.monotonic(), 0))

    def _over_the_limit(self, service, request):
        now = time.monotonic()
        with self._lock:
            if service == "iem" and "asos.py" in request.path:
                too_soon, self._last_iem = now - self._last_iem < 1, now
                return too_soon and 429
            if service in ("ensemble", "archive"):
                for seconds, most in OPEN_METEO_CALLS.items():
                    if sum(calls for at, calls in self._calls if now - at < seconds) >= most:
                        return 429
                self._calls.append((now, _open_meteo_calls(service, request)))
        return None

    def _ghcnh_reply(self, path, request):
        if path.endswith("list.txt"):
            return self._ghcnh
        _, station, year = path.removesuffix(".parquet").rsplit("/", 1)[1].split("_")
        if _lot(station) > REPORTING["ghcnh"]:
            return 404
        return self._ghcnh_year(int(year), zlib.crc32(station.encode()) % _VARIANTS)

    def _hours(self, year, variant, behind_h):
        hours = self.weather._hours(year, behind_h)
        noise = np.random.default_rng(variant).normal(0, 0.4, (len(hours), 1))
        hours[["t", "rh", "dew"]] = (hours[["t", "rh", "dew"]] + noise).round(1)
        return hours

    @cache  # noqa: B019
    def _ghcnh_year(self, year, variant):
        """329 columns of text, and about 1 MB for a whole year."""
        hours = self._hours(year, variant, 6 * 24)
        table = {"DATE": (hours.index - pd.Timedelta(minutes=9)).strftime("%Y-%m-%dT%H:%M:%S")}
        names = {"temperature": "t", "dew_point_temperature": "dew", "relative_humidity": "rh"}
        for theirs, ours in (names | {"precipitation": "rain"}).items():
            table[theirs] = hours[ours].astype(str).to_numpy()
            table |= {f"{theirs}_Quality_Code": "5", f"{theirs}_Source_Code": "343"}
        random = np.random.default_rng(variant)
        table["REM"] = [random.bytes(45).hex() for _ in hours.index]
        table |= {f"other_{number}": None for number in range(329 - len(table))}
        return as_parquet(pd.DataFrame(table).astype("str"))

    def _meteostat_reply(self, path, request):
        if path == "stations.db":
            return self._meteostat_directory()
        _, year, name = path.split("/")
        measured = _lot(name) <= REPORTING["meteostat"]
        return self._meteostat_year(int(year), zlib.crc32(name.encode()) % _VARIANTS, measured)

    @cache  # noqa: B019
    def _meteostat_directory(self):
        with closing(sqlite3.connect(":memory:")) as database:
            self._meteostat.to_sql("stations", database, index=False)
            database.execute("CREATE TABLE names (station, language, name)")
            database.execute("CREATE TABLE inventory AS SELECT zeroblob(30000000)")
            return database.serialize()

    @cache  # noqa: B019
    def _meteostat_year(self, year, variant, measured):
        hours = self._hours(year, variant, 3)
        table = {name: getattr(hours.index, name) for name in ("year", "month", "day", "hour")}
        others = np.random.default_rng(0).integers(0, 360, (3, len(hours)))
        columns = {"temp": hours["t"], "rhum": hours["rh"], "prcp": hours["rain"]}
        for name, values in (
            columns | dict(zip(("wdir", "wspd", "pres"), others, strict=True))
        ).items():
            table |= {
                name: np.asarray(values),
                f"{name}_source": "metar" if measured else "dwd_mosmix",
            }
        return gzip.compress(pd.DataFrame(table).to_csv(index=False).encode(), mtime=0)

    def _iem_reply(self, path, request):
        if path.endswith("AZOS.geojson"):
            return {"features": self._airports()}
        return self._iem_hours(
            request["sts"], request["ets"], zlib.crc32(request["station"].encode()) % _VARIANTS
        )

    @cache  # noqa: B019
    def _airports(self):
        return [
            {
                "id": line[:11],
                "geometry": {"coordinates": [float(line[21:30]), float(line[12:20])]},
                "properties": {"sname": line[41:71].strip(), "elevation": float(line[31:37])},
            }
            for line in self._ghcnh.decode(errors="replace").splitlines()
            if line[2:3] in ("I", "W")
        ]

    @cache  # noqa: B019
    def _iem_hours(self, first, end, variant):
        hours = self._hours(int(first[:4]), variant, 0)
        hours = hours[(hours.index >= first) & (hours.index < end)]
        table = {"station": "XXX", "valid": hours.index.strftime("%Y-%m-%d %H:%M")}
        table |= {
            "tmpf": hours["t"] * 1.8 + 32,
            "dwpf": hours["dew"] * 1.8 + 32,
            "relh": hours["rh"],
        }
        return pd.DataFrame(table).to_csv(index=False, float_format="%.2f").encode()

    def _copernicus_dem_reply(self, path, request):
        return self._map(path, 1)

    def _worldcover_reply(self, path, request):
        return self._map(path, 3)

    @cache  # noqa: B019
    def _map(self, path, degrees):
        """Elevation at its full size, and land cover at the overview that is read, 37 m."""
        south, west = corner_of(path)
        with MemoryFile() as file:
            file.write(_landscape(degrees))
            with rasterio.open(file.name, "r+") as raster:
                size = degrees / raster.width
                raster.transform = Affine(size, 0, west, 0, -size, south + degrees)
            return bytes(file.getbuffer())

    def _earth_search_reply(self, path, request):
        """A pass every five days over squares 100 km apart, in pages of 100 items of 20 kB."""
        body = request.json
        west, _, east, north = body["bbox"]
        zone = (32600 if north > 0 else 32700) + int((west + east) / 2 + 180) // 6 + 1
        to_map = Transformer.from_crs(4326, zone, always_xy=True)
        left, bottom, right, top = (int(e // 1e5) for e in to_map.transform_bounds(*body["bbox"]))
        first, last = (each[:10] for each in body["datetime"].split("/"))
        days = pd.date_range(first, min(last, f"{self.now - pd.Timedelta(days=1):%Y-%m-%d}"))
        squares = [(x, y) for x in range(left, right + 1) for y in range(bottom, top + 1)]
        wanted = [(d, x, y) for d in days for x, y in squares if (d.toordinal() + x // 2) % 5 == 0]
        start = body.get("next", 0)
        items = [self._item(zone, to_map, *each) for each in wanted[start : start + 100]]
        link = {"rel": "next", "method": "POST", "href": self.url + request.path}
        links = [link | {"body": body | {"next": start + 100}}] * (start + 100 < len(wanted))
        return {"type": "FeatureCollection", "features": items, "links": links}

    def _planetary_computer_reply(self, path, request):
        return (
            {"token": "sig=1"}
            if path.startswith("sas/")
            else self._earth_search_reply(path, request)
        )

    def _item(self, zone, to_map, day, x, y):
        box = shapely.box(x * 1e5, (y + 1) * 1e5 - _TILE_M, x * 1e5 + _TILE_M, (y + 1) * 1e5)
        shape = shapely.transform(
            box, lambda a, b: to_map.transform(a, b, direction="INVERSE"), interleaved=False
        )
        folder = f"{self.url}/scene/{zone}/{x}/{y}/{day:%Y%m%d}"
        hrefs = [{"href": f"{folder}/{code}.tif"} for code in [*WHEAT, "SCL"]]
        own = {"datetime": f"{day:%Y-%m-%d}T13:30:00Z", "grid:code": f"MGRS-{x}-{y}"}
        return {
            "id": f"S2A_{x}_{y}_{day:%Y%m%d}",
            "geometry": shapely.geometry.mapping(shape),
            "properties": own | {"s2:processing_baseline": "05.11", "padding": "x" * 19_000},
            "assets": dict(zip(EARTH_SEARCH, hrefs, strict=True)),
        }

    def _scene_reply(self, path, request):
        *place, _, name = path.split("/")
        return _band(*map(int, place), "SCL" if "SCL" in name else name < "B06")


def _open_meteo_calls(service, request):
    series = len(request["hourly"].split(","))
    if service == "ensemble":
        series, days = series * 51, int(request["past_days"]) + int(request["forecast_days"])
    else:
        days = (pd.Timestamp(request["end_date"]) - pd.Timestamp(request["start_date"])).days + 1
    return len(request["latitude"].split(",")) * max(1, series / 10 * max(1, days / 14))


@cache
def _landscape(degrees):
    random = np.random.default_rng(0)
    if degrees == 1:
        values = random.normal(400, 20, (1200, 1200)).astype("float32")
    else:
        fields = random.choice(np.array([10, 30, 40, 40], "uint8"), (2250, 2250))
        values = fields.repeat(4, axis=0).repeat(4, axis=1)
    blocks = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "compress": "deflate"}
    return geotiff(values, Affine(1e-3, 0, 0, 0, -1e-3, 0), 4326, zlevel=1, **blocks)


@cache
def _band(zone, x, y, kind):
    shape = _TILE_PIXELS, _TILE_PIXELS
    if kind == "SCL":
        values = np.full(shape, 4, "uint8")
    else:
        middle = 1500 if kind else 4500
        values = np.random.default_rng(0).integers(middle - 300, middle + 300, shape, "uint16")
    blocks = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
    transform = Affine(80, 0, x * 1e5, 0, -80, (y + 1) * 1e5)
    return geotiff(values, transform, zone, nodata=0, zlevel=1, **blocks)
