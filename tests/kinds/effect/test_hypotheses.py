"""Levels, directions, margins and families."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from erplan import Refusal, r
from erplan.inference import multiplicity

HIGH = {"method": "adjusted", "arm": "High dose", "versus": "Placebo"}
RELAPSE = {"time": "days", "event": "relapsed = 1"}


def test_holm_and_hochberg_agree_with_r():
    for p in np.random.default_rng(0).beta(0.4, 3, (5, 6)).round(2):
        for method in ("holm", "hochberg"):
            assert getattr(multiplicity, method)(p) == pytest.approx(
                r.call("function(p, m) p.adjust(p, m)", p=p, m=method)
            )


@pytest.mark.parametrize("name", ["holm", "gatekeeping", "successive", "six"])
def test_published_graphs(shared_data, name):
    graph = pl.read_csv(shared_data / "multiplicity" / f"graph_{name}.csv", infer_schema_length=None)
    found = multiplicity.graphical(
        graph["p"].to_numpy(), graph["weight"].to_numpy(), graph.select("^to_.*$").to_numpy()
    )
    assert found == pytest.approx(graph["adjusted_bonferroni"].to_numpy())


@pytest.mark.parametrize("seed", range(10))
def test_a_graph_is_its_closed_test(seed):
    """An intersection's weights are where the alpha of the hypotheses outside it ends up, as in an absorbing chain."""
    rng = np.random.default_rng(seed)
    p = rng.beta(0.3, 5, 4)
    weights = rng.dirichlet(np.ones(4))
    transitions = rng.random((4, 4)) * (1 - np.eye(4))
    transitions /= transitions.sum(axis=1, keepdims=True)
    closed = np.zeros(4)
    for inside in map(np.array, itertools.product([True, False], repeat=4)):
        if inside.any():
            passing = np.linalg.inv(np.eye((~inside).sum()) - transitions[~inside][:, ~inside])
            own = weights[inside] + weights[~inside] @ passing @ transitions[~inside][:, inside]
            closed[inside] = np.maximum(closed[inside], min((p[inside] / own).min(), 1))
    assert multiplicity.graphical(p, weights, transitions) == pytest.approx(closed)


def test_a_fixed_sequence_stops_at_its_first_failure_and_families_are_apart(run, plan_of, trial):
    plan = plan_of("effect", treatment="arm", control="Placebo", randomized=True, outcome="age")
    plan["analyses"]["b"] = {"varies": "a", "outcome": "change"}
    plan["analyses"]["c"] = {"varies": "b"}
    plan["multiplicity"] = [
        {"method": "fixed_sequence", "analyses": ["b: High dose", "a: High dose", "b: Low dose"]},
        {
            "method": "graph",
            "analyses": ["c: High dose", "c: Low dose"],
            "weights": [1, 0],
            "transitions": [[0, 1], [0, 0]],
        },
    ]
    found = run(plan, data={"trial": trial})
    assert found("difference", "rejected", analysis="b", arm="High dose") == 1
    assert [found("difference", "rejected", analysis=name, arm="Low dose") for name in "bc"] == [0, 1]
    assert "nominally significant" in found.findings and (found.folder / "multiplicity-2.svg").exists()


def test_a_significant_harm_is_called_one_and_passes_no_alpha_on(effect, trial):
    family = {"method": "fixed_sequence", "analyses": ["a: High dose", "a: Low dose"]}
    harm = effect(trial, "Placebo", outcome="change", better="higher", multiplicity=family)
    assert harm("difference", "p_value", **HIGH) < 1e-4 and harm("difference", "rejected", arm="High dose") == 0
    assert "Placebo did better: this is a significant harm of High dose" in harm.findings
    benefit = effect(trial, "Placebo", outcome=RELAPSE, better="higher", multiplicity=family)
    assert benefit("hazard_ratio", "rejected", arm="High dose") == 1 and "so High dose did better" in benefit.findings


@pytest.mark.parametrize(
    ("keys", "term", "limit"),
    [
        ({"outcome": "age", "better": "higher"}, "difference", "lower"),
        ({"outcome": {"event": "age > 60"}, "better": "lower", "methods": "mantel_haenszel"}, "difference", "upper"),
        ({"outcome": {"time": "age", "event": "relapsed = 0"}, "better": "higher"}, "hazard_ratio", "upper"),
    ],
)
def test_a_margin_at_the_intervals_limit_has_the_one_sided_level_as_its_p_value(effect, trial, keys, term, limit):
    keys = {"methods": "adjusted", "where": "dose <> 10", "confidence": 0.9} | keys
    margin = effect(trial, "Placebo", **keys)(term, limit)
    found = effect(trial, "Placebo", margin=margin, **keys)
    assert found(term, "p_non_inferiority") == pytest.approx(0.05) and "90% CI" in found.findings


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"margin": -1}, "needs a direction"),
        ({"margin": 1, "better": "higher"}, "lies below 0"),
        ({"outcome": RELAPSE, "margin": 1.3, "better": "lower"}, "`better` is about the time"),
        ({"outcome": "relapsed", "margin": -10, "better": "higher"}, "percentage points"),
        ({"outcome": RELAPSE, "margin": 1.3, "better": "higher", "primary_term": "log_rank"}, "has no margin"),
        ({"outcome": "relapsed", "primary_term": "cmh"}, "belongs to the method 'mantel_haenszel'"),
        ({"methods": "exact"}, "is for a binary outcome"),
        ({"times": [1]}, "would be ignored"),
        ({"multiplicity": {"method": "bonferroni", "analyses": "a"}}, "'bonferroni' is not allowed"),
        ({"multiplicity": {"method": "fixed_sequence", "analyses": "a"}}, "needs their order"),
        ({"multiplicity": [{"method": "holm", "analyses": "a"}] * 2}, "listed twice"),
        ({"multiplicity": {"method": "graph", "analyses": "a: Low dose", "weights": 1}}, "needs 1 `weights`"),
        (
            {"outcome": RELAPSE, "primary_term": "log_rank", "multiplicity": {"method": "dunnett", "analyses": "a"}},
            "one regression",
        ),
    ],
)
def test_keys_that_contradict_one_another_are_refused(effect, trial, keys, message):
    with pytest.raises(Refusal, match=message):
        effect(trial, "Placebo", **{"outcome": "change"} | keys)


@pytest.mark.parametrize("as_category", [False, True])
def test_a_missing_confounder_is_imputed_so_that_the_confounding_goes(run, plan_of, as_category):
    rng = np.random.default_rng(0)
    c = rng.choice([-1.0, 1.0], 3000) if as_category else rng.normal(size=3000)
    arm = rng.random(3000) < expit(c)
    known = pl.Series(c).set(pl.Series(rng.random(3000) < 0.3), None)
    data = {"arm": arm, "y": 3 * c + rng.normal(size=3000), "c": known > 0 if as_category else known}
    keys = {"treatment": "arm", "control": False, "outcome": "y", "missing_covariates": "impute"}
    found = run(plan_of("effect", dag={"edges": ["c -> arm, y", "arm -> y"]}, **keys), data={"trial": data})
    assert abs(found("difference", method="adjusted")) < 2.5 * found("difference", "se", method="adjusted") < 0.2
    assert found("difference", method="unadjusted") > 2
