"""``Project``: a region's forecasts from Python. The commands call these same methods.

Each method imports its job when it is called, so that a daily run does not load scikit-learn.
"""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from data_sources.tables.table import TableSource
from forecast.arrays import Day, parse_day
from forecast.errors import InputError
from forecast.progress import Progress, silently
from forecast.region.forecast import Forecast
from jobs import run as daily
from jobs.replay import replay
from jobs.workspace import Workspace
from reports.web.site import refresh_after_run

if TYPE_CHECKING:
    import xarray as xr

Places: TypeAlias = str | Path | pd.DataFrame
"""A table's path, a DataFrame or a GeoDataFrame."""


class Project:
    """A settings file and a home folder. Make one with ``Project.open``.

    A day is a date, or text such as "2024-09-20". Bad settings or input raise ``InputError``, whose
    message names the file, the place and the fix. Files are read again once they change.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._stamps = workspace, _stamps(workspace)

    @classmethod
    def open(
        cls,
        path: str | Path = "phytocast.toml",
        home: str | Path | None = None,
        *,
        progress: Progress = silently,
    ) -> "Project":
        """Read and check the settings.

        Parameters
        ----------
        path
            The settings file. Paths in it are relative to its folder.
        home
            Where models, the archive and bulletins are written; by default beside the settings.
        progress
            Called with the steps of any long work and their description. It yields the steps.
        """
        folder = None if home is None else Path(home).expanduser()
        return cls(Workspace.open(Path(path).expanduser(), folder, progress))

    def __repr__(self) -> str:
        return f"<Project {self._workspace.settings.region.name} in {self.home}>"

    @property
    def home(self) -> Path:
        """The folder that everything is written under."""
        return self._workspace.home

    @property
    def workspace(self) -> Workspace:
        """The settings and inputs as they now are on disk."""
        old = self._workspace
        if _stamps(old) != self._stamps:
            self._workspace = Workspace.open(old.path, old.home, old.progress)
            self._stamps = _stamps(self._workspace)
        return self._workspace

    def weather(
        self, points: Places, first: Day, last: Day, *, variance: bool = False
    ) -> "xr.Dataset":
        """Daily weather at points, kriged from the checked stations, as ``weather at`` gives it.

        Temperatures follow height by kriging with an external drift, and whether it rained is
        kriged apart from how much.

        Parameters
        ----------
        points
            With ``name``, ``lat`` and ``lon`` [degrees], and optionally ``elevation_m``.
        first, last
            The days, both included.
        variance
            Whether to add each variable's kriging variance, as ``NAME_variance``.

        Returns
        -------
        ``tmean_c``, ``tmin_c``, ``tmax_c`` and ``dew_point_c`` [degC], ``rh_pct`` [%] and
        ``rain_mm`` [mm] over ``date`` and ``name``; from hourly stations also counts of hours [h].
        A value is NaN where no station within 100 km reported.
        """
        from jobs.points import weather_at_points

        days = parse_day(first), parse_day(last)
        return weather_at_points(self.workspace, _table(points), *days, variance=variance)

    def weather_grid(self, first: Day, last: Day) -> "xr.Dataset":
        """Daily weather at every cell of the region.

        Parameters
        ----------
        first, last
            The days, both included.

        Returns
        -------
        The variables of ``weather`` over ``date``, ``y`` and ``x`` [m], with the projection in
        ``crs``. It is lazy: a tile of cells is kriged only when it is read.
        """
        from jobs.points import weather_on_grid

        return weather_on_grid(self.workspace, parse_day(first), parse_day(last))

    def weather_ahead(self, points: Places, day: Day | None = None) -> "xr.Dataset":
        """The calibrated weather forecast at points, as ``weather ahead`` gives it.

        Each lead's mean and spread are corrected from the forecasts and stations known that
        morning (docs/methods.md). A single run becomes 21 members.

        Parameters
        ----------
        points
            As for ``weather``.
        day
            The issue date; by default today.

        Returns
        -------
        The measured variables of ``weather`` over ``member``, ``date`` and ``name``, from the issue
        date on. A value is NaN where no point of the forecast lies within 100 km.
        """
        from jobs.points import weather_ahead_at_points

        return weather_ahead_at_points(self.workspace, _table(points), _optional(day))

    def verify_weather(self, first: Day | None = None, last: Day | None = None) -> pd.DataFrame:
        """Score the weather forecasts against the stations, each as calibrated on its own morning.

        Parameters
        ----------
        first, last
            The issue dates, both included; by default the last year that has any.

        Returns
        -------
        A row per variable and lead [days], with the columns in docs/methods.md.
        """
        from jobs.points import weather_forecast_skill

        return weather_forecast_skill(self.workspace, _optional(first), _optional(last))

    def factors(self, surveys: Places, disease: str | None = None) -> pd.DataFrame:
        """Every factor that a model may learn from, at surveys or at any fields.

        Factors are weather over windows around each field's heading and flowering, after section
        2.2.1 of the head blight paper (docs/methods.md).

        Parameters
        ----------
        surveys
            With ``lat`` and ``lon`` [degrees], and a ``flowering``, ``sowing`` or survey ``date``.
            Optionally ``name``, ``resistance`` and the disease's ``value``.
        disease
            Its key in the settings; by default the first that is not followed by an index.

        Returns
        -------
        A row for each field, in order: its position, ``season`` (the year of sowing),
        ``resistance`` (0 to 4), any ``value`` and ``epidemic``, ``heading``, ``flowering``, and a
        column per factor. ``rh_flowering-5+5`` is mean humidity [%] from 5 days before flowering to
        5 after. A factor is NaN if a day of its window is missing. ``factor_dictionary`` describes
        every column.
        """
        from jobs.surveys import factors

        return factors(self.workspace, _table(surveys), disease)

    def factor_dictionary(self, factors: pd.DataFrame) -> pd.DataFrame:
        """The name, unit, window and meaning of each column of a table of factors.

        Parameters
        ----------
        factors
            From ``factors``, or any part of that.

        Returns
        -------
        A row for each column: ``name``, ``kind``, ``meaning``, ``unit``, the window as ``stage``,
        ``from_day`` and ``to_day``, the head blight ``paper``'s name for it, and ``r_name``.
        """
        from forecast.training.dictionary import dictionary

        return dictionary(map(str, factors.columns))

    def study(
        self,
        day: Day,
        *,
        last: Day | None = None,
        hindsight: bool = False,
        flowering: Day | None = None,
        severity: Sequence[float] = (),
        model: str = "auto",
        disease: str | None = None,
        out: str | Path | None = None,
    ) -> Path:
        """Repeat the head blight paper's study on the surveys of one date (docs/study.md).

        A study is no forecast: it saves no model, and the archive does not change.

        Parameters
        ----------
        day, last
            The date of the surveys and, if the visit took several days, its last.
        hindsight
            Whether factors may read weather and scenes from ``day`` on, as the paper's did.
        flowering
            When fields with no date of their own flowered; by default the region's date.
        severity
            The amounts of disease above which each worse class begins. By default, the infected
            fields are split at their median.
        model
            The model to set beside the paper's: "auto", as in ``train``, or one candidate.
        disease
            Its key in the settings; by default the first that has surveys.
        out
            The folder to write in; by default ``studies/DAY`` under the home folder.

        Returns
        -------
        The folder, which holds ``report.pdf``, its tables as CSV, its figures and its maps.
        """
        from forecast.study.visit import StudyPlan
        from jobs.study import study

        first = parse_day(day)
        plan = StudyPlan(
            first, _optional(last) or first, hindsight, _optional(flowering), tuple(severity), model
        )
        return study(self.workspace, plan, disease, None if out is None else Path(out).expanduser())

    def train(self, before: Day | None = None) -> list[Path]:
        """Fit and save a model for each disease that has surveys.

        Selection, tuning and calibration are repeated inside folds of whole seasons, so the scores
        are those of an unseen season.

        Parameters
        ----------
        before
            Only what was known on that morning is learnt from. By default, today.

        Returns
        -------
        Each model's folder, which holds ``report.md`` and ``report.pdf``.
        """
        from jobs.surveys import train

        return train(self.workspace, _optional(before))

    def forecast(self, day: Day | None = None) -> Forecast:
        """Forecast one morning from what was known by then. Nothing is archived or drawn.

        Parameters
        ----------
        day
            The issue date; by default today. A past one gives a hindcast.

        Returns
        -------
        The districts' tables, and the grid of each disease.
        """
        return daily.forecast(self.workspace, _optional(day))

    def forecast_fields(self, fields: Places, day: Day | None = None) -> pd.DataFrame:
        """Each field's decision on one morning, as the command ``fields`` gives it.

        It reads the diary, and writes nothing. docs/decisions.md gives the rules.

        Parameters
        ----------
        fields
            A table with ``name``, ``lat`` and ``lon`` [degrees], or points or polygons with a
            ``name``. Optionally ``sowing``, ``flowering``, ``variety`` and ``previous_crop``.
        day
            The issue date; by default today.

        Returns
        -------
        The columns of ``field_risk``, most urgent first: ``advice``, the dates ``spray_from``,
        ``spray_until`` and ``decide_on``, ``probability`` (0 to 1) and ``net_return_kg_ha``
        [kg/ha]. A field that cannot be forecast keeps its row, with the cause in ``note``.
        """
        return daily.forecast_fields(self.workspace, _table(fields), _optional(day))

    def archive(self, forecast: Forecast) -> Path:
        """Add a forecast to the archive as a new revision, with its short text but no PDF.

        Parameters
        ----------
        forecast
            From this project's ``forecast``.

        Returns
        -------
        The revision's folder.
        """
        revision = daily.archive(self.workspace, forecast)
        refresh_after_run(self.home, self._workspace.path.parent)
        return revision.folder

    def draw(self, forecast: Forecast, folder: str | Path) -> Path:
        """Write a forecast's bulletin, its short text and its maps. The archive does not change.

        Parameters
        ----------
        forecast
            From this project's ``forecast``.
        folder
            Where to write them. It is made if need be.

        Returns
        -------
        The PDF or, if no font can show the bulletin's language, the text.
        """
        return daily.draw(self.workspace, forecast, Path(folder).expanduser())

    def run(self, day: Day | None = None) -> Path:
        """Forecast one morning, archive it and draw its bulletin, as the command ``run`` does.

        Parameters
        ----------
        day
            The issue date; by default today. A past one is recorded as a hindcast.

        Returns
        -------
        The bulletin's path.
        """
        bulletin = daily.run(self.workspace, _optional(day))
        refresh_after_run(self.home, self._workspace.path.parent)
        return bulletin

    def replay(
        self, first: Day, last: Day, each: Callable[[Path], object] | None = None
    ) -> list[Path]:
        """Run each morning of a period, as the command ``run --from --to`` does.

        Parameters
        ----------
        first, last
            The issue dates, both included.
        each
            Called with each bulletin's path as soon as it is made.

        Returns
        -------
        Each bulletin's path.
        """
        workspace = self.workspace
        if parse_day(last) > workspace.now().date():
            raise InputError(f"The last day, {last}, is in the future.")
        if parse_day(last) < parse_day(first):
            raise InputError(f"The period ends on {last}, before it starts on {first}. Swap them.")
        bulletins = []
        days = list(pd.date_range(parse_day(first), parse_day(last)).date)
        with closing(replay(workspace, days)) as made:
            for bulletin in made:
                bulletins.append(bulletin)
                if each:
                    each(bulletin)
        refresh_after_run(self.home, self._workspace.path.parent)
        return bulletins

    def verify(self) -> pd.DataFrame:
        """Score the archived forecasts against the surveys that came after them.

        It also audits what each registered field was told, as the view ``advice_record``.

        Returns
        -------
        A row per survey, lead and kind of forecast. They also become the view ``verification``.
        """
        from jobs.surveys import verify

        rows = verify(self.workspace)
        refresh_after_run(self.home, self._workspace.path.parent)
        return rows


def _stamps(workspace: Workspace) -> list[tuple[Path, int, int]]:
    """Changes when a file that the workspace holds in memory does."""
    paths = [workspace.path]
    with suppress(InputError):  # the job that needs the missing files will name them
        paths += workspace.files()
    stats = {path: path.stat() for path in paths if path.exists()}
    return [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()]


def _table(places: Places) -> TableSource:
    return places if isinstance(places, pd.DataFrame) else Path(places).expanduser()


def _optional(day: Day | None) -> date | None:
    return None if day is None else parse_day(day)
