"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 5:30 PM, 31 Jan 2024."""

import pandas as pd

_ISO = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:[T ][0-9]{2}:[0-9:.]+ ?(?:Z|UTC|[-+][0-9:]+)?)?"
    r"|[12][0-9]{3}-[01][0-9]"
)
_CLOCK = (
    r",? (?P<hour>[0-9]{1,2})[:.](?P<minute>[0-5][0-9])"
    r"(?:[:.](?P<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[AaPp][Mm])?"
)
_PART = r"(?:[0-9]{1,4}|(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}))"
_DAY = rf"{_PART}(?:[-/., ]+{_PART}){{1,2}}"
_EITHER_ORDER = ["%Y %m %d", "%b %Y", "%B %Y"] + [
    f"{day} {year}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")
]


def read_dates(texts: pd.Series, day_first: bool) -> pd.Series:
    """Return each text as a date, or NaT. Times with an offset become UTC."""
    iso = texts.str.fullmatch(f"(?:{_ISO})")
    written = texts.where(iso).str.replace(r" ?UTC$", "Z", regex=True)
    dates = pd.to_datetime(written, format="ISO8601", errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None).dt.as_unit("us")
    rest = texts[~iso & texts.str.fullmatch(f"{_DAY}(?:{_CLOCK})?")]
    if rest.empty:
        return dates

    part = rest.str.extract(f"^(?P<day>{_DAY})(?:{_CLOCK})?$")
    words = part["day"].str.replace(r"[-/., ]+", " ", regex=True)
    # With points the day is always first, and 1.2.10 is more likely a version than a date.
    dotted = part["day"].str.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+")
    words = words.mask(dotted & ~part["day"].str.contains(r"[0-9]{4}|^[0-9]{2}\.[0-9]{2}\."))
    order = "%d %m" if day_first or dotted.all() else "%m %d"
    days = pd.Series(pd.NaT, index=rest.index, dtype=dates.dtype)
    for form in [f"{order} %Y", f"{order} %y", *_EITHER_ORDER]:
        days = days.fillna(pd.to_datetime(words[days.isna()], format=form, errors="coerce"))
    return dates.fillna(days + _time_of_day(part)).dt.as_unit("us")


def _time_of_day(part: pd.DataFrame) -> pd.Series:
    hour, minute, second = (
        part[key].astype(float).fillna(0) for key in ("hour", "minute", "second")
    )
    half = part["half"].str.lower()
    hour = hour.where(half.isna(), hour % 12 + 12 * (half == "pm")).where(hour <= 24)
    return pd.to_timedelta(3600 * hour + 60 * minute + second, unit="s").dt.as_unit("us")
