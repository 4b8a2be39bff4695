"""The inputs at each visit. By default none uses anything after that visit.

Every feature is a running quantity of the patient's own sorted rows, read at the row that an as-of join points to. So
the work is linear in the rows, and neither later rows nor other patients can touch a value, even in its last bit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from erplan.errors import Refusal
from erplan.features.options import FeatureOptions
from erplan.features.records import Records

CURRENT_GRADE, HISTORY = "current_grade", "grade_history"
_ROW, _DAY = pl.int_range(pl.len(), dtype=pl.UInt32), pl.col("day")


@dataclass(frozen=True)
class Column:
    """`source` is the input that a column presents, and `engineerings` are those that use it (all, if empty)."""

    name: str
    source: str
    engineerings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Features:
    frame: pl.DataFrame
    columns: tuple[Column, ...]


def engineer(records: Records, options: FeatureOptions) -> Features:
    """One row for each visit, in the order of `records.visits`."""
    visits = records.visits.with_columns(start=_start_of_treatment(records))
    found = [(Column(column.name, column.name), column) for column in records.covariates]
    found += [*_of_visits(visits, records.grades, options), *_of_doses(visits, records.doses, options.short_term)]
    found += _of_measurements(visits, records, options)
    names = [column.name for column, _ in found]
    if twice := {name for name in names if names.count(name) > 1}:
        raise Refusal(
            f"A covariate has the name {min(twice)!r}, which is also that of a feature. Derive it under another."
        )
    return Features(
        pl.DataFrame(values.alias(column.name) for column, values in found), tuple(column for column, _ in found)
    )


def _start_of_treatment(records: Records) -> pl.Series:
    """The first dose, or without dosing records the first visit. At a visit before that, the visit itself."""
    if records.doses is None:
        return records.visits.select(_DAY.first().over("patient")).to_series()
    first = records.doses.group_by("patient").agg(pl.col("start").min())
    return (
        records.visits.join(first, on="patient", how="left", maintain_order="left")
        .select(pl.min_horizontal("start", "day"))
        .to_series()
    )


def _of_visits(
    visits: pl.DataFrame, grades: tuple[str, ...], options: FeatureOptions
) -> Iterator[tuple[Column, pl.Series]]:
    grade, wanted = pl.col("grade"), {Column("time_on_treatment", "time_on_treatment"): _DAY - pl.col("start")}
    for lag in range(1, options.last_visits if "last_visits" in options.engineerings else 2):
        since = (_DAY - _DAY.shift(lag).over("patient")).fill_null(_DAY - pl.col("start"))
        wanted[Column(f"days_since_lag{lag}", "time_on_treatment", ("last_visits",) * (lag > 1))] = since
    if grades:
        wanted[Column(CURRENT_GRADE, CURRENT_GRADE)] = grade.replace_strict(
            dict(enumerate(grades)), return_dtype=pl.Enum(grades)
        )
    if grades and options.history:
        changed = (grade != grade.shift()) | (pl.col("patient") != pl.col("patient").shift())
        history = {
            "previous_grade": grade.shift().over("patient").fill_null(grade),
            "mean_grade": grade.cum_sum().over("patient") / grade.cum_count().over("patient"),
            "worst_grade": grade.cum_max().over("patient"),
            "days_at_grade": _DAY - pl.when(changed.fill_null(True)).then(_DAY).forward_fill(),
        }
        wanted |= {Column(name, HISTORY): value.cast(pl.Float64) for name, value in history.items()}
    if options.time_to_next_visit:
        wanted[Column("time_to_next_visit", "time_to_next_visit")] = (_DAY.shift(-1) - _DAY).over("patient")
    return zip(wanted, visits.select(value.alias(column.name) for column, value in wanted.items()))


def _of_doses(visits: pl.DataFrame, doses: pl.DataFrame | None, short_term: int) -> Iterator[tuple[Column, pl.Series]]:
    if doses is None:
        return
    start, end, dose = pl.col("start"), pl.col("end"), pl.col("dose")
    doses = doses.with_columns(before=(dose * (end - start + 1)).cum_sum().shift(fill_value=0).over("patient"))

    def given_by(day: pl.Expr) -> pl.Series:
        found = visits.select("patient", day=day).join_asof(
            doses, left_on="day", right_on="start", by="patient", check_sortedness=False
        )
        return (
            found.select(pl.col("before") + dose * (pl.min_horizontal(end, _DAY) - start + 1)).to_series().fill_null(0)
        )

    earlier = given_by(_DAY - short_term - 1)
    yield Column("recent_dose", "recent_dose"), given_by(_DAY) - earlier
    yield Column("earlier_dose", "earlier_dose"), earlier


def _of_measurements(
    visits: pl.DataFrame, records: Records, options: FeatureOptions
) -> Iterator[tuple[Column, pl.Series]]:
    timeline, used = records.measurements, set(options.engineerings)
    index = timeline.select("patient", "day", row=_ROW)

    def row_at(day: pl.Expr) -> pl.Series:
        """The patient's last row of the timeline at or before a day, or null."""
        return visits.select("patient", day=day).join_asof(index, on="day", by="patient", check_sortedness=False)["row"]

    windows = options.windows if "windows" in used else ()
    days_back = {
        0,
        *(day for first, last in windows for day in (first, last + 1)),
        *(1, options.short_term + 1) * ("long_short" in used),
    }
    rows = {days: row_at(_DAY - days) for days in days_back}
    at_start, lags = row_at(pl.col("start")), range(1, options.last_visits) if "last_visits" in used else ()
    earlier = {
        lag: visits.with_columns(row=rows[0]).select(pl.col("row").shift(lag).over("patient")).to_series()
        for lag in lags
    }
    first_row = timeline.select(
        pl.when(pl.col("patient").ne_missing(pl.col("patient").shift())).then(_ROW).forward_fill()
    ).to_series()
    for k, (name, source) in enumerate(records.measured):
        running = _running(timeline["patient"], timeline[f"m{k}"], first_row, bool(used & {"windows", "long_short"}))
        at = {days: running[row] for days, row in rows.items()}
        baseline = running["last"].gather(at_start)
        if options.baseline_from_later:
            baseline = baseline.fill_null(at[0]["first"])
        now = at[0]["last"].fill_null(baseline)
        if takers := tuple(way for way in ("actual", "last_visits") if way in used):
            yield Column(name, source, takers), now
        for lag, row in earlier.items():
            yield Column(f"{name}_lag{lag}", source, ("last_visits",)), running["last"].gather(row).fill_null(baseline)
        for first, last in windows:
            yield (
                Column(f"{name}_mean_{first}_{last}", source, ("windows",)),
                _moments(at[first], at[last + 1], False)[0],
            )
        if "long_short" in used:
            edge = at[options.short_term + 1]
            for term, moments in (("short", _moments(at[1], edge, True)), ("long", _moments(edge, None, True))):
                for statistic, values in zip(("mean", "sd"), moments):
                    yield Column(f"{name}_{term}_{statistic}", source, ("long_short",)), values
        if "baseline_change" in used:
            yield Column(f"{name}_baseline", source, ("baseline_change",)), baseline
            yield Column(f"{name}_change", source, ("baseline_change",)), now - baseline


def _running(patient: pl.Series, values: pl.Series, first_row: pl.Series, with_sums: bool) -> pl.DataFrame:
    """Up to each row: the last value; and the count, sum and sum of squares, about the patient's first value."""
    value, seen = pl.col("value"), pl.col("seen")
    frame = pl.DataFrame({"patient": patient, "value": values}).with_columns(seen=value.is_not_null().cum_sum())
    before = (seen - value.is_not_null()).gather(first_row)
    known = values.drop_nulls().append(pl.Series([None], dtype=pl.Float64))
    frame = frame.with_columns(n=seen - before, first=pl.lit(known).gather(before))
    frame = frame.with_columns(last=pl.when(pl.col("n") > 0).then(value.forward_fill()))
    if not with_sums:
        return frame.select("last", "first")
    centred = (value - pl.col("first")).fill_null(0)
    frame = frame.with_columns(pl.col("patient").set_sorted(), sum=centred, squares=centred**2)
    return frame.select("last", "first", "n", pl.col("sum", "squares").cum_sum().over("patient"))


def _moments(upto: pl.DataFrame, after: pl.DataFrame | None, with_sd: bool) -> list[pl.Series]:
    """The mean and SD between two points of the running sums. An empty window's mean is the last value before it."""
    n, total, squares = (
        pl.col(key) - (0 if after is None else pl.lit(after[key]).fill_null(0)) for key in ("n", "sum", "squares")
    )
    mean = pl.when(n > 0).then(pl.col("first") + total / n).otherwise("last").alias("mean")
    sd = pl.when(n > 1).then(((squares - total**2 / n) / (n - 1)).clip(0).sqrt()).alias("sd")
    return upto.select([mean, sd][: 1 + with_sd]).get_columns()
