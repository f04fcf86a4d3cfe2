"""The store keeps UTC, and forecasts go by the region's clocks."""

from datetime import datetime

import pandas as pd


def to_utc(local: datetime, timezone: str) -> pd.Timestamp:
    stamp = pd.Timestamp(local).tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    return stamp.tz_convert("UTC")


def to_local(times: pd.Series, timezone: str) -> pd.Series:
    return times.dt.tz_convert(timezone).dt.tz_localize(None)
