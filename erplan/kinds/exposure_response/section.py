"""The report on exposure-response."""

from erplan.kinds.exposure_response import curve_figures as curves
from erplan.kinds.exposure_response import shap_figures as shap
from erplan.kinds.exposure_response.curve_figures import NAMES, ExposureResponse, response, together
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.record import Description
from erplan.report.blocks import Figure, Section, Table, shell
from erplan.report.numbers import ESTIMATE_SHELL, estimate, fixed, number, p_equals, p_value

__all__ = ["method", "section", "shells", "together"]
_PARAMETERS = {"slope": "Linear: slope", "e0": "Emax: E0", "emax": "Emax: maximal effect", "ec50": "Emax: EC50"}


def section(view: ExposureResponse) -> Section:
    blocks: list[Table | Figure | None] = [curves.headline(view), _at_exposures(view), _doses(view)]
    blocks += [curves.comparisons(view), _parameters(view), _observed(view), *shap.blocks(view)]
    return Section([*_adjusted_findings(view), *_other_findings(view)], [block for block in blocks if block])


def method(options: ExposureResponseOptions, known: Description) -> list[str]:
    paragraphs = {
        "adjusted": (
            "The adjusted curve is the mean response if every patient had a given exposure. It comes from penalised "
            "splines in exposure and in each covariate, with a term for placebo and the interactions that the data "
            "call for, averaged over the patients. Its intervals are centred on a less smoothed fit, so that they "
            "also cover where the curve bends. The test of a flat curve is a score test."
        ),
        "xgboost_shap": (
            "XGBoost is tuned by 25 TPE trials of 5-fold cross-validation, and explained by SHAP values on patients "
            f"that it did not see, in 10 folds and in {options.bootstrap} bootstrap samples. Boosting shrinks toward "
            "a flat curve and the bootstrap cannot see that bias, so the spread of SHAP values is not a confidence "
            "interval for the effect."
        ),
        "linear": "The linear model is in exposure and the covariates, on the logit scale for a risk.",
        "emax": "The Emax model is E0 + Emax × exposure / (EC50 + exposure), with the covariates linear.",
    }
    repeated = "Where a patient has several rows, folds, resampling and standard errors are by patient."
    return [*(paragraphs[name] for name in known.methods), repeated]


def shells(options: ExposureResponseOptions) -> list[Table]:
    exposures = [number(at) for at in options.at] or ["x.xx"]
    return [
        shell("The response at each exposure", [options.exposure, "Response (95% CI)"], exposures, [ESTIMATE_SHELL]),
        shell(
            "The linear and Emax models",
            ["Parameter", "Estimate (95% CI)"],
            list(_PARAMETERS.values()),
            [ESTIMATE_SHELL],
        ),
    ]


def _adjusted_findings(view: ExposureResponse) -> list[str]:
    if not (flat := view.one("flat")):
        return []
    exposure, contrast, strength = view.title(view.options.exposure), view.one("contrast"), view.one("e_value")
    related = flat["p_value"] < 0.05 and flat["rejected"] != 0
    reference = f"at {number(contrast['reference'])}" if contrast["reference"] else "with no exposure"
    findings = [
        f"There is {'evidence' if related else 'no evidence'} that {response(view)} varies with {exposure} (test of "
        f"a flat curve, {p_equals(flat['p_value'])}{', before control of multiplicity' * (flat['rejected'] == 0)}).",
        f"At {exposure} {number(contrast.at)}, it differed by {estimate(contrast, True)} from that {reference}.",
    ]
    if (
        strength["for_limit"] > 1
        and view.description.identification
        and view.description.identification.basis != "randomized"
    ):
        findings.append(
            "To explain that difference away, an unmeasured confounder would need a risk ratio of "
            f"{fixed(strength['estimate'], 1)} with both exposure and outcome, or {fixed(strength['for_limit'], 1)} "
            "to bring its interval to zero (E-values)."
        )
    if doses := [f"{estimate(entry)} at {entry.arm}" for entry in curves.by_dose(view, "dose_response")]:
        findings.append(f"By dose, it is predicted to be {'; '.join(doses)}.")
    if dosed := view.one("flat_without_placebo"):
        verdict = "changes" if dosed["p_value"] < 0.05 else "shows no evidence of change"
        findings.append(f"Among dosed patients alone it {verdict} with exposure ({p_equals(dosed['p_value'])}).")
    if stretches := [f"{number(low)} to {number(high)}" for low, high in curves.extrapolated(view)]:
        findings.append(
            f"The curve is extrapolated at exposures of {' and '.join(stretches)}, which only some kinds of patient "
            "reach."
        )
    return findings


def _other_findings(view: ExposureResponse) -> list[str]:
    findings, scale = [], " on the log odds scale" * (view.description.outcome_type != "continuous")
    for fit in view.all("fit"):
        if not fit["identified"]:
            reason = (
                "EC50 runs to a bound, or too few exposures differ" if fit["at_bound"] else "it has no finite estimate"
            )
            findings.append(f"The {NAMES[fit.method]} model is not identified: {reason}.")
        elif fit.method == "linear":
            findings.append(f"The linear model has a slope of {estimate(view.one('slope'), True)} per unit{scale}.")
        else:
            ec50 = view.one("ec50")
            if ec50["upper"] < 100 * ec50["lower"]:
                findings.append(f"The Emax model has an EC50 of {estimate(ec50, True)}.")
            else:
                findings.append(
                    f"The Emax model's EC50, {number(ec50['estimate'])}, is poorly determined: its interval spans "
                    "over a hundredfold."
                )
    for term, name in (("auroc", "an AUROC"), ("r_squared", "an R²")):
        if score := view.one(term, group="out of sample"):
            findings.append(f"XGBoost had {name} of {fixed(score['estimate'], 2)} on patients that it did not see.")
    return findings


def _at_exposures(view: ExposureResponse) -> Table | None:
    methods = [name for name in view.description.methods if view.all("curve", method=name)]
    if not view.options.at or not methods:
        return None
    columns = [view.all("curve", method=name) for name in methods]
    rows = [[number(entries[0].at), *map(estimate, entries)] for entries in zip(*columns)]
    headings = [view.title(view.options.exposure), *(NAMES[name] for name in methods)]
    return Table(
        "curve",
        "The response at each exposure",
        headings,
        rows,
        [f"Estimates of {response(view)}, with 95% intervals."],
    )


def _doses(view: ExposureResponse) -> Table | None:
    rows = []
    for found in curves.by_dose(view, "dose_exposure"):
        predicted, difference = view.one("dose_response", arm=found.arm), view.one("dose_difference", arm=found.arm)
        exposure = f"{number(found['median'])} ({number(found['p05'])} to {number(found['p95'])})"
        rows.append(
            [found.arm, number(found["n"]), exposure, *(estimate(e) if e else "" for e in (predicted, difference))]
        )
    columns = [
        "Dose",
        "Rows",
        "Exposure: median (5th to 95th centile)",
        "Response (95% CI)",
        "Difference from the lowest",
    ]
    note = "The response is predicted for all dosed patients, with each one's exposure rescaled to that dose."
    return Table("doses", "Exposure and response by dose", columns, rows, [note]) if rows else None


def _parameters(view: ExposureResponse) -> Table | None:
    rows = []
    for term, name in _PARAMETERS.items():
        for entry in view.all(term):
            identified, tested = view.one("fit", method=entry.method)["identified"], term in ("slope", "emax")
            shown = f"{number(entry['estimate'])} ({number(entry['lower'])} to {number(entry['upper'])})"
            cells = [shown, number(entry["se"]), p_value(entry["p_value"]) * tested]
            rows.append([name, *(cells if identified else ["not identified", "", ""])])
    scale = "the outcome's scale" if view.description.outcome_type == "continuous" else "the log odds scale"
    note = f"Effects are on {scale}. E0 is at the covariates' means, and EC50 in the units of exposure."
    return (
        Table("models", "The linear and Emax models", ["Parameter", "Estimate (95% CI)", "SE", "p"], rows, [note])
        if rows
        else None
    )


def _observed(view: ExposureResponse) -> Table:
    rows = [
        [
            entry.group,
            f"{number(entry['exposure_min'])} to {number(entry['exposure_max'])}",
            number(entry["n"]),
            estimate(entry),
        ]
        for entry in view.all("quantile")
    ]
    columns = ["Group", view.title(view.options.exposure), "Rows", "Response (95% CI)"]
    return Table(
        "observed", "The observed response by quantile of exposure", columns, rows, ["Not adjusted for confounding."]
    )
