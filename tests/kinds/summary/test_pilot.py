"""plans/cdisc_pilot.toml, from its SAP to its verification."""

import re
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from reference import digits

import erplan
from erplan import r

ARMS = ("Placebo", "Xanomeline Low Dose", "Xanomeline High Dose")


@pytest.fixture(scope="module")
def plan(root, shared_data, tmp_path_factory):
    text = (root / "plans" / "cdisc_pilot.toml").read_text("utf-8")
    path = tmp_path_factory.mktemp("pilot") / "plan.toml"
    path.write_text(text.replace("../../shared/data", shared_data.as_posix()), "utf-8")
    return path


@pytest.fixture(scope="module")
def pilot(plan, run):
    erplan.lock(plan)
    return run(plan)


def test_the_plan_is_short(root):
    assert len((root / "plans" / "cdisc_pilot.toml").read_text("utf-8").splitlines()) <= 150


def test_the_sap_and_a_blinded_run_have_a_shell_for_each_table(plan, pilot, run):
    def tables(path):
        return re.findall(r"<span>(Table [^<]*)</span> ([^<]*)", path.read_text("utf-8"))

    sap = erplan.render_sap(plan, plan.with_name("sap.html"))
    assert tables(sap) == tables(run(plan, blinded=True).output.report)
    assert tables(sap) == [table for table in tables(pilot.output.report) if "correlations" not in table[1]]


@pytest.mark.parametrize(
    ("analysis", "statistic", "labels", "values"),
    [
        ("demographics", "n", {"variable": None}, "86 84 84"),
        ("demographics", "mean", {"variable": "AGE"}, "75.209 75.667 74.381"),
        ("demographics", "sd", {"variable": "AGE"}, "8.590 8.286 7.886"),
        ("demographics", "median", {"variable": "AGE"}, "76.0 77.5 76.0"),
        ("demographics", "n", {"variable": "SEX", "level": "F"}, "53 50 40"),
        ("disposition", "n", {"variable": "EFFFL", "level": "Y"}, "79 81 74"),
        ("adverse_events", "n", {"variable": "any event"}, "65 77 76"),
        ("adverse_events", "n", {"level": "APPLICATION SITE PRURITUS"}, "6 22 22"),
        (
            "labs",
            "mean",
            {"variable": "CHG", "visit": "Week 24", "parameter": "Alanine Aminotransferase (U/L)"},
            "-0.3158 1.6000 0.1667",
        ),
    ],
)
def test_the_studys_reference_values(pilot, analysis, statistic, labels, values):
    for arm, value in zip(ARMS, values.split()):
        assert pilot("summary", statistic, analysis=analysis, arm=arm, **labels) == digits(value)


def test_counts_and_summaries_equal_direct_computations_in_r(pilot, shared_data, tmp_path):
    folder = shared_data / "cdisc_pilot"
    paths = {"labs": str(folder / "adlbc_alb_alt_creat.csv")}
    for name in ("adsl", "adae"):
        paths[name] = str(tmp_path / f"{name}.csv")
        pyreadstat.read_xport(folder / f"{name}.xpt", output_format="polars")[0].write_csv(paths[name])
    direct = r.call(Path(__file__).with_name("pilot.R").read_text("utf-8"), **paths)
    labels = pl.col("analysis", "term", "arm", "group", "variable", "level", "parameter", "visit", "statistic")
    ours = dict(pilot.table.select(pl.concat_str(labels.fill_null(""), separator="|"), "value").rows())
    assert len(direct["keys"]) > 8000
    assert [ours[key] for key in direct["keys"]] == pytest.approx(list(direct["values"]), rel=1e-9, abs=1e-9)
    rates = {key for key in ours if re.fullmatch(r"common_events\|summary\|\w.*AEDECOD.*rate", key)}
    assert rates <= set(direct["keys"])


def test_r_recomputes_the_whole_run(pilot):
    agrees = erplan.verify_against_r(pilot.folder).table["agrees"]
    assert agrees.all() and agrees.count() > 0.99 * len(agrees)
