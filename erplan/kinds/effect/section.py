"""The report on the effect of each arm."""

from dataclasses import replace

from erplan.kinds.effect import curve_figures
from erplan.kinds.effect.findings import SENTENCES, findings
from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.parts import Effect, ShownPart, parts_of
from erplan.kinds.effect.specification import Specification
from erplan.kinds.effect.tables import efficacy_tables
from erplan.record import Description
from erplan.report import shared_tables
from erplan.report.blocks import Figure, Section, Table
from erplan.report.comparisons import testing_method
from erplan.report.naming import outcome_name
from erplan.report.shells import EmptyView, as_shell
from erplan.report.subgroups import subgroup_blocks


def section(view: Effect) -> Section:
    parts = parts_of(view)
    blocks: list[Table | Figure] = [*efficacy_tables(view, parts)]
    for part in parts:
        own = [*curve_figures.figures_of(part), *_subgroups(part), *shared_tables.overlap(part.view)]
        blocks += [replace(block, name=block.name + part.suffix, title=_title(part, block)) for block in own]
    return Section(findings(view, parts), blocks)


def method(options: EffectOptions, known: Description) -> list[str]:
    specification = Specification.of(options, known)
    adjustment = known.identification.adjustment if known.identification else ()
    covariates = list(dict.fromkeys([*options.model_columns, *adjustment]))
    if specification.endpoint.stratifies_the_hazard:
        covariates = [name for name in covariates if name not in options.strata]
    values = {"specification": specification, "options": options, "terms": ["the arm", *covariates]}
    is_type_open = not (known.outcome_type or options.outcome.stated_type)
    return [
        *SENTENCES.paragraphs(specification.endpoint.type, **values),
        *SENTENCES.paragraphs("for_every_outcome", is_type_open=is_type_open, **values),
        *testing_method(options, specification.primary),
    ]


def shells(options: EffectOptions, planned: Description) -> list[Table]:
    others = [arm for arm in options.arms or planned.levels if arm != options.control] or ["Each other arm"]
    known = Description(options.methods or options.METHODS, levels=(options.control, *others), titles=planned.titles)
    view = EmptyView.of(options, known)
    parts = parts_of(view)
    subgroups = [block for block in _subgroups(parts[0]) if isinstance(block, Table)]
    return [as_shell(table) for table in (*efficacy_tables(view, parts), *subgroups)]


def _title(part: ShownPart, block: Table | Figure) -> str:
    """In the document of all tables it must say which outcome it is of, as the plan's title would."""
    title = part.titled(block.title)
    return title if part.view.options.title else f"{title} ({outcome_name(part.view)})"


def _subgroups(part: ShownPart) -> list[Table | Figure]:
    if not part.view.options.subgroups:
        return []
    quantity = part.specification.estimated
    overall = [part.contrast(part.first_method, quantity, arm) for arm in part.others]
    return subgroup_blocks(part.view, part.writer(part.first_method, quantity), overall)
