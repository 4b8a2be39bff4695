"""Times in days, and the search for what was recorded by a given day.

Times that agree to 12 digits are the same time: 29 / 7 weeks is day 29, although 29 / 7 * 7 is a little more.
"""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from erplan.data.table import DataTable
from erplan.errors import Refusal
from erplan.features.options import FeatureOptions
from erplan.features.variables import quantities
from erplan.precision import SIGNIFICANT_DIGITS

# Half a unit in the twelfth digit, as a share of the number, at its widest. A share is the same in any unit of time.
_TOLERANCE = 0.5 * 10.0 ** (1 - SIGNIFICANT_DIGITS)
_DAYS_IN = {"days": 1.0, "weeks": 7.0, "years": 365.25}
_ISO_DATE = r"^(\d{4}-\d\d-\d\d)($|[T ])"


@dataclass(frozen=True)
class Clock:
    """The visits' kind of time, which every other table must share: dates, or numbers of `unit`."""

    visit_column: str
    has_dates: bool
    unit: str

    @classmethod
    def of(cls, visits: DataTable, options: FeatureOptions) -> "Clock":
        return cls(options.time, _dates_or_numbers(visits, options.time).dtype.is_temporal(), options.time_unit)

    def days(self, table: DataTable, name: str) -> pl.Series:
        """A column of times, in days. A date loses its time of day."""
        column = _dates_or_numbers(table, name)
        is_empty = column.null_count() == len(column)
        if column.dtype.is_temporal() != self.has_dates and not is_empty:
            raise Refusal(
                f"{name!r} and {self.visit_column!r} are not both dates or both numbers. Use one kind of time in all "
                "tables."
            )
        if column.dtype.is_temporal():
            return column.cast(pl.Date).cast(pl.Float64)
        return column * _DAYS_IN[self.unit]


def is_before(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return first + _slack(first) < second


def is_at_the_time_before(keys: pl.DataFrame) -> pl.Series:
    """Whether each row has the patient and the day of the row before it. The rows are sorted by those."""
    patient = pl.col("patient")
    is_repeat = (patient == patient.shift()) & ~is_before(pl.col("day").shift(), pl.col("day"))
    return keys.select(is_repeat.fill_null(False)).to_series()


def last_row_by(visits: pl.DataFrame, times: pl.DataFrame, days_before: float = 0) -> pl.Series:
    """For each visit, the number of the patient's last row of `times` at or before (day - days_before); else null.

    Both frames have the columns patient and day, and are sorted by them.
    """
    day = pl.col("day")
    return _nearest_row(visits, day - days_before + _slack(day, days_before), times, "backward")


def first_row_from(visits: pl.DataFrame, times: pl.DataFrame, days_after: float) -> pl.Series:
    """As `last_row_by`, for the first row at or after (day + days_after)."""
    day = pl.col("day")
    return _nearest_row(visits, day + days_after - _slack(day, days_after), times, "forward")


def _nearest_row(
    visits: pl.DataFrame, day: pl.Expr, times: pl.DataFrame, direction: Literal["backward", "forward"]
) -> pl.Series:
    wanted = visits.select("patient", day=day)
    numbered = times.select("patient", "day").with_row_index("row")
    return wanted.join_asof(numbered, on="day", by="patient", strategy=direction, check_sortedness=False)["row"]


def _slack(day: pl.Expr, shift: float = 0) -> pl.Expr:
    """How far another time may be from (day +- shift) and still equal it. Day 0 gets the slack of day 1."""
    return _TOLERANCE * (day.abs() + shift).clip(1)


def _dates_or_numbers(table: DataTable, name: str) -> pl.Series:
    column = table.column(name)
    if column.dtype.is_temporal():
        return column
    has_values = column.null_count() < len(column)
    if column.dtype == pl.String and has_values and column.cast(pl.Float64, strict=False).is_null().all():
        return _iso_dates(table, column)
    return quantities(table, name)


def _iso_dates(table: DataTable, text: pl.Series) -> pl.Series:
    """SDTM holds its dates as ISO text, with or without a time."""
    dates = text.str.extract(_ISO_DATE).str.to_date("%Y-%m-%d", strict=False)
    unreadable = dates.is_null() & text.is_not_null()
    if unreadable.any():
        raise Refusal(
            f"{text.name!r} holds {text.filter(unreadable)[0]!r} for {table.who(unreadable)}, which is no number and "
            "no whole ISO date. Give its format under the data set's `dates`, or exclude partial dates with `where`."
        )
    return dates
