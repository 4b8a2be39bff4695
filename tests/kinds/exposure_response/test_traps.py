"""Data on which an exposure-response curve is easily wrong."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from erplan import Refusal

PLAIN = ["dose -> auc -> y", "weight -> auc, y"]
EVENT = {"time": "y", "event": "event = 1"}


def trial_of(seed, n, doses):
    """Weight lowers the exposure, and raises y. The exposure does nothing."""
    rng = np.random.default_rng(seed)
    weight = rng.normal(size=n)
    dose = np.resize(doses, n)
    auc = dose / 10 * np.exp(-0.3 * weight + 0.4 * rng.normal(size=n))
    return pl.DataFrame({"weight": weight, "dose": dose, "auc": auc, "y": weight + rng.normal(size=n)})


def with_times(frame, seed=0):
    time = np.random.default_rng(seed).exponential(200 * np.exp(-0.4 * frame["weight"].to_numpy()))
    return frame.with_columns(y=np.minimum(time, 500), event=(time < 500).astype(int))


def zero_for(frame, rows):
    return frame.with_columns(auc=pl.when(pl.int_range(pl.len()).is_in(rows)).then(0).otherwise("auc"))


@pytest.mark.parametrize("shape", [np.asarray, np.square])
def test_a_missing_confounder_is_refused_or_else_imputed_without_bias(checked, analysed, shape):
    rng = np.random.default_rng(1)
    weight = rng.normal(size=400)
    auc = 20 * np.exp(-0.4 * shape(weight) + 0.2 * rng.normal(size=400))
    known = np.where(rng.random(400) < 0.2, np.nan, weight)
    frame = pl.DataFrame({"weight": known, "auc": auc, "y": 2 * shape(weight) + rng.normal(size=400)}, nan_to_null=True)
    edges = ["weight -> auc, y", "auc -> y"]
    with pytest.raises(Refusal, match="missing_covariates"):
        checked(frame, edges)
    imputed = analysed(frame, edges, missing_covariates="impute")
    excluded = analysed(frame, edges, missing_covariates="exclude")
    marked = analysed(frame.with_columns(pl.col("weight").fill_null(0)), edges)
    assert marked("flat", "p_value") < 0.001 < 0.05 < min(imputed("flat", "p_value"), excluded("flat", "p_value"))
    assert [imputed("analysed", "missing"), excluded("analysed", "missing")] == [0, frame["weight"].null_count()]


def test_a_dosed_patient_with_zero_exposure_is_below_quantification(analysed):
    frame = trial_of(2, 300, [200, 400])
    found = analysed(zero_for(frame, [7]), PLAIN, dose="dose")
    without = analysed(frame.remove(pl.int_range(pl.len()) == 7), PLAIN, dose="dose")
    assert found.limits("contrast") == pytest.approx(without.limits("contrast"), abs=0.04)
    assert [found("analysed", "on_placebo"), found("analysed", "below_quantification")] == [0, 1]
    assert "below quantification" in found.findings


@pytest.mark.parametrize(
    ("labels", "zeros", "keys", "on_placebo"),
    [
        (["0", "5", "9"], [1], {"dose": "arm"}, 40),
        (["Placebo", "Low", "High"], [1], {"dose": "arm"}, 40),
        (["A", "B", "C"], [1], {"dose": "arm"}, 40),
        (["1", "5", "9"], [], {"dose": "arm"}, 0),
        (["A", "B", "C"], range(1, 120, 3), {"dose": "arm"}, None),
        (["A", "B", "C"], [], {}, 40),
        (["A", "B", "C"], [], {"zero_exposure": "below_quantification"}, 0),
        (["A", "B", "C"], [], {"where": "arm <> 'A' OR weight > 1.5"}, None),
        (["A", "B", "C"], [1], {}, None),
    ],
)
def test_placebo_is_told_from_zero_exposure_or_else_erplan_asks(checked, labels, zeros, keys, on_placebo):
    frame = zero_for(trial_of(3, 120, [0, 100, 200]), zeros).with_columns(arm=np.resize(labels, 120))
    edges = ["arm -> auc -> y", "weight -> auc, y"]
    if on_placebo is None:
        with pytest.raises(Refusal, match=r"zero_exposure: .*cannot tell"):
            checked(frame, edges, **keys)
    else:
        assert checked(frame, edges, **keys).prepared["a"].trial.cause.on_placebo.sum() == on_placebo


def test_half_the_limit_of_quantification_on_placebo_is_no_exposure_but_a_level_that_varies_is_one(analysed):
    frame = trial_of(3, 120, [0, 100, 200])
    filled = analysed(frame.with_columns(pl.col("auc").clip(0.05)), PLAIN, dose="dose")
    assert filled.limits("contrast") == analysed(frame, PLAIN, dose="dose").limits("contrast")
    endogenous = analysed(frame.with_columns(pl.col("auc") + pl.col("weight").exp()), PLAIN, dose="dose")
    assert [filled("analysed", "on_placebo"), endogenous("analysed", "on_placebo")] == [40, 0]


def test_a_missing_exposure_is_zero_on_placebo_and_otherwise_refused_without_bad_advice(checked):
    frame = trial_of(3, 120, [0, 100, 200]).with_columns(pl.col("auc").replace(0, None))
    assert checked(frame, PLAIN, dose="dose").prepared["a"].trial.cause.on_placebo.sum() == 40
    with pytest.raises(Refusal, match="'auc' is missing for 40") as refused:
        checked(frame, PLAIN)
    assert "NULL" not in str(refused.value)
    assert "exclude" not in str(refused.value)


def impaired_patients_get_half(n):
    rng = np.random.default_rng(4)
    impaired = rng.random(n) < 0.4
    dose = np.where(impaired ^ (rng.random(n) < 0.1), 200, 400)
    per_milligram = 0.1 * np.exp(np.log(2) * impaired + 0.3 * rng.normal(size=n))

    def risk(at_dose):
        return expit(-1 + 1.8 * np.log(at_dose * per_milligram / 40))

    columns = {"impaired": impaired.astype(int), "dose": dose, "auc": dose * per_milligram}
    return pl.DataFrame(columns | {"y": (rng.random(n) < risk(dose)).astype(int)}), risk


def test_the_effect_of_dose_on_exposure_has_its_own_adjustment_set(checked, analysed):
    frame, risk = impaired_patients_get_half(1500)
    edges = ["impaired -> dose -> auc -> y", "impaired -> auc"]
    found = analysed(frame, edges, dose="dose")
    for dose in (200, 400):
        assert found("dose_response", arm=str(dose)) == pytest.approx(risk(dose).mean(), abs=0.03)
    assert found.table.filter(term="dose_check").is_empty()
    assert found.view.description.covariates == ()
    with pytest.raises(Refusal, match=r"'impaired' is missing.*missing_covariates"):
        checked(frame.with_columns(frame["impaired"].scatter([3], None)), edges, dose="dose")


@pytest.mark.parametrize(
    ("edges", "reason"),
    [
        (["dose -> auc -> y", "dose <-> auc"], "no measured variables remove the confounding"),
        (["strict -> dose -> auc -> y", "strict -> auc"], "cannot be told apart"),
        (["dose -> auc -> y", "dose -> impaired -> y"], "other than through auc"),
    ],
)
def test_a_dose_whose_effect_the_curve_cannot_give_is_not_estimable(analysed, edges, reason):
    frame = impaired_patients_get_half(200)[0].with_columns(strict=(pl.col("dose") == 200).cast(int))
    found = analysed(frame, edges, dose="dose")
    assert found("dose_response", arm="200") is None
    assert reason in found.findings


@pytest.mark.parametrize("keys", [{"horizon": 180}, {"horizon": 180, "methods": "linear"}, {"methods": "cox"}])
def test_randomised_doses_expose_an_average_up_to_the_event(analysed, keys):
    frame = with_times(trial_of(5, 400, [200, 400]))
    averaged = frame.with_columns(auc=pl.col("auc") * pl.col("y") / (pl.col("y") + 60))
    found = analysed(averaged, PLAIN, dose="dose", outcome=EVENT, landmark=0, **keys)
    assert found("dose_check", "p_value") < 0.001
    assert "randomised doses contradict" in found.findings
    assert not any(claim in found.findings for claim in ("E-value", "was evidence", "hazard ratio", "slope", "By dose"))
    assert found.table.filter(term="e_value").is_empty()
    assert analysed(frame, PLAIN, dose="dose", outcome=EVENT, landmark=0, **keys)("dose_check", "p_value") > 0.05


@pytest.fixture(scope="module")
def late():
    """The exposure is measured on day 63."""
    return with_times(trial_of(6, 300, [200, 400])).with_columns(auc=pl.when(pl.col("y") > 63).then("auc"))


@pytest.mark.parametrize("keys", [{}, {"where": "auc IS NOT NULL"}])
def test_a_late_exposure_gets_a_landmark_analysis_that_counts_everyone(analysed, late, keys):
    found = analysed(late, PLAIN, outcome=EVENT, landmark=63, horizon=180, **keys)
    gone = late["auc"].null_count()
    counts = [found("landmark", statistic) for statistic in ("population", "n", "events", "without_exposure")]
    assert counts == [300, 300 - gone, gone, 0]
    assert found("landmark", "risk_from_start") == pytest.approx((late["y"] <= 180).mean())
    assert found("analysed", "missing") == 0
    assert f"landmark analysis of {300 - gone} patients" in found.findings
    assert f"{gone} were no longer at risk" in found.findings


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "landmark: A time to event needs"),
        ({"landmark": 21}, "landmark: 'auc' is not known by 21"),
        ({"landmark": 21, "where": "auc IS NOT NULL"}, "landmark: 'auc' is not known by 21"),
        ({"landmark": 21, "where": "auc > 0 AND weight < 9"}, "landmark: 'auc' is not known by 21"),
        ({"landmark": 200}, "horizon: 180 is not after the landmark"),
        ({"landmark": 5, "outcome": "y", "horizon": None}, "Only a time to event has a landmark"),
    ],
)
def test_a_landmark_that_is_absent_or_too_early_is_refused(checked, late, keys, message):
    with pytest.raises(Refusal, match=message) as refused:
        checked(late, PLAIN, **{"outcome": EVENT, "horizon": 180} | keys)
    assert "NULL" not in str(refused.value)


def test_patients_without_a_row_and_crossover_periods_are_counted(checked, analysed):
    periods = trial_of(7, 180, [0, 100, 200]).with_columns(id=np.arange(180) // 3, period=np.resize([1, 2, 3], 180))
    frame = periods.with_columns(period=pl.when(pl.col("id") < 4).then(9).otherwise("period"))
    keys = {"dose": "dose", "where": "period <= 3"}
    with pytest.raises(Refusal, match="unknown for 4 patients"):
        checked(frame, PLAIN, "id", **keys)
    found = analysed(frame, PLAIN, "id", missing_outcome="exclude", **keys)
    assert [found("analysed", s) for s in ("population", "patients", "n", "missing")] == [60, 56, 168, 4]
    assert found("dose_exposure", "patients", arm="100") == 56


@pytest.fixture(scope="module")
def metrics():
    frame = trial_of(8, 200, [100, 200])
    return frame.with_columns(cmax=frame["auc"] * np.random.default_rng(0).lognormal(0, 0.2, 200))


@pytest.mark.parametrize("keys", [{"dose": "dose"}, {}])
@pytest.mark.parametrize("causes", ["dose, weight -> auc, cmax", "dose, weight -> cmax -> auc"])
def test_metrics_of_one_exposure_are_not_adjusted_for_one_another(checked, metrics, causes, keys):
    edges = [causes, "auc, cmax, weight -> y"]
    found = checked(metrics, edges, for_each={"exposure": ["auc", "cmax"]}, **keys)
    assert [[v.name for v in each.description.covariates] for each in found.prepared.values()] == [["weight"]] * 2


@pytest.mark.parametrize("keys", [{}, {"for_each": {"exposure": ["auc", "cmax"]}, "covariates": "cmax"}])
def test_adjusting_for_another_metric_is_refused(checked, metrics, keys):
    with pytest.raises(Refusal, match=r"'cmax' .*another metric"):
        checked(metrics, ["dose, weight -> auc, cmax", "auc, cmax, weight -> y"], **keys)


def test_the_exposures_of_two_drugs_are_adjusted_for_one_another(checked, metrics):
    frame = metrics.with_columns(other=metrics["auc"].shuffle(1), other_dose=metrics["dose"].shuffle(1))
    edges = ["dose, weight -> auc", "other_dose, weight -> other", "auc, other, weight -> y"]
    first, _ = checked(frame, edges, for_each={"exposure": ["auc", "other"]}).prepared.values()
    assert first.description.identification.adjustment == ("other", "weight")
