"""A plan from its SAP to its verification in R."""

import numpy as np
import polars as pl
import tomli_w

import erplan
from erplan.simulate.repeated_measures import repeated_measures_trial


def test_a_plan_goes_from_its_sap_through_a_blinded_run_and_a_lock_to_rs_agreement(run, plan, tmp_path):
    rows = repeated_measures_trial(np.random.default_rng(6), 30, visits=3, effect=-14, dropout=0.3, gaps=0.1)
    rows.write_csv(tmp_path / "visits.csv")
    keys = plan({"path": "visits.csv"}, visit="visit", by_visit="baseline", better="lower")
    keys["analyses"]["by_reference"] = {"varies": "a", "methods": "jump_to_reference", "imputation": "jackknife"}
    keys["analyses"]["by_reference"]["tipping_point"] = {"Drug": [0, 20], "Placebo": [0]}
    keys["analyses"]["drawn"] = {"varies": "a", "methods": "copy_increments", "imputation": "rubin", "imputations": 5}
    keys["analyses"]["drawn"] |= {"delta": {"Drug": 1}, "responder": "change < -8"}
    path = tmp_path / "plan.toml"
    path.write_text(tomli_w.dumps(keys))

    sap = erplan.render_sap(path, tmp_path / "sap.html").read_text()
    assert "Last visit (primary)" in sap and "heterogeneous Toeplitz" in sap and "Tipping point" in sap
    assert run(path, blinded=True, only="a").table.filter(pl.col("statistic") != "n")["value"].is_null().all()
    erplan.lock(path)
    found = run(path)
    assert "Change at Week 12 (MMRM), Drug against Placebo" in found.findings and "so Drug did better" in found.findings
    assert "The covariance was unstructured" in found.findings and "that is the tipping point" in found.findings
    forest = (found.folder / "sensitivity-1.svg").read_text()
    assert all(words in forest for words in ("a: MMRM", "by_reference: Jump to reference, jackknife", "drawn: Copy"))
    assert {"by-visit.rtf", "means.svg", "dropout.rtf", "residuals.svg"} <= {
        file.name for file in (found.folder / "a").iterdir()
    }
    table = erplan.verify_against_r(found.folder).table
    assert table["agrees"].all() and table["agrees"].count() > 0.97 * len(table)
