"""Whether the claims of `kind = "subgroups"` hold: the global test's power and size, false naming, and other seeds."""

import tempfile
from dataclasses import replace

import benchtm
import numpy as np
import planted
import polars as pl
from harness import arguments, show, simulate
from scipy.special import expit

import erplan
from erplan.data.outcome import Outcome
from erplan.kinds.subgroups.heterogeneity import constant_effect, global_p_value
from erplan.kinds.subgroups.terms import LEVEL
from erplan.kinds.subgroups.verdict import heterogeneity_tests
from erplan.kinds.subgroups.working_model import DIFFERENCE
from erplan.learners.encoding import Encoder
from erplan.learners.propensity import arm_probabilities, usable

NULL_DESIGNS = ["continuous", "confounded", "binary", "censored", "3:1, rare events", "3:1, unequal variances"]
NULL_DESIGNS += ["unequal variances", "a large risk difference"]
NAMING_DESIGNS = ["benchtm, three times as strong", "benchtm, binary", "realistic"]
NAMING_DESIGNS += ["one odds ratio for all", "one risk ratio for all"]
SEEDS = 3


def null_trial(design, scenario, rng):
    """benchtm's patients and prognosis, with an effect that is the same for all."""
    trial = benchtm.draw(scenario, "continuous", rng, strength=0)
    n = len(trial.arm)
    prognosis = benchtm.parts(scenario, trial.covariates)[0]
    prognosis = (prognosis - prognosis.mean()) / prognosis.std()
    arm = (rng.random(n) < 0.75).astype(int) if design.startswith("3:1") else trial.arm
    trial = replace(trial, arm=arm, propensity=arm.mean())
    match design:
        case "confounded":  # the propensity is estimated, from five confounders
            confounders = trial.covariates.select("X1", "X8", "X11", "X14", "X17")
            arm = (rng.random(n) < expit(0.9 * prognosis)).astype(int)
            y = prognosis + 0.3 * prognosis**2 + 0.3 * arm + rng.standard_normal(n)
            propensity = usable(arm_probabilities(Encoder.of(confounders)(confounders), arm))[:, 1]
            return replace(trial, arm=arm, propensity=propensity, outcome=Outcome("continuous", y))
        case "binary":  # a risk difference of 0.1
            risk = 0.9 * expit(0.8 * prognosis - 0.7) + 0.1 * arm
            return replace(trial, outcome=Outcome("binary", 1.0 * (rng.random(n) < risk)))
        case "censored":  # treatment delays the event by 0.1; dropping out depends on the arm and the prognosis
            time = np.minimum(rng.exponential(np.exp(-0.7 * prognosis)), 0.9) + 0.1 * arm
            censoring = rng.exponential(2.5 * np.exp(-0.3 * prognosis - 0.3 * arm))
            outcome = Outcome("time_to_event", np.minimum(time, censoring), time <= censoring)
            return replace(trial, outcome=outcome, horizon=1.0)
        case "3:1, rare events":
            return replace(trial, outcome=Outcome("binary", 1.0 * (rng.random(n) < expit(0.8 * prognosis - 2.7))))
        case "a large risk difference":  # about 8% against 43%
            risk = 0.16 * expit(prognosis) + 0.35 * arm
            return replace(trial, outcome=Outcome("binary", 1.0 * (rng.random(n) < risk)))
        case "unequal variances" | "3:1, unequal variances":  # control's SD is twice the treated arm's
            y = prognosis + 0.3 * arm + (2 - arm) * rng.standard_normal(n)
            return replace(trial, outcome=Outcome("continuous", y))
    return trial


def size(seed, design, scenario):
    rng = seed.rng()
    p = global_p_value(constant_effect(null_trial(design, scenario, rng).patients, DIFFERENCE), rng)
    return [{"rejected": p < LEVEL}]


def claims(trial, seed):
    tests = heterogeneity_tests([trial.patients], seed)
    named = {name for name, p in zip(trial.covariates.columns, tests.predictive_p_values) if p < LEVEL}
    rejected = tests.difference.p_value < LEVEL
    ratio_fits = any(ratio.p_value >= LEVEL for ratio in tests.ratios.values())
    return {
        "rejected": rejected,
        "named a true one": bool(named & trial.modifiers),
        "named a false one": bool(named - trial.modifiers),
        "put down to risk": rejected and ratio_fits,
        "varies on every scale": rejected and not ratio_fits,
    }


def power(seed, scenario):
    trial = benchtm.draw(scenario, "continuous", seed.rng())
    return [claims(trial, seed)]


def naming(seed, design, scenario):
    rng = seed.rng()
    if design == "benchtm, three times as strong":
        return [claims(benchtm.draw(scenario, "continuous", rng, strength=3), seed)]
    if design == "benchtm, binary":
        return [claims(benchtm.draw(scenario, "binary", rng), seed)]
    if design.endswith("ratio for all"):
        trial = benchtm.draw(scenario, "continuous", rng)
        prognosis = benchtm.parts(scenario, trial.covariates)[0]
        log_odds = 1.5 * (prognosis - prognosis.mean()) / prognosis.std() - 1
        risk = expit(log_odds - 2 * trial.arm) if "odds" in design else expit(log_odds) * 0.3**trial.arm
        outcome = Outcome("binary", 1.0 * (rng.random(len(risk)) < risk))
        return [claims(replace(trial, outcome=outcome, modifiers=frozenset()), seed)]
    source = rng.choice(list(planted.REPORTED_TRIALS.values()))
    form = rng.choice([form for name, form in planted.REPORTED_FORMS.items() if name != "high risk"])
    return [claims(planted.draw(source, form, rng), seed)]


def test_by_seed(seed, scenario):
    patients = benchtm.draw(scenario, "continuous", seed.rng()).patients
    found = [heterogeneity_tests([patients], seed / other) for other in range(2)]
    first, second = (tests.difference for tests in found)
    named = [tuple(tests.predictive_p_values < LEVEL) for tests in found]
    return [
        {
            "variance of z": (first.z - second.z) ** 2 / 2,
            "verdicts differ": (first.p_value < LEVEL) != (second.p_value < LEVEL),
            "names differ": named[0] != named[1],
        }
    ]


def analysis_by_seed(seed, scenario):
    """Whole analyses of one trial. Variances between seeds are in units of the reported standard error, squared."""
    trial = benchtm.draw(scenario, "continuous", seed.rng())
    data = {"trial": trial.covariates.with_columns(arm=trial.arm, y=trial.outcome.y)}
    keys = {"kind": "subgroups", "treatment": "arm", "control": 0, "outcome": "y", "better": "higher"}
    keys |= {"randomized": True, "covariates": trial.covariates.columns, "methods": "deeprab"}
    tables, rules = [], set()
    for other in range(SEEDS):
        plan = {
            "study": {"id": "seeds", "seed": other, "subject": False},
            "data": {"trial": {}},
            "analyses": {"a": keys},
        }
        with tempfile.TemporaryDirectory() as folder:
            output = erplan.run(plan, folder, data=data, jobs=1)
        tables.append(output.table)
        rules.add(next((found.partition(". Among")[0] for found in output.findings["a"] if "As a rule" in found), ""))
    table = pl.concat(tables)

    def variance(term):
        estimates, errors = (table.filter(term=term, statistic=name).group_by("group") for name in ("estimate", "se"))
        return (
            estimates.agg(pl.col("value").var())["value"].mean()
            / errors.agg(pl.col("value").mean())["value"].pow(2).mean()
        )

    importance = np.array([each.filter(term="importance", statistic="estimate")["value"] for each in tables])
    return [
        {
            "variance of the average": variance("average_effect"),
            "variance of the thirds": variance("subgroup_effect"),
            "variance of RATE": variance("rate"),
            "correlation of importance": np.corrcoef(importance)[np.triu_indices(SEEDS, 1)].mean(),
            "first covariate differs": len(set(importance.argmax(axis=1))) > 1,
            "gives a rule": rules != {""},
            "rules differ": len(rules) > 1,
        }
    ]


def show_means(rows, by):
    show(rows.group_by(by, maintain_order=True).agg(pl.len().alias("trials"), pl.exclude("scenario").mean()))


if __name__ == "__main__":
    given = arguments(__doc__, 25, ["power", "size", "naming", "test-by-seed", "analysis-by-seed"])
    scenarios = [{"scenario": number} for number in benchtm.SCENARIOS]
    if given.part in ("size", "naming"):
        trial, designs = (size, NULL_DESIGNS) if given.part == "size" else (naming, NAMING_DESIGNS)
        cells = [{"design": design} | cell for design in designs for cell in scenarios]
        show_means(simulate(trial, cells, given), "design")
    else:
        trial = {"power": power, "test-by-seed": test_by_seed, "analysis-by-seed": analysis_by_seed}[given.part]
        rows = simulate(trial, scenarios, given)
        show_means(rows, "scenario")
        show(rows.drop("scenario").mean())
