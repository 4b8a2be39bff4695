"""The conventional models and the observed data, against R."""

import numpy as np
import polars as pl
import pytest

from erplan import r

EDGES = ["dose -> auc -> change, nausea, days", "weight -> auc, change, nausea, days", "sex -> change, nausea, days"]
RELAPSE = {"time": "days", "event": "relapsed = 1"}


def in_r(body, frame):
    names = frame.columns
    columns = {
        name: frame[name].to_numpy() if frame[name].dtype.is_numeric() else frame[name].to_list() for name in names
    }
    return r.call(f"function(...) {{ library(survival); d <- data.frame(...); unname({{ {body} }}) }}", **columns)


@pytest.mark.parametrize(("outcome", "family"), [("change", "gaussian"), ("nausea", "binomial")])
def test_the_linear_and_log_linear_models_and_their_aic_are_glms(analysed, trial, outcome, family):
    keys = {"outcome": outcome, "methods": ["linear", "log_linear"], "confidence": 0.9, "dose": "dose"}
    found = analysed(trial, EDGES, **keys)
    theirs = in_r(
        f"""d$doublings <- ifelse(d$auc > 0, log2(d$auc), 0)
        formulas <- c({outcome} ~ auc + weight + sex, {outcome} ~ doublings + I(auc == 0) + weight + sex)
        unlist(lapply(formulas, function(f) {{
          fit <- glm(f, {family}, d, epsilon = 1e-12)
          b <- coef(summary(fit))[2, ]
          c(b[1], b[1] - b[2] * qt(0.95, if ("{family}" == "gaussian") fit$df.residual else Inf), b[4], AIC(fit))
        }}))""",
        trial,
    )
    ours = []
    for method, term in (("linear", "slope"), ("log_linear", "slope_per_doubling")):
        ours += [*(found(term, s) for s in ("estimate", "lower", "p_value")), found("fit", "aic", method=method)]
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_a_category_without_events_leaves_the_slope_as_it_is_without_those_patients(analysed, trial):
    is_rare = (pl.col("nausea") == 0) & (pl.int_range(pl.len()) < 8)
    keys = {"outcome": "nausea", "methods": "linear", "at": [20]}
    found = analysed(trial.with_columns(sex=pl.when(is_rare).then(pl.lit("X")).otherwise("sex")), EDGES, **keys)
    assert found.limits("slope") == pytest.approx(analysed(trial.remove(is_rare), EDGES, **keys).limits("slope"))
    assert 0 < found("curve", "lower") < found("curve", "upper") < 1


def test_without_events_among_the_dosed_there_is_no_slope_per_doubling(analysed, trial):
    only_on_placebo = trial.with_columns(nausea=(pl.col("auc") == 0) & (pl.int_range(pl.len()) % 2 == 0))
    found = analysed(only_on_placebo, EDGES, outcome="nausea", methods="log_linear")
    assert found("fit", "identified") == 0 and "log-linear model is not identified" in found.findings


def test_the_emax_model_and_its_aic_are_those_of_nls(analysed, trial):
    found = analysed(trial, EDGES, outcome="change", methods="emax")
    theirs = in_r(
        """fit <- nls(change ~ e0 + emax * auc / (ec50 + auc) + a * weight + b * (sex == "M"), d,
                      list(e0 = 0, emax = -8, ec50 = 10, a = 0, b = 0), nls.control(tol = 1e-7))
        c(coef(summary(fit))[2:3, 1:2], AIC(fit))""",
        trial,
    )
    ours = [found("emax"), found("ec50"), found("emax", "se"), found("ec50", "se"), found("fit", "aic")]
    assert ours == pytest.approx(theirs, rel=1e-4)


def test_an_emax_fit_that_runs_to_a_bound_is_not_identified(analysed, trial):
    found = analysed(
        trial.with_columns(change=pl.col("auc") ** 2 + pl.col("age")), EDGES, outcome="change", methods="emax"
    )
    assert found("ec50") is None
    assert "Emax model is not identified" in found.findings


def test_cox_regression_and_the_curves_by_quartile_are_survivals(analysed, trial):
    keys = {"outcome": RELAPSE, "landmark": 30, "methods": "cox", "contrasts": [[0, 20]], "dose": "dose"}
    found = analysed(trial, EDGES, **keys)
    theirs = in_r(
        """d <- d[d$days > 30, ]
        d$doublings <- ifelse(d$auc > 0, log2(d$auc / 20), 0)
        fit <- coxph(Surv(days, relapsed) ~ cbind(doublings, auc > 0) + sex + weight, d)
        lowest <- d[d$auc > 0 & d$auc <= quantile(d$auc[d$auc > 0], 0.25), ]
        q <- quantile(survfit(Surv(days, relapsed) ~ 1, lowest, conf.type = "log-log"), 0.25)
        c(t(summary(fit)$conf.int[1:3, c(1, 3, 4)]), cox.zph(fit)$table[1, 3], nrow(lowest), q$quantile, q$lower)""",
        trial,
    )
    ours = [
        *found.limits("hazard_ratio"),
        *found.limits("relative_hazard", at=20),
        *found.limits("covariate_hazard_ratio", variable="sex", level="M"),
        found("proportional_hazards", "p_value"),
        found("quartile", "n", arm="Q1"),
        *found.limits("lower_quartile", arm="Q1")[:2],
    ]
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_observed_risks_have_exact_limits_at_the_plans_confidence(analysed, trial):
    found = analysed(trial, EDGES, outcome="nausea", methods="linear", confidence=0.8)
    theirs = in_r(
        """y <- d$nausea[d$auc == 0]
        c(mean(y), binom.test(sum(y), length(y), conf.level = 0.8)$conf.int)""",
        trial,
    )
    assert found.limits("quantile", group="placebo") == pytest.approx(theirs)


def test_confidence_governs_every_interval(analysed, trial):
    keys = {"outcome": RELAPSE, "landmark": 0, "horizon": 250, "dose": "dose", "contrasts": [[10, 30]], "doses": 20}
    keys["methods"] = ["adjusted", "linear", "log_linear", "emax", "cox"]
    wide, narrow = (analysed(trial, EDGES, confidence=confidence, **keys).table for confidence in (0.95, 0.8))
    both = wide.with_columns(narrow=narrow["value"]).drop_nulls(["value", "narrow"])
    limits = both.filter(pl.col("statistic").is_in(["lower", "upper", "band_lower", "band_upper"]))
    unmoved = limits.group_by("method", "term").agg(pl.col("value").eq(pl.col("narrow")).all()).filter("value")
    assert unmoved.is_empty()
    assert both.filter(pl.col("statistic").is_in(["estimate", "p_value"]), pl.col("value") != pl.col("narrow"))[
        "term"
    ].unique().to_list() in ([], ["e_value"])


@pytest.mark.parametrize("outcome", ["change", "nausea"])
def test_the_e_value_is_that_of_the_contrasts_risk_ratio(analysed, trial, outcome):
    found = analysed(trial, EDGES, outcome=outcome, contrasts=[[0, 30]], at=[0, 30])
    if outcome == "nausea":
        ratio = found("curve", at=30) / found("curve", at=0)
    else:
        ratio = np.exp(0.91 * abs(found("contrast")) / trial["change"].std())
    assert found("e_value") == pytest.approx(ratio + np.sqrt(ratio * (ratio - 1)))
    assert 1 < found("e_value", "for_limit") < found("e_value")
    assert found("contrast") == pytest.approx(found("curve", at=30) - found("curve", at=0))


def test_a_covariates_effect_is_its_coefficient_times_the_change(analysed, trial):
    found = analysed(trial, EDGES, outcome="change", methods="linear")
    per_kilogram, of_men = in_r("coef(lm(change ~ weight + sex + auc, d))[2:3]", trial)
    heavy = found.table.filter(term="covariate_effect", variable="weight")["at"].max()
    change = heavy - found("covariate_effect", "reference", at=heavy)
    assert found("covariate_effect", at=heavy) == pytest.approx(per_kilogram * change)
    assert found("covariate_effect", level="M", versus="F") == pytest.approx(of_men)


@pytest.mark.parametrize(
    ("drug", "slope", "se"), [("dofetilide", 0.028096, 0.001678), ("verapamil", 0.009990, 0.016695)]
)
def test_placebo_corrected_qt_slopes_are_clustered_by_subject(analysed, shared_data, drug, slope, se):
    rows = pl.read_csv(shared_data / "cqt" / f"{drug}.csv", null_values="NA", infer_schema_length=None)
    rows = rows.select("ID", "NTLD", "TRTG", auc="CONC", change=pl.col("QTCF") - pl.col("QTCFBL"))
    paired = rows.filter(pl.col("TRTG") != "Placebo").join(rows.filter(TRTG="Placebo"), on=["ID", "NTLD"])
    frame = paired.select("ID", "auc", y=pl.col("change") - pl.col("change_right"))
    keys = {"methods": ["adjusted", "linear", "log_linear"], "contrasts": [[0, 2030]], "confidence": 0.9}
    found = analysed(frame, "auc -> y", "ID", **keys)
    assert [found("slope"), found("slope", "se")] == pytest.approx([slope, se], abs=5e-7)
    assert found("contrast", method="linear") == pytest.approx(2030 * found("slope"))
    assert found("contrast", "extrapolated", method="linear") == (drug == "verapamil")
    assert (found("flat", "p_value") < 0.05) == (drug == "dofetilide")
    assert [found("analysed", "on_placebo"), found("analysed", "n")] == [0, len(frame)]


def test_linear_and_emax_fits_on_ibs(analysed, shared_data):
    frame = pl.read_csv(shared_data / "ibs" / "ibscovars.csv")
    keys = {"exposure": "dose", "outcome": "resp", "randomized": True, "methods": ["adjusted", "linear", "emax"]}
    found = analysed(frame, None, **keys)
    slope = [found("slope", statistic) for statistic in ("estimate", "se", "p_value")]
    assert slope == pytest.approx([0.074866, 0.028328, 0.00857], abs=5e-6)
    fitted = [found(term, statistic) for term in ("e0", "emax", "ec50") for statistic in ("estimate", "se")]
    assert fitted == pytest.approx([0.2171, 0.0903, 0.3773, 0.1515, 0.3628, 0.7679], abs=1e-4)
    assert found("curve", method="adjusted", at=0) == pytest.approx(0.216913, abs=1e-6)
