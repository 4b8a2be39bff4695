"""The report on simulated trials."""

from typing import TYPE_CHECKING

from erplan.kinds.simulation import terms
from erplan.kinds.simulation.cells import DesignCell, cells_of
from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.subgroups.findings import NAMES
from erplan.record import Description
from erplan.report import figures
from erplan.report.blocks import Figure, Section, Table, shell
from erplan.report.numbers import fixed
from erplan.report.sentences import Sentences
from erplan.report.view import Entry, View
from erplan.results import Term

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Simulation = View[SimulationOptions]
_SENTENCES = Sentences(__file__)
_AUC_TITLE = "AUC for who benefits"
_INTERVALS_TITLE = "How often intervals cover the truth"
_INTERVALS_COLUMNS = ("Interval", "Cell", "Coverage", "Width", "Bias", "Absolute error")
_INTERVALS_TERMS = (terms.COVERAGE, terms.WIDTH, terms.BIAS, terms.ABSOLUTE_ERROR)
_MEAN_SHELL = "x.xxx (x.xxx)"
_MOST_FINDINGS = 12  # the tables hold every cell


def section(view: Simulation) -> Section:
    return _subgroups(view) if view.options.design == "subgroups" else _two_stage(view)


def method(options: SimulationOptions, known: Description) -> list[str]:
    return _SENTENCES.paragraphs("method", options=options)


def shells(options: SimulationOptions, planned: Description) -> list[Table]:
    if options.design == "two_stage":
        cells = ["n xxx", *(_MEAN_SHELL for _ in _INTERVALS_TERMS)]
        return [shell(_INTERVALS_TITLE, _INTERVALS_COLUMNS, ["Interval"], cells)]
    return [shell(_AUC_TITLE, ["Cell", "Each method"], options.scenario, [_MEAN_SHELL])]


def _mean(entry: Entry) -> str:
    return f"{fixed(entry['estimate'], 3)} ({fixed(entry['se'], 3)})"


def _subgroups(view: Simulation) -> Section:
    findings = [_ranking(view, cell) for cell in cells_of(view.options)[:_MOST_FINDINGS]]
    auc = _by_method(view, terms.AUC, _AUC_TITLE)
    detection = _by_method(view, terms.DETECTION, "Both biomarkers detected")
    return Section(findings, [auc, _auc_figure(view), detection])


def _ranking(view: Simulation, cell: DesignCell) -> str:
    known = [entry for entry in view.all(terms.AUC, group=cell.name) if entry["n"]]
    best_first = sorted(known, key=lambda entry: -entry["estimate"])
    aucs = [_SENTENCES.text("auc_of", method=NAMES[entry.method], entry=entry) for entry in best_first]
    return _SENTENCES.text("ranking", cell=cell, aucs=aucs)


def _by_method(view: Simulation, term: Term, title: str) -> Table:
    methods = view.description.methods
    rows = []
    for cell in cells_of(view.options):
        means = [_mean(view.one(term, method=name, group=cell.name, variable="")) for name in methods]
        rows.append([cell.name, *means])
    columns = ["Scenario", *(NAMES[name] for name in methods)]
    return Table(term.name, title, columns, rows, [_SENTENCES.text("errors_note")])


def _auc_figure(view: Simulation) -> Figure:
    cells = [cell.name for cell in cells_of(view.options)]
    methods = view.description.methods

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        for index, name in enumerate(methods):
            offset = 0.13 * (index - (len(methods) - 1) / 2)
            rows = [row + offset for row in range(len(cells))]
            entries = [view.one(terms.AUC, method=name, group=cell) for cell in cells]
            errors = figures.values(entries, "se")
            axes.errorbar(figures.values(entries), rows, xerr=errors, fmt="o", ms=4, lw=1, label=NAMES[name])
        figures.row_labels(axes, cells)
        axes.set_xlabel("AUC")
        canvas.legend(loc="outside right upper")

    return Figure("auc", _AUC_TITLE, "Means, with one Monte Carlo standard error.", draw, 1.2 + 0.55 * len(cells))


def _two_stage(view: Simulation) -> Section:
    findings = []
    for cell in cells_of(view.options):
        auc = {entry.variable: entry["estimate"] for entry in view.all(terms.AUC, group=cell.name)}
        if auc:
            findings.append(_SENTENCES.text("overfitting", cell=cell, auc=auc))
        shares = [_SENTENCES.text("coverage_of", entry=entry) for entry in view.all(terms.COVERAGE, group=cell.name)]
        findings.append(_SENTENCES.text("coverage", cell=cell, shares=shares))
    tables = [_auroc_table(view), _intervals_table(view)]
    return Section(findings, [table for table in tables if table.rows])


def _auroc_table(view: Simulation) -> Table:
    rows = [[entry.variable.capitalize(), entry.group, _mean(entry)] for entry in view.all(terms.AUC)]
    notes = [_SENTENCES.text("errors_note")]
    return Table("auroc", "XGBoost's AUROC", ["Model", "Cell", "AUROC"], rows, notes, stubs=2)


def _intervals_table(view: Simulation) -> Table:
    rows = []
    for entry in view.all(terms.COVERAGE):
        means = [
            _mean(view.one(term, method=entry.method, group=entry.group, variable=entry.variable))
            for term in _INTERVALS_TERMS
        ]
        rows.append([_SENTENCES.text("interval", entry=entry), entry.group, *means])
    return Table("coverage", _INTERVALS_TITLE, _INTERVALS_COLUMNS, rows, [_SENTENCES.text("intervals_note")], stubs=2)
