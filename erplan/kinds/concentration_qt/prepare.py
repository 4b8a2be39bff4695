"""Checks a study's ECGs and concentrations."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data import columns, letter_case
from erplan.data.population import population_of
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Problems, Refusal, keyed, listed
from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.precision import agree
from erplan.record import Description
from erplan.trial.checked import levels_of, read_arms
from erplan.trial.context import Context, Prepared
from erplan.trial.visits import require_ordered_visits

MOST_TIMES = 200
_POSSIBLE_QTC = (100, 1000)  # ms: far wider than any heart's, and no change from baseline or time in seconds is within


@dataclass(frozen=True)
class Ecgs:
    """Arrays with a row for each ECG. `subject`, `time` and `arm` number the labels. Placebo is the first arm.

    A missing number is NaN. `heart_rate_change` is None if the data have no heart rate.
    """

    arms: tuple[str, ...]
    times: tuple[str, ...]
    subjects: tuple[str, ...]
    subject: np.ndarray
    arm: np.ndarray
    time: np.ndarray
    concentration: np.ndarray
    baseline: np.ndarray
    change: np.ndarray
    heart_rate_change: np.ndarray | None

    def __getitem__(self, rows: np.ndarray) -> "Ecgs":
        return replace(
            self, **{name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        )

    @property
    def is_complete(self) -> np.ndarray:
        return ~np.isnan(self.change) & ~np.isnan(self.concentration)


@dataclass(frozen=True, kw_only=True)
class PreparedConcentrationQt(Prepared):
    ecgs: Ecgs


def prepare(options: ConcentrationQtOptions, context: Context) -> PreparedConcentrationQt:
    table = population_of(context.catalog, options).rows
    if table.subject is None:
        raise Refusal(Problem("data", "The model needs each ECG's subject. Name that column as `subject` in [study]."))
    table = _after_the_dose(table, options)
    problems = Problems()
    with problems.under(""):
        arms = read_arms(table, options, options.arms)
        with keyed("concentration"):
            concentration = _concentration(table, options, arms)
    with problems.under("time"):
        times = _times(table, options.time)
    with problems.under(""):
        heart_rate_change = _heart_rate_change(table, options)
    problems.refuse()
    baseline = table.numbers(options.baseline)
    _require_one_row_each(table, arms, times, baseline)
    qtc = table.numbers(options.qtc)
    _require_qtc_over_time(table, arms, qtc)
    ecgs = Ecgs(
        arms=tuple(levels_of(arms)),
        times=tuple(levels_of(times)),
        subjects=tuple(table.subjects().unique(maintain_order=True)),
        subject=table.clusters(),
        arm=arms.to_physical().to_numpy().astype(int),
        time=times.to_physical().to_numpy().astype(int),
        concentration=concentration,
        baseline=baseline.to_numpy(),
        change=(qtc - baseline).to_numpy(),
        heart_rate_change=heart_rate_change,
    )
    if not ecgs.is_complete.any():
        raise Refusal(Problem("qtc", "No row has QTc, its baseline and a concentration. Check those columns."))
    analysed = table.keep(pl.Series(ecgs.is_complete), "QTc, baseline and concentration known")
    is_anybody_lost = analysed.flow[-1].removed or analysed.flow[-1].subjects < table.flow[-1].subjects
    named = (options.concentration, options.time, options.qtc)
    description = Description(
        methods=context.methods(options),
        flow=analysed.flow if is_anybody_lost else table.flow,
        outcome=options.qtc,
        outcome_type="continuous",
        levels=ecgs.arms,
        titles={name: title for name, title in table.titles.items() if name in named},
    )
    return PreparedConcentrationQt(description=description, ecgs=ecgs)


def _after_the_dose(table: DataTable, options: ConcentrationQtOptions) -> DataTable:
    """Without any time at which QTc is always the baseline itself. Those zeros would shrink the variance."""
    problems = Problems()
    with problems.under("qtc"):
        qtc = _milliseconds(table, options.qtc)
    with problems.under("baseline"):
        baseline = _milliseconds(table, options.baseline)
    with problems.under("time"):
        times = table.complete(columns.labels(table.column(options.time)))
    problems.refuse()
    is_known = ~np.isnan(qtc - baseline)
    changed = times.filter(is_known & ~agree(qtc, baseline))
    is_baseline = times.is_in(times.filter(is_known).implode()) & ~times.is_in(changed.implode())
    if changed.is_empty() or not is_baseline.any():
        return table
    return table.keep(~is_baseline, f"After the baseline at {', '.join(times.filter(is_baseline).unique().sort())}")


def _milliseconds(table: DataTable, name: str) -> np.ndarray:
    values = table.numbers(name).to_numpy()
    least, most = _POSSIBLE_QTC
    is_impossible = (values < least) | (values > most)
    if is_impossible.any():
        raise Refusal(
            f"{name!r} is outside {least} to {most} for {table.who(is_impossible)}, so it is not QTc in ms. Name the "
            "interval itself, and not its change or its distance from a mean; multiply seconds by 1000."
        )
    return values


def _concentration(table: DataTable, options: ConcentrationQtOptions, arms: pl.Series) -> np.ndarray:
    """On placebo it is zero, whether or not a sample was assayed."""
    name = options.concentration
    values = table.numbers(name).to_numpy()
    if (values < 0).any():
        raise Refusal(f"{name!r} is negative for {table.who(values < 0)}. Give 0 below the limit of quantification.")
    is_placebo = (arms == options.control).to_numpy()
    exposed = set(arms.filter(values > 0))
    unexposed = [arm for arm in levels_of(arms)[1:] if arm not in exposed]
    if unexposed:
        raise Refusal(
            f"{name!r} is never above zero with {listed(unexposed)}, which would count as a dose of the drug. Exclude "
            "another drug, such as a positive control, with `where`; and check that `control` is the placebo."
        )
    if options.control in exposed:
        who = table.who(is_placebo & (values > 0))
        message = f"{name!r} is above zero on placebo for {who}, and is taken as zero. Check for carry-over."
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return np.where(is_placebo, 0.0, values)


def _times(table: DataTable, name: str) -> pl.Series:
    labels = table.categories(name)
    if len(levels_of(labels)) > MOST_TIMES:
        raise Refusal(f"{name!r} has more than {MOST_TIMES} values. Name the nominal time, and not the actual one.")
    return labels.cast(pl.String).cast(pl.Enum(require_ordered_visits(table, name, levels_of(labels))))


def _heart_rate_change(table: DataTable, options: ConcentrationQtOptions) -> np.ndarray | None:
    names = {"heart_rate": options.heart_rate or "HR", "baseline_heart_rate": options.baseline_heart_rate or "HRBL"}
    is_asked_for = options.heart_rate or options.baseline_heart_rate
    if not is_asked_for and not all(letter_case.find(name, table.own_columns) for name in names.values()):
        return None
    rates = []
    for key, name in names.items():
        with keyed(key):
            rates.append(table.numbers(name).to_numpy())
    return rates[0] - rates[1]


def _require_qtc_over_time(table: DataTable, arms: pl.Series, qtc: pl.Series) -> None:
    """With `qtc` and `baseline` the wrong way round, any drug would look safe."""
    rows = pl.DataFrame({"subject": table.subjects(), "arm": arms, "qtc": qtc}).drop_nulls()
    periods = rows.n_unique(["subject", "arm"])
    if len(rows) >= 2 * periods > 0 and rows.n_unique() == periods:
        message = (
            f"{qtc.name!r} is the same at every time of each subject's treatment, as a baseline is. Name the QTc "
            "after the dose as `qtc`, and that before it as `baseline`."
        )
        raise Refusal(Problem("qtc", message))


def _require_one_row_each(table: DataTable, arms: pl.Series, times: pl.Series, baseline: pl.Series) -> None:
    """A subject may have a treatment twice, as placebo in a study of rising doses. Those periods differ in baseline."""
    subjects = table.subjects()
    columns.require_one_spelling(subjects.alias(table.subject or ""))
    is_repeated = pl.DataFrame({"subject": subjects, "arm": arms, "time": times, "baseline": baseline}).is_duplicated()
    if is_repeated.any():
        message = (
            f"There is more than one row with one treatment, baseline and time for {table.who(is_repeated)}. Average "
            "replicate ECGs first; and where there are several days, give each day its own times."
        )
        raise Refusal(Problem("time", message))
