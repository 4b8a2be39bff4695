"""A plan may write a column's name in another letter case, as SAS allows, where only one column fits."""

from collections.abc import Collection, Iterable

from erplan.errors import Refusal, listed, nearest


def find(name: str, columns: Collection[str]) -> str | None:
    """The column of exactly that name, or else the only one that differs from it in letter case alone."""
    if name in columns:
        return name
    fitting = _fitting(name, columns)
    return fitting[0] if len(fitting) == 1 else None


def require(name: str, columns: Collection[str], data_set: str, advice: str = "") -> str:
    found = find(name, columns)
    if found is not None:
        return found
    fitting = _fitting(name, columns)
    if fitting:
        raise Refusal(f"{name!r} could mean any of {listed(fitting)} in {data_set!r}. Write it in that one's case.")
    raise Refusal(f"{name!r} is not a column of {data_set!r}. {nearest(name, columns)} {advice}".strip())


def other_spellings(names: Iterable[str], columns: Collection[str]) -> dict[str, str]:
    """Those of the names that mean a column without being its name, each with its column."""
    folded = {column.casefold() for column in columns}
    candidates = sorted(name for name in names if name.casefold() in folded and name not in columns)
    found = {name: find(name, columns) for name in candidates}
    return {name: column for name, column in found.items() if column is not None}


def _fitting(name: str, columns: Collection[str]) -> list[str]:
    return [column for column in columns if column.casefold() == name.casefold()]
