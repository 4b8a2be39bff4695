"""What an analysis found, in sentences."""

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.wording import MODEL_NAMES, RATIO, SENTENCES, Shown


def findings(shown: Shown) -> list[str]:
    """Where the randomised doses contradict the curve, that is the finding, and nothing is claimed from the curve."""
    view = shown.view
    patients = SENTENCES.paragraphs(
        "patients", shown=shown, landmark=view.one(terms.LANDMARK), analysed=view.one(terms.ANALYSED)
    )
    pairs = zip(view.all(terms.PREDICTED_DIFFERENCE), view.all(terms.OBSERVED_DIFFERENCE), view.all(terms.DISCREPANCY))
    check = SENTENCES.paragraphs("dose_check", shown=shown, test=view.one(terms.DOSE_CHECK), pairs=pairs)
    if shown.is_contradicted:
        return [*check, *patients]
    found = [*_of_the_curve(shown), *_of_the_doses(shown), *check, *_of_other_models(shown)]
    first, *others = [*found, *patients]
    return [f"{shown.outcome}: {first[0].lower()}{first[1:]}", *others]


def _of_the_curve(shown: Shown) -> list[str]:
    view = shown.view
    flat = view.one(terms.FLAT)
    found = SENTENCES.paragraphs("flat", shown=shown, test=flat) if flat else _of_parameters(shown)
    is_assigned = view.description.identification is None or view.description.identification.basis == "randomized"
    for contrast in view.all(terms.CONTRAST, method=shown.leading_method):
        e_value = view.one(terms.E_VALUE, at=contrast.at, versus=contrast.versus)
        is_claimed = shown.is_significant(flat) and shown.is_significant(contrast) and not is_assigned
        found += SENTENCES.paragraphs("contrast", shown=shown, contrast=contrast, e_value=is_claimed and e_value)
    return found + SENTENCES.paragraphs("limits_of_the_curve", shown=shown, dosed=view.one(terms.FLAT_WITHOUT_PLACEBO))


def _of_the_doses(shown: Shown) -> list[str]:
    view = shown.view
    responses = [view.one(terms.DOSE_RESPONSE, arm=dose) for dose in shown.doses()]
    return SENTENCES.paragraphs(
        "doses",
        shown=shown,
        responses=[response for response in responses if response],
        proportional=view.distinct(terms.PREDICTED_EXPOSURE, "arm", group=terms.BY_PROPORTIONALITY),
        exponent=view.one(terms.DOSE_EXPONENT),
    )


def _of_other_models(shown: Shown) -> list[str]:
    view = shown.view
    found = _of_parameters(shown) if view.one(terms.FLAT) else []
    metrics = [view.title(name) for name in view.distinct(terms.OTHER_METRIC, "variable")]
    return found + SENTENCES.paragraphs("other_metrics", metrics=metrics)


def _of_parameters(shown: Shown) -> list[str]:
    view = shown.view
    fits = [view.one(terms.FIT, method=method) for method in view.description.methods if method != terms.ADJUSTED]
    comparable = [fit for fit in fits if fit["identified"] == 1 and fit.method != terms.COX]
    best = min(comparable, key=lambda fit: fit["aic"]).method if len(comparable) > 1 else None
    return SENTENCES.paragraphs(
        "models",
        shown=shown,
        names=MODEL_NAMES,
        ratio=RATIO,
        hazard_ratio=view.one(terms.HAZARD_RATIO),
        proportional_hazards=view.one(terms.PROPORTIONAL_HAZARDS),
        slope=view.one(terms.SLOPE),
        per_doubling=view.one(terms.SLOPE_PER_DOUBLING),
        ec50=view.one(terms.EC50),
        best=best,
        unidentified=[fit for fit in fits if fit["identified"] == 0],
        auroc=view.one(terms.AUROC, group=terms.OUT_OF_SAMPLE),
        r_squared=view.one(terms.R_SQUARED, group=terms.OUT_OF_SAMPLE),
    )
