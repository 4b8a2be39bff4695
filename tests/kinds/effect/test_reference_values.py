"""Binary, count, ordinal and event outcomes against R's and SAS's values for public data."""

import numpy as np
import polars as pl
import pytest
from reference import digits, six_digits

from erplan.inference.proportions import exact_interval
from erplan.models.two_by_two import FisherTest, ScoreDifference, TwoByTwo


def patients_of(counts):
    """A row for each patient of tables with the columns x1, n1, x0 and n0."""
    rows = []
    for stratum, table in enumerate(counts.iter_rows(named=True)):
        for arm in "01":
            rows += [(arm, stratum, int(k < table[f"x{arm}"])) for k in range(table[f"n{arm}"])]
    return pl.DataFrame(rows, ["arm", "block", "y"], orient="row")


@pytest.mark.parametrize(
    ("file", "cmh", "odds_ratio", "difference"),
    [
        (
            "binary_tables/indo_by_site",
            (7.56371, 0.00595553),
            (0.499344, 0.302761, 0.823570),
            (-0.0749702, 0.0269370, -0.129736, -0.0218925),
        ),
        (
            "binary_tables/sex_by_age",
            (0.216555, 0.641677),
            (1.19382, 0.567135, 2.51299),
            (0.0447584, 0.0958268, -0.141794, 0.228233),
        ),
        (
            "binary_tables/zero_arm_by_sex",
            (3.58497, 0.0583044),
            (None, None, None),
            (0.0445493, 0.0227729, -0.00287821, 0.113457),
        ),
        (
            "cisapride/cisapride",
            (84.6459, 3.56888e-20),
            (3.64018, 2.73024, 4.85339),
            (0.308859, 0.0324336, 0.245286, 0.369981),
        ),
    ],
)
def test_stratified_tables(effect, shared_data, file, cmh, odds_ratio, difference):
    counts = pl.read_csv(shared_data / f"{file}.csv")
    counts = counts.rename({"event.cisa": "x1", "n.cisa": "n1", "event.plac": "x0", "n.plac": "n0"}, strict=False)
    found = effect(
        patients_of(counts), 0, outcome="y", strata="block", methods="mantel_haenszel", better="higher", margin=-0.02
    )
    assert tuple(found("cmh", s, arm="1") for s in ("chi_square", "p_value")) == six_digits(*cmh)
    ours = tuple(found("odds_ratio", s) for s in ("estimate", "lower", "upper"))
    assert ours == (six_digits(*odds_ratio) if odds_ratio[0] else odds_ratio)
    assert tuple(found("difference", s) for s in ("estimate", "se", "lower", "upper")) == six_digits(*difference)
    assert found("difference", "p_value") == pytest.approx(found("cmh", "p_value", arm="1"))
    if "indo" in file:
        assert 1 - found("difference", "p_non_inferiority") == six_digits(0.0212244)


def test_single_tables(shared_data):
    for row in pl.read_csv(shared_data / "binary_tables" / "reference_two_by_two.csv").iter_rows(named=True):
        table = TwoByTwo(*(np.array([float(row[name])]) for name in ("x1", "n1", "x0", "n0")))
        score = ScoreDifference(table).tested(0.95)
        exact = exact_interval(row["x0"], row["n0"])
        assert (score["lower"], score["upper"]) == six_digits(row["mn_lower"], row["mn_upper"])
        assert FisherTest(table).tested(0.95)["p_value"] == six_digits(row["fisher_p"])
        assert (exact["lower"], exact["upper"]) == six_digits(row["cp0_lower"], row["cp0_upper"])


CGD = {"treatment": "treat", "control": "placebo", "methods": "adjusted"}


@pytest.mark.parametrize(
    ("file", "keys", "expected"),
    [
        ("cgd/cgd_counts", CGD, (-1.03110, 0.312146, 0.913219, 0.409342)),
        ("cgd/cgd_counts", CGD | {"covariates": ["age", "inherit"]}, (-1.02344, 0.307853, 0.768887, 0.377323)),
    ],
)
def test_negative_binomial_with_sass_standard_errors(effect, shared_data, file, keys, expected):
    found = effect(shared_data / f"{file}.csv", outcome={"count": "events", "time": "days", "per": 365.25}, **keys)
    ours = (np.log(found("rate_ratio")), found("rate_ratio", "se"), found("dispersion"), found("dispersion", "se"))
    assert ours == six_digits(*expected)
    assert found("patients", "time_at_risk", arm="placebo") == pytest.approx(18524 / 365.25)
    assert found("mean", arm="rIFN-g") / found("mean", arm="placebo") == pytest.approx(found("rate_ratio"))


def test_negative_binomial_as_sas_publishes_it(effect, shared_data):
    keys = {
        "treatment": "grpc",
        "outcome": {"count": "y", "time": "t"},
        "covariates": ["x1", "x2"],
        "methods": "adjusted",
    }
    found = effect(shared_data / "negbin_sim" / "negbin_sim.csv", "Plb", {"derive": {"t": "EXP(logtime)"}}, **keys)
    assert (np.log(found("rate_ratio")), found("rate_ratio", "se")) == (digits("-0.6140"), digits("0.3480"))
    assert (found("dispersion"), found("dispersion", "se")) == (digits("2.3705"), digits("0.5051"))


@pytest.mark.parametrize(
    ("ties", "expected"), [("efron", (0.334444, 0.311937, 0.181469)), ("breslow", (0.333844, 0.311158, 0.181420))]
)
def test_recurrent_events(effect, shared_data, ties, expected):
    outcome = {"start": "tstart", "time": "tstop", "event": "status = 1"}
    found = effect(shared_data / "cgd" / "cgd.csv", subject="id", outcome=outcome, ties=ties, **CGD)
    assert tuple(found("rate_ratio", s) for s in ("estimate", "se", "lower")) == six_digits(*expected)
    assert [found("patients", s, arm="placebo") for s in ("n", "events", "time_at_risk")] == [65, 56, 18524]


def test_proportional_odds_of_cibic(effect, shared_data):
    source = {"where": "EFFFL = 'Y' AND ITTFL = 'Y' AND ANL01FL = 'Y' AND AVISITN = 24"}
    keys = {"treatment": "TRTP", "outcome": {"ordinal": "AVAL"}, "covariates": "SITEGR1"}
    found = effect(shared_data / "cdisc_pilot" / "adqscibc.xpt", "Placebo", source, **keys)
    for method, expected in (("unadjusted", (-0.238052, 0.294835)), ("adjusted", (-0.199179, 0.297317))):
        low = {"method": method, "arm": "Xanomeline Low Dose", "versus": "Placebo"}
        assert (np.log(found("odds_ratio", **low)), found("odds_ratio", "se", **low)) == six_digits(*expected)
    assert found("summary", "n", arm="Xanomeline High Dose", level="2") == 0
    assert (found.folder / "a" / "categories.svg").exists()


def test_proportional_odds_of_ist_with_its_check(effect, shared_data):
    keys = {"treatment": "RXASP", "outcome": {"ordinal": "OCCODE"}, "covariates": ["AGE", "RCONSC"]}
    source = {"recode": {"OCCODE": {"0": "", "9": ""}}}
    found = effect(shared_data / "ist" / "ist.csv", "N", source, missing_outcome="exclude", **keys)
    for method, expected in (("unadjusted", (0.0571690, 0.0261812)), ("adjusted", (0.0668380, 0.0268165))):
        assert (np.log(found("odds_ratio", method=method)), found("odds_ratio", "se", method=method)) == six_digits(
            *expected
        )
    check = tuple(found("proportional_odds", s, method="unadjusted") for s in ("chi_square", "df"))
    assert check == six_digits(0.214526, 2)


def test_competing_risks_of_mgus2(effect, shared_data):
    keys = {"treatment": "sex", "outcome": {"time": "etime", "event": "event = 1", "competing": "event = 2"}}
    file = shared_data / "mgus2" / "mgus2.csv"
    found = effect(file, "F", covariates="age", times=[120, 240], **keys)
    assert tuple(found("incidence", s, arm="F", at=240) for s in ("estimate", "se")) == six_digits(0.104941, 0.0143173)
    assert tuple(found("incidence", s, arm="M", at=120) for s in ("estimate", "se")) == six_digits(
        0.0553102, 0.00865295
    )
    assert found("gray", "chi_square", method="unadjusted", arm="M") == six_digits(1.19451)
    ratio = [found("subdistribution_hazard_ratio", s, method="adjusted") for s in ("estimate", "se")]
    assert (np.log(ratio[0]), ratio[1]) == six_digits(-0.260038, 0.185681)
    stratified = effect(file, "F", {"derive": {"old": "age >= 70"}}, strata="old", methods="adjusted", **keys)
    assert stratified("gray", "chi_square", arm="M") == six_digits(1.73731)


def test_competing_risks_of_bmt_as_sas_publishes_them(effect, shared_data):
    keys = {"treatment": "Group", "outcome": {"time": "T", "event": "Status = 1", "competing": "Status = 2"}}
    found = effect(shared_data / "bmt" / "bmt.csv", 1, times=[365.25, 730.5], methods="adjusted", **keys)
    for time, published in ((365.25, "0.0741 0.0360 0.0234 0.1646"), (730.5, "0.1481 0.0489 0.0685 0.2565")):
        ours = [found("incidence", s, arm="2", at=time) for s in ("estimate", "se", "lower", "upper")]
        assert ours == [digits(value) for value in published.split()]
    assert tuple(found("gray", s, arm=None) for s in ("chi_square", "df")) == six_digits(11.9229, 2)
    ratio = [found("subdistribution_hazard_ratio", s, arm="3", versus="1") for s in ("estimate", "se")]
    assert (np.log(ratio[0]), ratio[1]) == six_digits(0.508515, 0.366182)


def test_dunnetts_test_of_ibs(effect, shared_data):
    family = {"method": "dunnett", "analyses": "a"}
    found = effect(shared_data / "ibs" / "ibscovars.csv", 0, treatment="dose", outcome="resp", multiplicity=family)
    adjusted = [found("difference", "adjusted_p_value", arm=arm) for arm in "1234"]
    assert adjusted == pytest.approx([0.0771528, 0.0641515, 0.0221694, 0.0230346], abs=1e-5)
