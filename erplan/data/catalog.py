"""Builds the plan's data sets, each once and only when it is needed."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from erplan.data import columns, expressions, level_order, readers
from erplan.data.blinding import Shuffle
from erplan.data.join import joined
from erplan.data.level_order import LevelOrder
from erplan.data.table import DataTable
from erplan.errors import Problem, Problems, Refusal, keyed, listed, nearest
from erplan.plan.data_set import DataSet
from erplan.plan.load import located, parameters
from erplan.plan.schema import Plan
from erplan.record import Origin, digest
from erplan.seeds import Seed


class Catalog:
    """A data set's faults go to `problems` under its own key. `blinded` shuffles treatment among patients.

    `scoring` is for new patients, whose data lack outcomes: any step on a column that they lack is left out.
    """

    def __init__(
        self,
        plan: Plan,
        folder: Path,
        frames: Mapping[str, Any],
        problems: Problems,
        blinded: bool = False,
        scoring: bool = False,
    ) -> None:
        self.shuffle = Shuffle(plan) if blinded else None
        self.scoring = scoring
        self.plan, self.folder, self.frames, self.problems = plan, folder, frames, problems
        self.sets = plan.data or {name: DataSet() for name in frames}
        self.origins: dict[str, Origin] = {}
        self._tables: dict[str, DataTable | None] = {}
        self._building: list[str] = []
        for name in set(frames) - set(self.sets):
            problems.add("data", f"A frame was given for {name!r}, which the plan lacks. {nearest(name, self.sets)}")

    def table(self, name: str | None) -> DataTable:
        if name is None and len(self.sets) != 1:
            raise Refusal(f"Name the data set to use. {nearest('', self.sets)}")
        name = name or next(iter(self.sets))
        if name not in self.sets:
            raise Refusal(f"{name!r} is not a data set. {nearest(name, self.sets)}")
        if name in self._building:
            raise Refusal(f"The joins {' -> '.join([*self._building, name])} go in a circle. Remove one.")
        if name not in self._tables:
            self._tables[name] = None
            self._building.append(name)
            with self.problems.under(f"data.{name}"):
                self._tables[name] = self._build(name, self.sets[name])
            self._building.pop()
        if (table := self._tables[name]) is None:
            raise Refusal()  # its problems are on record under its own key
        return table

    def _build(self, name: str, options: DataSet) -> DataTable:
        subject = self.plan.study.subject if options.subject is None else options.subject
        raw = self._read(name, options)
        if self.scoring:
            options = self._applicable(options, set(raw.frame.columns))
        frame, titles = columns.tidy(raw.frame, raw.typed, options, subject or None), dict(raw.labels)
        problems, categorical = Problems(), {*options.categorical, *options.levels}
        factors = {c.name: level_order.of_factor(c, options.recode.get(c.name, {})) for c in raw.frame}
        orders = {column: order for column, order in factors.items() if order}
        if subject is None:
            problems.add(
                "subject",
                "Without it erplan cannot see repeated patients. Name the patient column here or in [study], or write "
                "subject = false if every row is a different patient.",
            )
        if frame.is_empty():
            raise Refusal("The data set has no rows. Check its source.")
        for join in options.join:
            with keyed("join"):
                other = self.table(join.data)
                frame, taken = joined(name, frame, other, join)
            titles |= {new: other.titles[old] for old, new in taken.items() if old in other.titles}
            orders |= {new: other.orders[old] for old, new in taken.items() if old in other.orders}
            categorical |= {new for old, new in taken.items() if old in other.categorical}
        for column, text in options.derive.items():
            with problems.under(f"derive.{column}"):
                if column in frame.columns:
                    raise Refusal(f"{column!r} is a column already, and would be overwritten. Choose a new name.")
                values = expressions.evaluate(text, expressions.Scope(frame, None if self.scoring else frame))
                frame = frame.with_columns(columns.plain(values).alias(column))
        named = {"subject": [subject] if subject else [], "categorical": options.categorical, "labels": options.labels}
        for key, names in (*named.items(), ("levels", options.levels)):
            for column in set(names) - {*frame.columns, *options.derive}:
                title = " If a title stands above the header, set `skip_rows`." * (key == "subject" and not raw.typed)
                problems.add(key, f"{column!r} is not a column. {nearest(column, frame.columns)}{title}")
        problems.refuse()
        orders |= {column: LevelOrder(levels, "plan") for column, levels in options.levels.items()}
        for column in frame.columns:  # before blinding, which may part a column from its twin
            if column not in orders and (twin := level_order.of_twin(frame, column)):
                orders[column] = twin
        frame = self.shuffle.applied(name, frame, subject or None) if self.shuffle else frame
        table = DataTable.of(name, frame, subject or None)
        table = replace(
            table, categorical=frozenset(categorical), titles=titles | options.labels, checks_values=not self.scoring
        )
        table = replace(table, orders=orders)
        with keyed("where"):
            table = table.filter(options.where) if options.where else table
        for column, levels in options.levels.items():
            if unlisted := [level for level in columns.levels(table.column(column)) if level not in levels]:
                message = f"{column!r} also holds {listed(unlisted)}. List those, `recode` them, or exclude them."
                raise Refusal(Problem(f"levels.{column}", message))
        return table

    def _applicable(self, options: DataSet, columns: set[str]) -> DataSet:
        joins = tuple(join for join in options.join if join.data in self.frames or self.sets[join.data].path)
        for join in joins:
            columns |= {name + join.suffix for name in join.columns or self.table(join.data).frame.columns}
        derive = {}
        for name, text in options.derive.items():
            if name not in columns and expressions.inputs(text) <= columns:
                derive[name] = text
                columns.add(name)
        kept = {
            key: {name: v for name, v in getattr(options, key).items() if name in columns}
            for key in ("recode", "dates", "labels", "levels")
        }
        where = options.where if options.where and expressions.inputs(options.where) <= columns else None
        categorical = tuple(name for name in options.categorical if name in columns)
        return options.model_copy(
            update=kept | {"join": joins, "derive": derive, "where": where, "categorical": categorical}
        )

    def _read(self, name: str, options: DataSet) -> readers.Raw:
        content = None
        kind: Literal["file", "r", "simulated", "memory"]
        if name in self.frames:
            kind, location, raw = "memory", name, in_memory(self.frames[name])
        elif options.path:
            path = located(self.folder, options.path)
            if not path.is_file():
                raise Refusal(Problem("path", f"There is no file {str(path)!r}. A path is relative to the plan."))
            content = path.read_bytes()
            kind, location, raw = "file", options.path, readers.read(content, path.suffix.lower(), options)
        elif options.r:
            with keyed("r"):
                kind, location, raw = "r", options.r, readers.read_package_data(options.r)
        elif options.simulate:
            kind, location = "simulated", options.simulate.design
            with keyed("simulate"):
                raw = readers.Raw(self._simulated(location, options.simulate.model_extra or {}))
        else:
            raise Refusal("The data set has no source. Give `path`, `r` or `simulate`, or pass a frame by this name.")
        self.origins[name] = Origin(kind, location, digest(content) if content else _digest(raw.frame), len(raw.frame))
        return raw

    def _simulated(self, design: str, given: dict[str, Any]) -> pl.DataFrame:
        from erplan.simulate.designs import DESIGNS

        if design not in DESIGNS:
            raise Refusal(Problem("design", f"{design!r} is not a design. {nearest(design, DESIGNS)}"))
        # Seeded by the design, so that two data sets with the same settings are tables of one trial.
        rng = (Seed(self.plan.study.seed) / "simulate" / design).rng()
        return DESIGNS[design](rng, **parameters(DESIGNS[design], given))


def in_memory(frame: Any) -> readers.Raw:
    """A polars or pandas frame, a dictionary of columns, or a `Raw` that also carries labels."""
    if isinstance(frame, readers.Raw):
        return frame
    try:
        return readers.Raw(pl.DataFrame(frame))
    except Exception as error:  # polars, pyarrow and pandas each raise their own
        raise Refusal(f"This is not a data frame with one type in each column: {error}") from None


def _digest(frame: pl.DataFrame) -> str:
    running = hashlib.sha256()
    for column in frame:
        if column.dtype.is_numeric():
            values = column.cast(pl.Float64).to_numpy().tobytes()
        elif not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary):
            values = column.cast(pl.String).fill_null("").str.join("\0").item().encode()
        else:
            continue  # no analysis can use it
        running.update(f"{column.name}\0{len(values)}\0".encode() + values)
    return running.hexdigest()
