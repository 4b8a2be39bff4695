"""Sources that hold a typed data frame: Parquet, R, and memory."""

import io
from typing import Any

import polars as pl

from erplan import r
from erplan.data.r_frames import DESCRIBE, from_r
from erplan.data.readers.raw import Raw
from erplan.errors import Refusal, RError
from erplan.plan.data_set import DataSet

_READ_RDS = "function(content) { f <- tempfile(); on.exit(unlink(f)); writeBin(content, f); readRDS(f) }"
_READ_PACKAGE_DATA = "function(package, data) getExportedValue(package, data)"


def read_parquet(content: bytes, options: DataSet) -> Raw:
    frame = pl.read_parquet(content)
    categorical = [column.name for column in frame if isinstance(column.dtype, pl.Categorical)]
    return Raw(frame, factors=_parquet_factors(content, categorical) if categorical else {})


def _parquet_factors(content: bytes, names: list[str]) -> dict[str, pl.Series]:
    """The levels of factors from R or pandas, which polars drops. Its own Categorical has no order."""
    from pyarrow import parquet

    table = parquet.read_table(io.BytesIO(content), columns=names).unify_dictionaries()
    return {
        field.name: pl.Series(column.chunk(0).dictionary)
        for field, column in zip(table.schema, table.columns)
        if column.num_chunks and not any(key.startswith(b"_PL_") for key in field.metadata or {})
    }


def read_rds(content: bytes, options: DataSet) -> Raw:
    return _from_r(_READ_RDS, content=content)


def read_package_data(name: str) -> Raw:
    """A data set of an R package, named `package::data`."""
    package, data = name.split("::")
    return _from_r(_READ_PACKAGE_DATA, package=package, data=data)


def _from_r(function: str, **arguments: Any) -> Raw:
    try:
        return Raw(*from_r(r.call(DESCRIBE.read_text(), frame=r.keep(function, **arguments))))
    except RError as error:
        raise Refusal(f"{error}. Name a data frame that R can load.") from None


def in_memory(frame: Any) -> Raw:
    """A polars or pandas frame, a dictionary of columns, or a `Raw` that also carries labels."""
    if isinstance(frame, Raw):
        return frame
    try:
        if type(frame).__module__.startswith("pandas"):
            return _from_pandas(frame)
        return Raw(pl.DataFrame(frame))
    except Exception as error:  # polars, pyarrow and pandas each raise their own
        raise Refusal(f"This is not a data frame with one type in each column: {error}") from None


def _from_pandas(frame: Any) -> Raw:
    """polars drops a categorical column's levels."""
    frame = frame.copy(deep=False)
    factors = {}
    for name, dtype in frame.dtypes.items():
        if dtype.name == "category":
            if dtype.categories.dtype.name == "interval":  # from pandas.cut
                frame[name] = frame[name].cat.rename_categories(str)
            factors[str(name)] = pl.Series(frame[name].cat.categories.tolist())
    return Raw(pl.DataFrame(frame), factors=factors)
