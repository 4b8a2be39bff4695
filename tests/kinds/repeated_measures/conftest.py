import numpy as np
import polars as pl
import pytest
from unreported import Unreported

from erplan.simulate.repeated_measures import repeated_measures_trial


@pytest.fixture(scope="session")
def visits():
    """Sixty patients at weeks 4, 8 and 12, of whom about a third drop out."""
    return repeated_measures_trial(np.random.default_rng(4), 60, visits=3, effect=-5, dropout=0.35, gaps=0.1)


@pytest.fixture(scope="session")
def plan(plan_of):
    def of_the_simulated_columns(source=None, subject="id", dag=None, multiplicity=None, **keys):
        usual = {"treatment": "arm", "control": "Placebo", "randomized": not dag, "outcome": "change", "visit": "week"}
        found = plan_of("repeated_measures", source, dag, subject, **usual | keys)
        return found | ({"multiplicity": multiplicity} if multiplicity else {})

    return of_the_simulated_columns


@pytest.fixture(scope="session")
def analysed(plan):
    return lambda data, **keys: Unreported(plan(**keys), trial=data)


@pytest.fixture(scope="session")
def public(analysed, shared_data):
    """The models of the reference values."""
    trials = {
        "fev": ("fev_data", "USUBJID", "ARMCD", "PBO", "FEV1", "AVISIT", {"covariates": ["RACE", "SEX"]}),
        "bcva": ("bcva_data", "USUBJID", "ARMCD", "CTL", "BCVA_CHG", "AVISIT", {"covariates": ["RACE", "BCVA_BL"]}),
        "antidepressant": (
            "antidepressant",
            "PATIENT",
            "THERAPY",
            "PLACEBO",
            "CHANGE",
            "VISIT",
            {"by_visit": "BASVAL"},
        ),
        "cdisc_adas": (
            "adas_observed",
            "USUBJID",
            "TRTP",
            "Placebo",
            "CHG",
            "AVISITN",
            {"by_visit": "BASE", "strata": "SITEGR1"},
        ),
    }

    def analysis(name, **keys):
        file, *columns, model = trials[name]
        named = dict(zip(("subject", "treatment", "control", "outcome", "visit"), columns))
        return analysed(pl.read_csv(shared_data / name / f"{file}.csv"), **named | model | keys)

    return analysis
