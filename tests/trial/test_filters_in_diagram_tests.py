import numpy as np


def test_a_filter_on_a_range_is_conditioned_on_when_the_diagram_is_tested(run, plan_of):
    """Selecting on `score` ties its two causes together, and leaves `sex` independent of both."""
    rng, n = np.random.default_rng(0), 600
    age, weight, sex, arm = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 2, n), rng.integers(0, 2, n)
    score = age + weight + 0.3 * rng.normal(size=n)
    data = {"age": age, "weight": weight, "sex": sex, "score": score, "arm": arm, "y": arm + sex + rng.normal(size=n)}
    dag = {"edges": ["age, weight -> score", "arm, sex -> y"]}
    plan = plan_of("effect", dag=dag, treatment="arm", control=0, outcome="y", where="score > 0")

    tests = run(plan, data={"trial": data}).table.filter(term="independence", statistic="adjusted_p_value")

    pairs = set(tests.select("variable", "level").iter_rows())
    assert ("age", "sex") in pairs and ("age", "weight") not in pairs
    assert tests["value"].min() > 0.05
