"""SAS's transport files (XPT, versions 5 and 8) and data sets (sas7bdat)."""

import codecs
import io
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from erplan.data.readers.raw import Raw
from erplan.errors import Problem, Refusal, listed
from erplan.plan.data_set import DataSet

# A transport file is a run of 80-byte records: three for the library, and then each member's header records,
# descriptions of variables and observations, with blanks to fill the last record (SAS technical paper TS-140).
_RECORD = 80
_LIBRARY_HEADER = 3 * _RECORD
_ROWS_AT_ONCE = 500 * _RECORD  # so that a block is whole records
_MEMBER_HEADER = re.compile(rb"HEADER RECORD\*{7}(?:MEMBER|MEMBV8)  HEADER RECORD!{7}")
_MEMBER_NAME = re.compile(rb"SAS {5}(.{8,32}?)SASDATA")
_OBSERVATIONS_HEADER = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD!{7}(.{15})")

# SAS has only numbers. A format, without its width, says that they count days or seconds since 1960. Times of day
# (TIME, HHMM, E8601TM and so on) stay seconds, since they may be negative or pass 24 hours.
_EPOCH = datetime(1960, 1, 1)
_DATETIME_FORMATS = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|[EB]8601(D[NTXZ]|LX)|IS8601D[NTZ]|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|\w{3}DFDT"
)
_DATE_FORMATS = re.compile(
    r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|WEEKDAY|WEEK[UVW]|YEAR|YYMON|NENGO|MINGUO|H(EB)?DATE"
    r"|WEEKDAT[EX]|WORDDAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYWEEK[UVW]|([EB]|IS)8601DA|NLDATE\w*"
    r"|\w{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)


def read_transport(content: bytes, options: DataSet) -> Raw:
    """readstat reads a second member as further rows, and takes a file that is cut short for a whole one.

    pyreadstat makes a Python object of every cell, ten times the file's size. So it is given a block of rows at a time.
    """
    import pyreadstat

    members = _members(content)
    if len(content) % _RECORD:
        raise _cut_short(f"its {len(content):,} bytes do not fill records of {_RECORD}")
    member = _chosen(members, options.member)
    rows_header = _OBSERVATIONS_HEADER.search(member)
    if rows_header is None:
        raise _cut_short("it ends before its first row")
    first_row = rows_header.start() + _RECORD
    description = content[:_LIBRARY_HEADER] + member[:first_row]
    rows = member[first_row:]
    empty, about = _read(pyreadstat.read_xport, description, options)
    row_length = sum(about.variable_storage_width.values())
    _require_whole_rows(rows, row_length)
    declared = int(rows_header[1]) if rows_header[1].strip().isdigit() else 0  # only version 8 declares its rows
    if declared:
        rows = _declared_rows(rows, row_length, declared)

    block = _ROWS_AT_ONCE * row_length
    frames = [empty.frame]
    for start in range(0, len(rows), block):
        part, _ = _read(pyreadstat.read_xport, description + rows[start : start + block], options)
        frames.append(part.frame)
        if start + block < len(rows):  # readstat took any blank rows at the block's end for the file's padding
            frames.append(empty.frame.clear(_ROWS_AT_ONCE - len(part.frame)))
    return replace(empty, frame=pl.concat(frames))


def read_sas7bdat(content: bytes, options: DataSet) -> Raw:
    import pyreadstat

    raw, _ = _read(pyreadstat.read_sas7bdat, content, options)
    return raw


def _members(content: bytes) -> list[tuple[str, memoryview]]:
    """Each member's name and records."""
    first_bytes = np.frombuffer(content, np.uint8)[::_RECORD]
    candidates = np.flatnonzero(first_bytes == ord("H")) * _RECORD
    starts = [start for start in candidates.tolist() if _MEMBER_HEADER.match(content, start)]
    if not starts:
        message = (
            "This is no SAS transport file, or it is cut short before its first data set. Export it with the XPORT "
            "engine; PROC CPORT writes another format."
        )
        raise Refusal(Problem("path", message))
    members = []
    for start, end in zip(starts, [*starts[1:], len(content)]):
        if content.startswith(b"HEADER RECORD*******LIB", end - _LIBRARY_HEADER):  # two files, joined end to end
            end -= _LIBRARY_HEADER
        name = _MEMBER_NAME.match(content, start + 2 * _RECORD)
        members.append((name[1].decode("latin-1").strip() if name else "", memoryview(content)[start:end]))
    return members


def _chosen(members: list[tuple[str, memoryview]], wanted: str | None) -> memoryview:
    fitting = [records for name, records in members if wanted is None or name.upper() == wanted.upper()]
    if len(fitting) != 1:
        names = listed(name for name, _ in members)
        message = (
            f"The file holds {len(members)} data set(s), its members {names}. Set `member` to the name of one, or "
            "export each to a file of its own."
        )
        raise Refusal(Problem("member", message))
    return fitting[0]


def _require_whole_rows(rows: memoryview, row_length: int) -> None:
    """Only blanks may follow the last row."""
    whole_rows = len(rows) // row_length
    left_over = bytes(rows[whole_rows * row_length :])
    if left_over.strip(b" \0") or len(left_over) >= _RECORD:
        raise _cut_short(f"it ends within row {whole_rows + 1}")


def _declared_rows(rows: memoryview, row_length: int, declared: int) -> memoryview:
    """Without the blanks that follow, which readstat would take for further rows of a block."""
    end = declared * row_length
    if end > len(rows):
        raise _cut_short(f"it holds {len(rows) // row_length} of the {declared} rows that it declares")
    if bytes(rows[end:]).strip(b" \0"):
        raise _cut_short(f"it holds more than the {declared} rows that it declares")
    return rows[:end]


def _cut_short(evidence: str) -> Refusal:
    return Refusal(Problem("path", f"The file is cut short or damaged: {evidence}. Copy or export it again."))


def _read(reader: Callable[..., Any], content: bytes, options: DataSet) -> tuple[Raw, Any]:
    """pyreadstat knows only some date formats, and wraps times at 24 hours, so it is asked for plain numbers."""
    cells, about = reader(
        io.BytesIO(content), output_format="dict", encoding=_for_iconv(options), disable_datetime_conversion=True
    )
    columns = []
    for name, values in cells.items():
        dtype = pl.String if about.readstat_variable_types[name] == "string" else pl.Float64
        columns.append(_by_format(pl.Series(name, values, dtype), about.original_variable_types.get(name) or ""))
    labels = {name: label for name, label in about.column_names_to_labels.items() if label}
    return Raw(pl.DataFrame(columns), labels), about


def _for_iconv(options: DataSet) -> str | None:
    """readstat decodes through iconv, which knows ISO8859-1 but not Python's latin-1."""
    if options.encoding is None:
        return None
    standard_name = codecs.lookup(options.encoding).name
    return standard_name.removesuffix("-sig").replace("euc_", "euc-").upper()


def _by_format(column: pl.Series, sas_format: str) -> pl.Series:
    if not column.dtype.is_numeric():
        return column
    name = sas_format.upper().rstrip("0123456789. ")
    if _DATETIME_FORMATS.fullmatch(name):
        seconds = column.fill_nan(None)
    elif _DATE_FORMATS.fullmatch(name):
        seconds = column.fill_nan(None).floor() * 86_400
    else:
        return column
    elapsed = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    return pl.select((pl.lit(elapsed) + _EPOCH).alias(column.name)).to_series()
