"""CDISC's Dataset-JSON 1.1: one document, a line for each row (NDJSON), or those lines compressed (DSJC)."""

import json
import zlib
from contextlib import suppress
from typing import Any

import polars as pl

from erplan.data.columns import iso_moments
from erplan.data.readers.header import require_distinct
from erplan.data.readers.raw import Raw
from erplan.errors import Problem, Refusal
from erplan.plan.data_set import DataSet

MOST_UNPACKED_BYTES = 2_000_000_000
_JSON_TYPES = {"string": pl.String, "integer": pl.Int64, "float": pl.Float64, "double": pl.Float64}
_WITH_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"


def read(content: bytes, options: DataSet) -> Raw:
    text = content.decode(options.encoding or "utf-8").removeprefix("\ufeff").lstrip()
    document, end = json.JSONDecoder().raw_decode(text)
    if not isinstance(document, dict) or not {"columns", "records"} <= document.keys():
        message = "This is not Dataset-JSON 1.1, which has `columns` and `records`. Export it in that version."
        raise Refusal(Problem("path", message))
    rows = document.get("rows", []) + [json.loads(line) for line in text[end:].split("\n") if line.strip()]
    described = document["columns"]
    if len(rows) != document["records"] or any(len(row) != len(described) for row in rows):
        raise ValueError(f"it does not hold the {document['records']} complete rows that it declares")
    require_distinct([about["name"] for about in described])
    columns = [_column([row[index] for row in rows], about) for index, about in enumerate(described)]
    labels = {about["name"]: about["label"] for about in described if about.get("label")}
    return Raw(pl.DataFrame(columns), labels)


def read_compressed(content: bytes, options: DataSet) -> Raw:
    stream = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)  # with zlib's header or gzip's
    unpacked = stream.decompress(content, MOST_UNPACKED_BYTES)
    if not stream.eof:
        raise ValueError(f"it ends too early, or unpacks to more than {MOST_UNPACKED_BYTES:,} bytes")
    return read(unpacked, options)


def _column(values: list[Any], about: dict[str, Any]) -> pl.Series:
    """A date or time whose `targetDataType` is integer is a number in SAS, as in ADaM. Others stay text, as in SDTM."""
    name = about["name"]
    data_type = about["dataType"]
    with suppress(TypeError):  # a value of another type, such as "" for a missing number, is dealt with below
        if data_type in _JSON_TYPES:
            return pl.Series(name, values, _JSON_TYPES[data_type])
    text = pl.Series(name, [None if value in (None, "") else str(value) for value in values], pl.String)
    if data_type in ("integer", "float", "double", "decimal"):
        converted = _numbers(text)
    elif data_type == "boolean":
        converted = text.replace_strict({"True": True, "False": False}, default=None, return_dtype=pl.Boolean)
    elif data_type in ("date", "datetime") and about.get("targetDataType") == "integer":
        converted = iso_moments(text.str.replace(r"(:\d\d(\.\d+)?)(Z|[+-]\d\d:\d\d)$", "${1}"))  # the time on the clock
    elif data_type == "time" and about.get("targetDataType") == "integer":
        converted = _seconds(text)
    else:
        return text
    wrong = (converted.is_null() & text.is_not_null()).arg_true()
    if len(wrong):
        message = f"Row {wrong[0] + 1} of {name!r} holds {text[wrong[0]]!r}, which is no {data_type}. Correct the file."
        raise Refusal(Problem("path", message))
    return converted.alias(name)


def _numbers(text: pl.Series) -> pl.Series:
    """A decimal is sent as text, and may have commas between thousands: "1,234.5"."""
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    has_thousands = text.str.contains(_WITH_THOUSANDS).fill_null(False)
    digits = text.str.replace_all(",", "", literal=True).zip_with(has_thousands, text)
    return digits.cast(pl.Float64, strict=False)


def _seconds(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(r"^(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$").struct.unnest()
    hours, minutes, seconds = parts.cast(pl.Float64)
    return 3600 * hours + 60 * minutes + seconds.fill_null(0)
