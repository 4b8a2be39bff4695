"""The report on who benefits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from erplan.kinds.subgroups import terms
from erplan.kinds.subgroups.findings import NAMES, SENTENCES, Claims, Subgroups, findings
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.record import Description
from erplan.report import figures, shared_tables
from erplan.report.blocks import Figure, Section, Table, shell
from erplan.report.numbers import P_SHELL, fixed, level, number, p_value
from erplan.report.view import Entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_METHODS_TITLE = "The methods side by side, on patients that they did not see"
_ESTIMATE_SHELL = "x.xx (x.xx, x.xx)"
_MOST_COVARIATES_SHOWN = 12  # besides any further predictive ones


def section(view: Subgroups) -> Section:
    claims = Claims(view)
    blocks: list[Table | Figure | str] = []
    if claims.varies:
        blocks += [_groups_figure(claims), _groups_table(claims), _importance_figure(claims), _importance_table(claims)]
    blocks += [_methods_table(claims), _targeting_figure(claims), *shared_tables.overlap(view)]
    return Section(findings(claims), blocks)


def method(options: SubgroupsOptions, known: Description) -> list[str]:
    confounded = bool(known.identification and known.identification.confounded)
    methods = known.methods or options.methods or options.METHODS
    return SENTENCES.paragraphs("method", options=options, methods=methods, confounded=confounded)


def shells(options: SubgroupsOptions, planned: Description) -> list[Table]:
    names = [NAMES[name] for name in options.methods or options.METHODS]
    cells = [_ESTIMATE_SHELL, P_SHELL, _ESTIMATE_SHELL, _ESTIMATE_SHELL]
    columns = _methods_columns(options.confidence, several=len(names) > 1)
    return [shell(_METHODS_TITLE, columns, names, cells[: len(columns) - 1])]


def _methods_columns(confidence: float, several: bool) -> list[str]:
    columns = ["Method", f"RATE ({level(confidence)} CI)", "p", "Gain over treating all"]
    return [*columns, "RATE less the first's"] if several else columns


def _methods_table(claims: Claims) -> Table:
    view, writer = claims.view, claims.writer
    several = len(view.description.methods) > 1
    rows = []
    for name in view.description.methods:
        rate = view.one(terms.RATE, method=name)
        gain = view.one(terms.POLICY_GAIN, method=name)
        paired = view.one(terms.RATE_DIFFERENCE, method=name)
        row = [NAMES[name], writer.with_limits(rate), p_value(rate["p_value"])]
        row.append("treats everyone" if gain["share_treated"] == 1 else writer.with_limits(gain))
        if several:
            row.append(writer.with_limits(paired) if paired else "")
        rows.append(row)
    note = SENTENCES.text("methods_note", claims=claims, first=NAMES[view.first_method], several=several)
    return Table("methods", _METHODS_TITLE, _methods_columns(view.confidence, several), rows, [note])


def _label_effects(axes: "Axes", claims: Claims, label: str) -> None:
    """Names the y axis. Risks are shown in percentage points."""
    axes.set_ylabel(f"{label}\n({SENTENCES.text('units', claims=claims)})")
    if claims.writer.quantity.form == "percent":
        axes.yaxis.set_major_formatter(lambda risk, _: f"{round(100 * risk, 6):g}")


def _targeting_figure(claims: Claims) -> Figure:
    view = claims.view
    first, *others = view.description.methods

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        figures.curve(axes, view.all(terms.TARGETING, method=first), figures.colour(0), NAMES[first], linewidth=2.2)
        for index, name in enumerate(others, 1):
            entries = view.all(terms.TARGETING, method=name)
            shares = figures.values(entries, "at")
            axes.plot(shares, figures.values(entries), color=figures.colour(index), label=NAMES[name], linewidth=1)
        figures.zero_line(axes)
        axes.set_xlabel("Share of patients treated, from the highest predicted benefit down")
        _label_effects(axes, claims, "Benefit beyond the average")
        canvas.legend(loc="outside right upper")

    caption = SENTENCES.text("targeting_caption", first=NAMES[first], confidence=view.confidence)
    return Figure("targeting", "The targeting (RATE) curve", caption, draw, 3.0)


def _groups_figure(claims: Claims) -> Figure:
    view = claims.view
    methods = view.description.methods
    places = range(len(terms.THIRDS))

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        for index, name in enumerate(methods):
            offset = 0.1 * (index - (len(methods) - 1) / 2)
            thirds = view.all(terms.SUBGROUP_EFFECT, method=name)
            figures.points(axes, [place + offset for place in places], thirds, figures.colour(index), NAMES[name])
        figures.zero_line(axes)
        average = view.one(terms.AVERAGE_EFFECT)["estimate"]
        axes.axhline(average, color=figures.GREY, linestyle="--", linewidth=1, label="All patients")
        axes.set_xticks(places, [third.capitalize() for third in terms.THIRDS])
        axes.set(xlabel="Predicted benefit", xlim=(-0.5, 2.5))
        _label_effects(axes, claims, claims.writer.quantity.title)
        canvas.legend(loc="outside right upper")

    return Figure(
        "groups", "The effect by predicted benefit", SENTENCES.text("groups_caption", claims=claims), draw, 3.0
    )


def _groups_table(claims: Claims) -> Table:
    view, writer = claims.view, claims.writer
    groups = {"All patients": view.one(terms.AVERAGE_EFFECT)}
    groups |= {f"Predicted benefit: {entry.group}": entry for entry in claims.thirds}
    if claims.rule:
        groups[claims.rule] = claims.rule_effect(terms.MEETS_THE_RULE)
        groups["Not meeting that rule"] = claims.rule_effect(terms.THE_OTHERS)
    rows = [
        [label, number(entry["n"]), writer.with_limits(entry), p_value(entry["p_value"])]
        for label, entry in groups.items()
    ]
    columns = ["Group", "Patients", f"{writer.heading} ({level(view.confidence)} CI)", "p"]
    notes = [SENTENCES.text("groups_note", claims=claims)]
    return Table("groups", "The effect in groups of patients", columns, rows, notes)


def _most_important(claims: Claims) -> Sequence[Entry]:
    view = claims.view
    ranked = sorted(view.all(terms.IMPORTANCE, method=view.first_method), key=lambda entry: -entry["estimate"])
    predictive = {entry.variable for entry in claims.predictive}
    further = [entry for entry in ranked[_MOST_COVARIATES_SHOWN:] if entry.variable in predictive]
    return ranked[:_MOST_COVARIATES_SHOWN] + further


def _importance_figure(claims: Claims) -> Figure:
    view = claims.view
    ranked = _most_important(claims)
    prognostic = [view.one(terms.PROGNOSTIC_IMPORTANCE, variable=entry.variable) for entry in ranked]

    def draw(canvas: "Canvas") -> None:
        left, right = canvas.subplots(1, 2, sharey=True, sharex=True)
        left.barh(range(len(ranked)), figures.values(ranked), 0.65)
        right.barh(range(len(ranked)), figures.values(prognostic), 0.65, color=figures.GREY)
        figures.row_labels(left, [view.title(entry.variable) for entry in ranked])
        left.set(title="For the effect", xlabel="Share of importance")
        right.set(title="For the outcome on control (prognostic)", xlabel="Share of importance")

    caption = SENTENCES.text("importance_caption", first=NAMES[view.first_method])
    return Figure("importance", "The importance of each covariate", caption, draw, 1.1 + 0.22 * len(ranked))


def _importance_table(claims: Claims) -> Table:
    view = claims.view
    others = view.description.methods[1:]
    predictive = {entry.variable for entry in claims.predictive}
    rows = []
    for entry in _most_important(claims):
        name = entry.variable
        theirs = [view.one(terms.IMPORTANCE, method=other, variable=name) for other in others]
        rows.append(
            [
                view.title(name),
                "predictive" if name in predictive else "",
                p_value(view.one(terms.PREDICTIVE, variable=name)["adjusted_p_value"]),
                fixed(entry["estimate"], 2),
                *(number(other["rank"]) if other["estimate"] else "–" for other in theirs),
            ]
        )
    columns = ["Covariate", "Role", "Adjusted p", "Importance", *(f"Rank in {NAMES[other]}" for other in others)]
    notes = [SENTENCES.text("importance_note", level=terms.LEVEL)]
    return Table("importance", "Which covariates are predictive", columns, rows, notes, stubs=2)
