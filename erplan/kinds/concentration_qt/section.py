"""The report on a drug's effect on QTc."""

from collections.abc import Sequence

from erplan.kinds.concentration_qt import terms
from erplan.kinds.concentration_qt.figures import SENTENCES, Qt, figures_of
from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.precision import rounded
from erplan.record import Description
from erplan.report.blocks import Section, Table, arm_heading
from erplan.report.numbers import NOT_ESTIMABLE, estimate, fixed, level, number, p_value
from erplan.report.shells import EmptyView, as_shell
from erplan.report.view import Entry


def section(view: Qt) -> Section:
    return Section(_findings(view), [*_tables(view), *figures_of(view)])


def method(options: ConcentrationQtOptions, known: Description) -> list[str]:
    return SENTENCES.paragraphs("method", options=options)


def shells(options: ConcentrationQtOptions, planned: Description) -> list[Table]:
    doses = [arm for arm in options.arms or planned.levels if arm != options.control] or ["Each dose"]
    known = Description(options.METHODS, levels=(options.control, *doses), titles=planned.titles)
    return [as_shell(table) for table in _tables(EmptyView.of(options, known))]


def _findings(view: Qt) -> list[str]:
    values = {"options": view.options, "qtc": view.title(view.options.qtc)}
    found = [SENTENCES.text("effect", effect=effect, **values) for effect in view.all(terms.PLACEBO_CORRECTED)]
    heart_rates = [entry for entry in view.all(terms.HEART_RATE_CHANGE) if entry.is_estimated]
    return found + SENTENCES.paragraphs(
        "checks",
        slope=view.one(terms.SLOPE),
        quadratic=view.one(terms.QUADRATIC),
        random=view.one(terms.RANDOM_EFFECTS),
        heart_rate=max(heart_rates, key=lambda entry: abs(entry["estimate"]), default=None),
        hysteresis=view.all(terms.HYSTERESIS),
        doses=len(view.description.levels) - 1,
        time=view.title(view.options.time),
        **values,
    )


def _tables(view: Qt) -> list[Table]:
    stated = [_at_stated_concentrations(view)] if view.options.at else []
    return [_by_dose(view), *stated, _of_the_model(view)]


def _by_dose(view: Qt) -> Table:
    options = view.options
    _, *doses = arms = view.description.levels
    subjects = [view.one(terms.SUBJECTS, arm=arm) for arm in arms]
    cmax = [view.one(terms.CMAX, arm=arm) for arm in doses]
    effects = [view.one(terms.PLACEBO_CORRECTED, arm=arm) for arm in doses]
    rows = [
        ["Subjects analysed", *(number(entry["n"]) for entry in subjects)],
        ["ECGs analysed", *(number(entry["n_ecgs"]) for entry in subjects)],
        [_with_unit("Geometric mean Cmax", options), "", *(number(entry["geometric_mean"], 4) for entry in cmax)],
        ["Its coefficient of variation, %", "", *(fixed(entry["cv_percent"], 1) for entry in cmax)],
        *([label, "", *cells] for label, *cells in zip(_effect_labels(view), *map(_effect_cells, effects))),
    ]
    columns = ["", *(arm_heading(arm, number(entry["population"])) for arm, entry in zip(arms, subjects))]
    title = options.title or f"Placebo-corrected change in {view.title(options.qtc)} at Cmax"
    return Table("qt-by-dose", title, columns, rows, _notes(view, effects))


def _at_stated_concentrations(view: Qt) -> Table:
    effects = [view.one(terms.PLACEBO_CORRECTED, arm="", at=rounded(at)) for at in view.options.at]
    rows = [
        [f"{effect.at:,g}{' (extrapolated)' if effect['extrapolated'] == 1 else ''}", *_effect_cells(effect)]
        for effect in effects
    ]
    title = f"Placebo-corrected change in {view.title(view.options.qtc)} at stated concentrations"
    columns = [_with_unit("Concentration", view.options), *_effect_labels(view)]
    return Table("qt-at-concentrations", title, columns, rows, _notes(view, effects))


def _effect_labels(view: Qt) -> list[str]:
    return ["Placebo-corrected change, ms (SE)", f"{level(view.confidence)} CI", "10 ms excluded"]


def _effect_cells(effect: Entry) -> list[str]:
    if not effect["se"] > 0:
        return [fixed(effect["estimate"], 2), NOT_ESTIMABLE, NOT_ESTIMABLE]
    return [
        f"{fixed(effect['estimate'], 2)} ({fixed(effect['se'], 2)})",
        f"({fixed(effect['lower'], 2)}, {fixed(effect['upper'], 2)})",
        {0.0: "no", 1.0: "yes"}.get(effect["below_10_ms"], "yes or no"),  # a shell has neither
    ]


def _of_the_model(view: Qt) -> Table:
    options = view.options
    per_unit = f"ms per {options.unit or 'unit'}"
    fixed_effects = {
        f"Slope on concentration, {per_unit}": terms.SLOPE,
        "On the drug, at no concentration, ms": terms.TREATMENT,
        "Baseline, ms per ms": terms.BASELINE,
    }
    rows = []
    for label, term in fixed_effects.items():
        entry = view.one(term)
        rows.append([label, estimate(entry), number(entry["se"]), fixed(entry["df"], 1), p_value(entry["p_value"])])
    random = {
        "SD of subjects' intercepts, ms": "sd_intercept",
        f"SD of subjects' slopes, {per_unit}": "sd_slope",
        "Their correlation": "correlation",
        **({"SD of periods, ms": "sd_period"} if options.random_period else {}),
        "Residual SD, ms": "sd_residual",
    }
    for label, statistic in random.items():
        value = view.one(terms.RANDOM_EFFECTS)[statistic]
        rows.append([label, fixed(value, 2) if statistic == "correlation" else number(value), "", "", ""])
    columns = ["", f"Estimate ({level(view.confidence)} CI)", "SE", "df", "p"]
    notes = SENTENCES.paragraphs("model_notes", options=options, random=view.one(terms.RANDOM_EFFECTS))
    return Table("qt-model", f"The concentration-{view.title(options.qtc)} model", columns, rows, notes)


def _with_unit(label: str, options: ConcentrationQtOptions) -> str:
    return f"{label}, {options.unit}" if options.unit else label


def _notes(view: Qt, effects: Sequence[Entry]) -> list[str]:
    reasons = list(dict.fromkeys(effect.reason for effect in effects if effect.reason))
    return SENTENCES.paragraphs("effect_notes", options=view.options, reasons=reasons)
