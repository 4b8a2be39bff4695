"""The forest plot of an analysis beside its sensitivity analyses: its other methods, and the analyses that vary it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from erplan.kinds.repeated_measures.shown import NAMES, SENTENCES, RepeatedMeasures, ShownParameter, parameters_of
from erplan.report import figures
from erplan.report.blocks import Figure
from erplan.report.numbers import level, p_value
from erplan.report.view import Entry

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def together(views: Sequence[RepeatedMeasures]) -> list[Figure]:
    """A plot for each analysis that others are sensitivity analyses of."""
    by_name = {view.name: view for view in views}
    found: list[Figure] = []
    for main in views:
        varied = [view for view in views if view is not main and _main_analysis(view, by_name) is main]
        for part in parameters_of(main):
            beside = [own for view in varied for own in parameters_of(view) if own.parameter == part.parameter]
            if beside:
                found.append(forest([part, *beside], f"sensitivity-{len(found) + 1}"))
    return found


def forest(parts: Sequence[ShownParameter], name: str) -> Figure:
    main = parts[0]
    rows: list[tuple[str, Entry | None]] = []
    for arm, control in dict.fromkeys((arm, part.control) for part in parts for arm in part.others):
        rows.append((f"{arm} against {control}", None))
        for part in parts:
            if arm in part.others and control == part.control:
                rows += [(_label(part, method, parts), part.primary(method, arm)) for method in part.methods]
    title = f"{main.outcome} at {main.visit_name(main.primary_visit)}: sensitivity analyses"
    caption = SENTENCES.text("forest_caption", options=main.options)
    height = 0.9 + 0.19 * sum(label.count("\n") + 1.5 for label, _ in rows)
    return Figure(name, title, caption, partial(_draw, main, rows), height)


def _main_analysis(view: RepeatedMeasures, by_name: dict[str, RepeatedMeasures]) -> RepeatedMeasures:
    """What a sensitivity analysis `varies`; or, if it names none, the first other analysis of the same outcome."""
    options = view.options
    if options.role != "sensitivity":
        return view
    if options.varies in by_name:
        return _main_analysis(by_name[options.varies], by_name)
    measured = (options.data, options.where, options.outcome_column)
    for other in by_name.values():
        if (
            other.options.role != "sensitivity"
            and (other.options.data, other.options.where, other.options.outcome_column) == measured
        ):
            return other
    return view


def _label(part: ShownParameter, method: str, parts: Sequence[ShownParameter]) -> str:
    visit = part.visit_name(part.primary_visit) if part.primary_visit != parts[0].primary_visit else ""
    analysis = (part.options.title or part.view.name) if len(parts) > 1 else ""
    words = SENTENCES.text("forest_label", options=part.options, method=method, analysis=analysis, visit=visit, **NAMES)
    return figures.wrapped(words, 56)


def _draw(main: ShownParameter, rows: Sequence[tuple[str, Entry | None]], canvas: "Canvas") -> None:
    plot, numbers = canvas.subplots(1, 2, sharey=True, width_ratios=[3, 2.3])
    for y, (_, entry) in enumerate(rows):
        if entry is None:
            numbers.text(
                0.33, y, f"Difference ({level(main.view.confidence)} CI)", ha="center", va="center", weight="bold"
            )
            numbers.text(1, y, "p", ha="right", va="center", weight="bold")
            continue
        is_first = rows[y - 1][1] is None
        plot.plot([entry["lower"], entry["upper"]], [y, y], color=figures.COLOURS[0], linewidth=1.2)
        plot.plot(entry["estimate"], y, "D" if is_first else "s", color=figures.COLOURS[0], markersize=4.5)
        numbers.text(0.33, y, main.writer.with_limits(entry), ha="center", va="center")
        numbers.text(1, y, p_value(entry["p_value"]), ha="right", va="center")
    plot.axvline(0, color=figures.GREY, linewidth=0.8, zorder=0)
    if main.options.margin is not None:
        plot.axvline(main.options.margin, color=figures.COLOURS[1], linewidth=0.8, linestyle="--", zorder=0)
    plot.set_yticks(range(len(rows)), [label for label, _ in rows])
    for label, (_, entry) in zip(plot.get_yticklabels(), rows):
        label.set(weight="bold" if entry is None else "normal")
    plot.set(xlabel="Difference in means", ylim=(len(rows) - 0.4, -0.6))
    plot.spines["left"].set_visible(False)
    plot.tick_params(axis="y", length=0)
    numbers.set_axis_off()
