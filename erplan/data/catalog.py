"""Builds the plan's data sets, each once and only when it is needed."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from erplan.data import plan_names, readers, steps
from erplan.data.blinding import Shuffle
from erplan.data.join import joined
from erplan.data.readers import Raw, in_memory
from erplan.data.table import DataTable
from erplan.data.total_rows import refuse_total_rows
from erplan.errors import Problem, Problems, Refusal, keyed, nearest
from erplan.plan.data_set import DataSet, Join, Simulate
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
        self.plan = plan
        self.folder = folder
        self.frames = frames
        self.problems = problems
        self.shuffle = Shuffle(plan) if blinded else None
        self.scoring = scoring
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
        table = self._tables[name]
        if table is None:
            raise Refusal()  # its problems are on record under its own key
        return table

    def _build(self, name: str, options: DataSet) -> DataTable:
        """Read, recode, join, derive and filter, in that order."""
        subject = self._subject(options)
        raw = self._read(name, options)
        if self.scoring:
            options = self._for_new_patients(options, raw)
        table = steps.typed_table(name, raw, options, subject)
        table = replace(table, checks_values=not self.scoring)
        for join in options.join:
            with keyed("join"):
                table = joined(table, self._joinable(join), join)
        table = steps.derived(table, options)
        table = steps.described(table, options, subject, is_from_sheet=not raw.typed)

        plan_names.require_one_name_each(self.plan, name, table.own_columns)
        table = table.with_aliases([*self._column_names, subject or ""])
        if self.shuffle and len(table):
            shuffled = self.shuffle.applied(name, table.frame, subject)
            table = replace(table.with_columns(shuffled), unshuffled=table.frame)
        if options.where:
            with keyed("where"):
                table = table.filter(options.where)
        refuse_total_rows(table, is_from_sheet=not raw.typed)
        steps.require_listed_levels(table, options)
        return table

    @cached_property
    def _column_names(self) -> set[str]:
        return plan_names.possible_column_names(self.plan)

    def _subject(self, options: DataSet) -> str | None:
        """The patient's column; None where the plan says that every row is a different patient."""
        subject = self.plan.study.subject if options.subject is None else options.subject
        if subject is None:
            message = (
                "Without it erplan cannot see repeated patients. Name the patient column here or in [study], or write "
                "subject = false if every row is a different patient."
            )
            raise Refusal(Problem("subject", message))
        return subject or None

    def _joinable(self, join: Join) -> DataTable:
        other = self.table(join.data)
        plan_names.require_derived_names(self.plan, join, other.own_columns)
        return other

    def _for_new_patients(self, options: DataSet, raw: Raw) -> DataSet:
        joins = tuple(join for join in options.join if join.data in self.frames or self.sets[join.data].path)
        held = set(raw.frame.columns)
        for join in joins:
            held |= {name + join.suffix for name in join.columns or self.table(join.data).own_columns}
        return steps.applicable(options.model_copy(update={"join": joins}), held)

    def _read(self, name: str, options: DataSet) -> Raw:
        """The data as their source holds them. Where they came from goes into `origins`."""
        if name in self.frames:
            raw = in_memory(self.frames[name])
            self.origins[name] = Origin("memory", name, _digest_of_values(raw.frame), len(raw.frame))
        elif options.path:
            path = located(self.folder, options.path)
            if not path.is_file():
                raise Refusal(Problem("path", f"There is no file {str(path)!r}. A path is relative to the plan."))
            content = path.read_bytes()
            raw = readers.read(content, path.suffix.lower(), options)
            self.origins[name] = Origin("file", options.path, digest(content), len(raw.frame))
        elif options.r:
            with keyed("r"):
                raw = readers.read_package_data(options.r)
            self.origins[name] = Origin("r", options.r, _digest_of_values(raw.frame), len(raw.frame))
        elif options.simulate:
            with keyed("simulate"):
                raw = Raw(self._simulated(options.simulate))
            design = options.simulate.design
            self.origins[name] = Origin("simulated", design, _digest_of_values(raw.frame), len(raw.frame))
        else:
            raise Refusal("The data set has no source. Give `path`, `r` or `simulate`, or pass a frame by this name.")
        return raw

    def _simulated(self, options: Simulate) -> pl.DataFrame:
        from erplan.simulate.designs import DESIGNS

        design = options.design
        if design not in DESIGNS:
            raise Refusal(Problem("design", f"{design!r} is not a design. {nearest(design, DESIGNS)}"))
        # Seeded by the design, so that two data sets with the same settings are tables of one trial.
        rng = (Seed(self.plan.study.seed) / "simulate" / design).rng()
        return DESIGNS[design](rng, **parameters(DESIGNS[design], options.model_extra or {}))


def _digest_of_values(frame: pl.DataFrame) -> str:
    """Stored manifests hold this hash, so its recipe must not change."""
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
