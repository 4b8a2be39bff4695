"""What is particular to SAS's files, Dataset-JSON, Parquet and pandas."""

import datetime
import gzip
import json
import zlib

import pandas as pd
import polars as pl
import pyreadstat
import pytest

from erplan.data.readers import sas
from erplan.errors import Refusal

DAY, MOMENT = datetime.date(2014, 1, 2), datetime.datetime(2014, 1, 2, 10, 30)
SAS_DAY, SAS_MOMENT = 19725.0, 19725.0 * 86400 + 37800


def test_sas_formats_say_which_numbers_are_dates(read, tmp_path):
    dates = ["date9.", "MONYY7.", "WORDDATE18.", "E8601DA10.", "yymmdd10.", "DDMMYYP10.", "IS8601DA."]
    moments = ["DATETIME20.", "E8601DZ20.", "e8601dt19.", "DTDATE9.", "B8601DT15."]
    numbers = ["BEST12.", "8.2", "DOLLAR8."]
    values = [SAS_DAY] * len(dates) + [SAS_MOMENT] * len(moments) + [SAS_DAY] * len(numbers)
    formats = {f"v{k}": form for k, form in enumerate(dates + moments + numbers)}
    frame = pl.DataFrame({name: [value, None] for name, value in zip(formats, values)})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", variable_format=formats)
    expected = [DAY] * len(dates) + [MOMENT] * len(moments) + [SAS_DAY] * len(numbers)
    assert read(None, "t.xpt", subject=False).frame.rows() == [tuple(expected), (None,) * len(expected)]


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("size", [79, 80, 81, 160, 250])
@pytest.mark.parametrize("names", [["word"], ["word", "x"]])
def test_a_transport_file_gives_the_same_rows_in_blocks(read, tmp_path, monkeypatch, version, size, names):
    """The first block ends in blank rows, and the second has no number."""
    words = [None if k in (77, 78, 79) and size > 80 else f"word {k}" for k in range(size)]
    frame = pl.DataFrame({"word": words, "x": [None if 0 < k < 160 else k + 0.5 for k in range(size)]}).select(names)
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", file_format_version=version)
    monkeypatch.setattr(sas, "_ROWS_AT_ONCE", 80)
    assert read(None, "t.xpt", subject=False).frame.equals(frame)


def test_a_sas_time_is_in_seconds_and_may_pass_a_day_or_be_negative(read, tmp_path):
    frame = pl.DataFrame({"t": [25 * 3600.0, -1800.0, 3600.0]})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", variable_format={"t": "TIME8."})
    assert read(None, "t.xpt", subject=False).frame["t"].to_list() == [90_000, -1800, 3600]
    assert read(pl.DataFrame({"t": [datetime.time(1)]}), subject=False).frame["t"].to_list() == [3600]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("latin-1", "Größe"), ("latin_1", "Größe"), ("windows-1252", "5 €"), ("shift_jis", "日本"), ("euc_jp", "日本")],
)
def test_an_encoding_has_pythons_names_for_sas_files_too(read, tmp_path, encoding, word):
    pyreadstat.write_xport(pl.DataFrame({"w": ["QQQQQQQQ"]}), tmp_path / "t.xpt")
    content = (tmp_path / "t.xpt").read_bytes().replace(b"QQQQQQQQ", word.encode(encoding).ljust(8))
    assert read(content, "t.xpt", subject=False, encoding=encoding).frame["w"].to_list() == [word]
    with pytest.raises(Refusal, match="encoding"):
        read(content, "t.xpt", subject=False)


ABOUT = {
    "records": 2,
    "columns": [
        {"name": "id", "dataType": "integer"},
        {"name": "x", "dataType": "decimal", "targetDataType": "decimal"},
        {"name": "at", "dataType": "datetime", "targetDataType": "integer"},
        {"name": "clock", "dataType": "time", "targetDataType": "integer"},
        {"name": "partial", "dataType": "date"},
    ],
}
ROWS = [[10**17 + 1, "1,234.5", "2014-01-02T10:30+01:00", "10:30:00", "2014-01"], [2, None, None, "", ""]]
LINES = "\r\n".join(json.dumps(line) for line in (ABOUT, *ROWS)).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", json.dumps(ABOUT | {"rows": ROWS}, indent=2)),
        ("t.ndjson", LINES),
        ("t.json", LINES),
        ("t.dsjc", zlib.compress(LINES)),
        ("t.dsjc", gzip.compress(LINES)),
    ],
    ids=["json", "ndjson", "lines named json", "zlib", "gzip"],
)
def test_dataset_json_in_each_of_its_forms(read, name, content):
    assert read(content, name).frame.rows() == [(10**17 + 1, 1234.5, MOMENT, 37800, "2014-01"), (2, *[None] * 4)]
    with pytest.raises(Refusal, match="cut short"):
        read(content[:-20], name)


def test_dataset_json_that_breaks_its_specification_is_refused(read):
    with pytest.raises(Refusal, match="'12,5', which is no decimal"):
        read(LINES.replace(b"1,234.5", b"12,5"), "t.ndjson")
    with pytest.raises(Refusal, match="the 2 complete rows"):
        read(LINES.rsplit(b"\r\n", 1)[0], "t.ndjson")
    assert len(read(json.dumps(ABOUT | {"records": 0}), "t.json")) == 0


def test_pandas_categories_keep_their_order_in_memory_and_in_parquet(read, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "grade": pd.Categorical(["high", "low"], ["low", "middle", "high"])})
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (read(frame), read(None, "t.parquet")):
        assert list(table.categories("grade", declared=True).dtype.categories) == ["low", "middle", "high"]
    frame = frame.assign(code=pd.Categorical([1, 3], [3, 2, 1]), band=pd.cut([5, 50], [0, 10, 100]))
    assert list(read(frame).variable("code").dtype.categories) == ["3", "1"]
    assert list(read(frame).variable("band").dtype.categories) == ["(0, 10]", "(10, 100]"]


def test_single_precision_keeps_the_number_that_was_written(read):
    table = read(pl.DataFrame({"id": [1, 2], "x": pl.Series([0.1, 0.3], dtype=pl.Float32)}))
    assert table.matching("x <= 0.1").to_list() == [True, False]


def test_computed_numbers_that_are_equal_are_one_category(read):
    table = read("id,a,b\n1,0.1,0.2\n2,0.3,0\n", derive={"dose": "a + b"})
    assert list(table.categories("dose").dtype.categories) == ["0.3"]
