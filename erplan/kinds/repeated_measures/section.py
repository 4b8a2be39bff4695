"""The report on an outcome at several visits."""

from dataclasses import replace

from erplan.kinds.repeated_measures import figures, sensitivity, tables, terms
from erplan.kinds.repeated_measures.findings import findings
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.quantities import DIFFERENCE_IN_MEANS
from erplan.kinds.repeated_measures.shown import NAMES, SENTENCES, RepeatedMeasures, ShownParameter, parameters_of
from erplan.record import Description
from erplan.report import shared_tables
from erplan.report.blocks import Figure, Section, Table
from erplan.report.comparisons import testing_method
from erplan.report.shells import EmptyView, as_shell
from erplan.report.subgroups import subgroup_blocks


def section(view: RepeatedMeasures) -> Section:
    parts = parameters_of(view)
    blocks = [replace(block, name=block.name + part.suffix) for part in parts for block in _blocks(part)]
    return Section([sentence for part in parts for sentence in findings(part)], blocks)


def method(options: RepeatedMeasuresOptions, known: Description) -> list[str]:
    adjustment = known.identification.adjustment if known.identification else ()
    covariates = list(dict.fromkeys([*options.model_columns, *adjustment]))
    is_confounded = bool(known.identification and known.identification.confounded)
    return [
        *SENTENCES.paragraphs("method", options=options, covariates=covariates, is_confounded=is_confounded, **NAMES),
        *testing_method(options, DIFFERENCE_IN_MEANS),
    ]


def shells(options: RepeatedMeasuresOptions, planned: Description) -> list[Table]:
    others = [arm for arm in options.arms or planned.levels if arm != options.control] or ["Each other arm"]
    known = Description(options.methods or (terms.MMRM,), levels=(options.control, *others), titles=planned.titles)
    (part,) = parameters_of(EmptyView.of(options, known))
    blocks = [tables.by_visit(part), *_other_tables(part), *_subgroups(part), tables.of_dropout(part)]
    return [as_shell(block) for block in blocks if isinstance(block, Table)]


def _blocks(part: ShownParameter) -> list[Table | Figure]:
    blocks: list[Table | Figure] = [tables.by_visit(part), figures.means_over_time(part), *_other_tables(part)]
    is_beside_another = part.options.varies and part.options.role == "sensitivity"  # in the report's plot of them all
    if len(part.methods) > 1 and not is_beside_another:
        blocks.append(sensitivity.forest([part], "methods"))
    blocks += [*figures.tipping_maps(part), *_subgroups(part), tables.of_dropout(part)]
    if part.view.one(terms.RESIDUALS):
        blocks += [tables.of_covariance(part), figures.residual_checks(part)]
    return [*blocks, *shared_tables.overlap(part.view)]


def _other_tables(part: ShownParameter) -> list[Table]:
    found = []
    if len(part.methods) > 1 or part.options.tipping_point:
        found.append(tables.by_method(part))
    if part.options.responder:
        found.append(tables.of_responders(part))
    return found


def _subgroups(part: ShownParameter) -> list[Table | Figure]:
    overall = [part.primary(part.methods[0], arm) for arm in part.others]
    subject = f"{part.outcome} at {part.visit_name(part.primary_visit)}"
    return [
        replace(block, title=f"{block.title} ({subject})") for block in subgroup_blocks(part.view, part.writer, overall)
    ]
