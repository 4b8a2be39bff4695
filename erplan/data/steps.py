"""The steps that make a data set from its source, as `[data.NAME]` states them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from erplan.data import columns, expressions, letter_case, level_order
from erplan.data.level_order import LevelOrder
from erplan.data.readers import Raw
from erplan.data.table import DataTable
from erplan.data.tidy import tidy
from erplan.errors import Problem, Problems, Refusal, listed
from erplan.plan.data_set import DataSet

Setting = TypeVar("Setting")


def typed_table(name: str, raw: Raw, options: DataSet, subject: str | None) -> DataTable:
    """The source's own columns: recoded, typed, and with their labels and levels."""
    held = raw.frame.columns
    problems = Problems()
    recode = _by_own_name(options.recode, held, name, "recode", problems)
    dates = _by_own_name(options.dates, held, name, "dates", problems)
    problems.refuse()
    own_subject = letter_case.find(subject, held) if subject else None
    frame = tidy(raw, options.model_copy(update={"recode": recode, "dates": dates}), own_subject)
    factors = raw.factor_levels()
    orders = {column: level_order.of_factor(levels, recode.get(column, {})) for column, levels in factors.items()}
    return replace(DataTable.of(name, frame), titles=raw.labels, orders=orders, decimal=options.decimal)


def derived(table: DataTable, options: DataSet) -> DataTable:
    """With the columns of `derive`. They may be compared with any of the plan's `levels`."""
    problems = Problems()
    for name, text in options.derive.items():
        with problems.under(f"derive.{name}"):
            if name in table.frame.columns:
                raise Refusal(f"{name!r} is a column already, and would be overwritten. Choose a new name.")
            values = _with_levels(table, options).evaluate(text)
            table = table.with_columns([values.alias(name)])
    problems.refuse()
    return table


def described(table: DataTable, options: DataSet, subject: str | None, is_from_sheet: bool) -> DataTable:
    """With what the plan says of the columns: the subject, types, labels and levels; and with each twin's order."""
    held = table.frame.columns
    problems = Problems()
    if subject:
        with problems.under("subject"):
            table.own_name(subject, "If a title stands above the header, set `skip_rows`." if is_from_sheet else "")
    labels = _by_own_name(options.labels, held, table.name, "labels", problems)
    levels = _by_own_name(options.levels, held, table.name, "levels", problems)
    categorical = _own_names(options.categorical, held, table.name, "categorical", problems) | set(levels)
    numeric = _own_names(options.numeric, held, table.name, "numeric", problems)
    if numeric & categorical:
        both = listed(sorted(numeric & categorical))
        problems.add("numeric", f"{both} is also under `categorical` or `levels`. Keep it in one place.")
    problems.refuse()

    table = _with_levels(table, options)
    twins = {name: level_order.of_twin(table.frame, name) for name in level_order.with_twins(held)}
    return replace(
        table,
        subject=subject,
        flow=DataTable.of(table.name, table.frame, subject).flow,
        titles={**table.titles, **labels},
        orders={**{name: order for name, order in twins.items() if order}, **table.orders},
        categorical=(table.categorical - numeric) | categorical,
        numeric=(table.numeric - categorical) | numeric,
    )


def require_listed_levels(table: DataTable, options: DataSet) -> None:
    for name, levels in options.levels.items():
        unlisted = [level for level in columns.levels(table.column(name)) if level not in table.declared_levels(name)]
        if unlisted:
            message = (
                f"{name!r} also holds {listed(unlisted)}, besides {listed(levels)}. List those too, `recode` them, or "
                "exclude them with the data set's `where`."
            )
            raise Refusal(Problem(f"levels.{name}", message))


def applicable(options: DataSet, held: Iterable[str]) -> DataSet:
    """Without the steps on columns that are not `held`, once joined. New patients have no outcomes yet."""
    available = set(held)

    def has(name: str) -> bool:
        return letter_case.find(name, available) is not None

    def can_evaluate(text: str) -> bool:
        return all(has(name) for name in expressions.inputs(text))

    derive = {}
    for name, text in options.derive.items():
        if name not in available and can_evaluate(text):
            derive[name] = text
            available.add(name)
    kept: dict[str, object] = {"derive": derive}
    for key in ("recode", "dates", "labels", "levels"):
        kept[key] = {name: setting for name, setting in getattr(options, key).items() if has(name)}
    for key in ("categorical", "numeric"):
        kept[key] = tuple(name for name in getattr(options, key) if has(name))
    if options.where and not can_evaluate(options.where):
        kept["where"] = None
    return options.model_copy(update=kept)


def _with_levels(table: DataTable, options: DataSet) -> DataTable:
    """With the plan's `levels` for those columns that the table has so far."""
    orders = dict(table.orders)
    for name, levels in options.levels.items():
        own = letter_case.find(name, table.frame.columns)
        if own is not None:
            orders[own] = LevelOrder(tuple(map(columns.composed, levels)), "plan")
    return replace(table, orders=orders)


def _by_own_name(
    settings: Mapping[str, Setting], held: Collection[str], data_set: str, key: str, problems: Problems
) -> dict[str, Setting]:
    found: dict[str, Setting] = {}
    for name, setting in settings.items():
        with problems.under(key):
            own = letter_case.require(name, held, data_set)
            if own in found:
                raise Refusal(f"The column {own!r} is here twice, in different letter case. Keep one entry.")
            found[own] = setting
    return found


def _own_names(names: Iterable[str], held: Collection[str], data_set: str, key: str, problems: Problems) -> set[str]:
    return set(_by_own_name(dict.fromkeys(names), held, data_set, key, problems))
