"""Reads a data set as it stands, with one module for each format. `erplan.data.tidy` then decides what is a number."""

import codecs
from collections.abc import Callable

from erplan.data.readers import dataset_json, delimited, frames, sas, workbook
from erplan.data.readers.frames import in_memory, read_package_data
from erplan.data.readers.raw import Raw
from erplan.errors import Problem, Refusal, nearest
from erplan.plan.data_set import DataSet

__all__ = ["Raw", "in_memory", "read", "read_package_data"]

_READERS: dict[str, Callable[[bytes, DataSet], Raw]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".tab"], delimited.read),
    **dict.fromkeys([".xlsx", ".xls", ".xlsm", ".ods"], workbook.read),
    ".xpt": sas.read_transport,
    ".sas7bdat": sas.read_sas7bdat,
    ".json": dataset_json.read,
    ".ndjson": dataset_json.read,
    ".dsjc": dataset_json.read_compressed,
    ".parquet": frames.read_parquet,
    ".rds": frames.read_rds,
}
_ENCODINGS = '"cp1252" for Excel\'s and SAS\'s files on Windows (SAS calls it WLATIN1), "utf-16" for "Unicode text"'


def read(content: bytes, suffix: str, options: DataSet) -> Raw:
    if suffix not in _READERS:
        raise Refusal(Problem("path", f"erplan reads no {suffix!r} files. {nearest(suffix, _READERS)}"))
    try:
        codecs.lookup(options.encoding or "utf-8")
    except LookupError:
        raise Refusal(Problem("encoding", f"{options.encoding!r} is no known encoding. Write {_ENCODINGS}.")) from None
    try:
        return _READERS[suffix](content, options)
    except Refusal:
        raise
    except UnicodeError as error:
        message = f"The file is not {options.encoding or 'UTF-8'} text ({error}). Set `encoding`: {_ENCODINGS}."
        raise Refusal(Problem("encoding", message)) from None
    except Exception as error:  # each library has its own errors for a damaged file
        message = f"This cannot be read as a {suffix} file, and may be damaged or cut short: {error}. Export it again."
        raise Refusal(Problem("path", message)) from None
