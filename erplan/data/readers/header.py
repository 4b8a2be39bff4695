"""Names the columns of a grid of text cells after its first row."""

from collections import Counter

import polars as pl

from erplan.data.columns import trimmed
from erplan.data.readers.raw import Raw
from erplan.errors import Problem, Refusal, listed

MOST_COLUMNS = 20_000
EMPTY_FILE = Problem("path", "The file is empty. Check the path and `skip_rows`.")


def below_header(cells: pl.DataFrame) -> Raw:
    """The rows under the header, trimmed. Rows and columns that are wholly empty are dropped."""
    filled = [column for column in map(trimmed, cells) if column.null_count() < len(column)]
    if not filled:
        raise Refusal(EMPTY_FILE)
    cells = pl.DataFrame(filled)
    if all(column.has_nulls() for column in filled):
        cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    names = _names(cells.row(0))
    body = cells[1:]
    body.columns = names
    rows_like_header = body.filter(body[names[-1]] == names[-1]).rows()
    if cells.row(0) in rows_like_header:
        raise Refusal(Problem("path", "The header comes again among the rows, as in joined files. Remove the repeats."))
    return Raw(body, typed=False)


def require_few_enough(columns: int) -> None:
    if columns > MOST_COLUMNS:
        message = f"The file has more than {MOST_COLUMNS:,} columns. Keep those that the plan uses."
        raise Refusal(Problem("path", message))


def require_distinct(names: list[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        message = f"The header has {listed(repeated)} twice, so the plan could mean either. Rename one."
        raise Refusal(Problem("path", message))


def _names(header: tuple[str, ...]) -> list[str]:
    names = list(header)
    if names[0] is None:
        names[0] = "row_name"  # R's write.csv and pandas leave that column unnamed
    if None in names:
        position = next(index for index, name in enumerate(names, 1) if name is None)
        message = (
            f"Column {position} has no name in the first line ({listed(filter(None, header), 3)}). If that line is a "
            "title, set `skip_rows` to the number of lines above the header; or else name the column."
        )
        raise Refusal(Problem("skip_rows", message))
    require_distinct(names)
    return names
