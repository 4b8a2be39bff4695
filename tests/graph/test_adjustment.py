import itertools
import time

import numpy as np
import pytest

from erplan import r
from erplan.errors import ErplanWarning, NotIdentifiableError, Refusal
from erplan.graph.dag import Dag
from erplan.graph.identification import identify

DAGITTY_SETS = """function(text, x, y) {
  sets <- dagitty::adjustmentSets(dagitty::dagitty(text), x, y, type = "minimal")
  unname(lapply(sets, as.character))
}"""


def minimal_sets(text, x, y):
    try:
        return set(Dag.from_dagitty(text).minimal_adjustment_sets(x, y))
    except NotIdentifiableError:
        return set()


def dagitty_sets(text, x, y):
    return {frozenset(members) for members in r.call(DAGITTY_SETS, text=text, x=x, y=y)}


def random_diagram(seed, size=8, density=0.35):
    rng = np.random.default_rng(seed)
    names = [f"v{i}" for i in range(size)]
    pairs = list(itertools.combinations(names, 2))
    x, y = (names[i] for i in sorted(rng.choice(range(size // 3, size), 2, replace=False)))
    lines = [f"{n} [latent]" if n not in (x, y) and rng.random() < 0.15 else n for n in names]
    lines += [f"{a} -> {b}" for a, b in pairs if rng.random() < density]
    lines += [f"{a} <-> {b}" for a, b in pairs if rng.random() < 0.06]
    return "dag {\n" + "\n".join(lines) + "\n}", x, y


def test_minimal_sets_agree_with_dagitty_on_its_examples():
    examples = r.call("""function() {
      names <- c("M-bias", "confounding", "mediator", "paths", "Sebastiani", "Polzer", "Schipf", "Shrier", "Acid",
                 "Thoemmes", "Kampen")
      lapply(lapply(names, dagitty::getExample), function(g)
        c(as.character(g), dagitty::exposures(g)[1], dagitty::outcomes(g)[1], dagitty::isAcyclic(g)))
    }""")
    dags = [(text, x, y) for text, x, y, acyclic in examples if acyclic == "TRUE" and " -- " not in text]
    assert len(dags) >= 10
    for text, x, y in dags:
        assert minimal_sets(text, x, y) == dagitty_sets(text, x, y), text


def test_minimal_sets_agree_with_dagitty_on_random_diagrams():
    for seed in range(150):
        text, x, y = random_diagram(seed, size=6 + seed % 9, density=0.3)
        if seed % 5 == 0 and "v1 [latent]" not in text:
            text = text.replace("\nv1\n", "\nv1 [adjusted]\n")
        assert minimal_sets(text, x, y) == dagitty_sets(text, x, y), text


def test_an_optimal_set_has_the_least_variance_in_linear_models():
    claims = 0
    for seed in range(400):
        text, x, y = random_diagram(seed, size=7)
        dag = Dag.from_dagitty(text)
        effect = dag.effect(x, y)
        if not effect.causal or (optimal := effect.optimal()) is None:
            assert not effect.causal or dag.unmeasured
            continue
        claims += 1
        rng, index = np.random.default_rng(seed), {node: i for i, node in enumerate(dag.graph)}
        paths = np.zeros((len(index), len(index)))
        for a, b in dag.graph.edges:
            paths[index[b], index[a]] = rng.uniform(0.3, 2) * rng.choice([-1, 1])
        total = np.linalg.inv(np.eye(len(index)) - paths)

        def variance(members, covariance=total @ total.T, index=index, x=x, y=y):
            def left(target, given):
                rows = [index[name] for name in (target, *given)]
                return 1 / np.linalg.inv(covariance[np.ix_(rows, rows)])[0, 0]

            return left(y, [x, *members]) / left(x, members)

        subsets = (s for k in range(len(effect.usable) + 1) for s in itertools.combinations(effect.usable, k))
        assert variance(optimal) <= min(variance(s) for s in subsets if effect.is_valid(s)) * (1 + 1e-8), text
    assert claims > 100


def test_no_optimal_set_is_claimed_where_it_depends_on_the_coefficients():
    assert Dag.from_edges(["a -> x -> y", "a -> c", "c <-> y"]).optimal_adjustment_set("x", "y") is None


def test_the_optimal_set_takes_causes_of_the_outcome_and_leaves_instruments():
    dag = Dag.from_edges(["dose -> x -> m -> y", "age -> x, y", "sex -> m", "health -> score, y"], latent=["health"])
    assert dag.optimal_adjustment_set("x", "y") == {"age", "sex", "score"}


def test_a_diagram_with_exponentially_many_sets_is_listed_to_a_cap_and_chosen_at_once():
    dag = Dag.from_edges(["x -> y", *(f"x <- a{i} -> b{i} -> y" for i in range(49))])
    start = time.process_time()
    with pytest.warns(ErplanWarning, match="more than 1000"):
        assert len(dag.minimal_adjustment_sets("x", "y")) == 1000
    assert identify(dag, "x", "y").adjustment == tuple(sorted(f"b{i}" for i in range(49)))
    assert time.process_time() - start < 20


def test_roles_come_with_their_paths():
    edges = ["z -> x -> m -> y -> d", "c -> x, y", "p -> y", "x <-> k", "k <-> y", "x -> s"]
    roles = {role.node: (role.role, role.path) for role in identify(Dag.from_edges(edges), "x", "y").roles}
    assert roles["c"] == ("confounder", "x <- c -> y")
    assert roles["m"] == ("mediator", "x -> m -> y")
    assert roles["k"] == ("collider", "x <-> k <-> y")
    assert [roles[node][0] for node in "zpsd"] == [
        "cause of treatment",
        "cause of the outcome",
        "consequence of treatment",
        "consequence of the outcome",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"covariates": ["m"]}, "lies on the path x -> m -> y"),
        ({"covariates": ["s"]}, "consequence of treatment"),
        ({"covariates": ["k"]}, "'k' opens the path x <-> k <-> y"),
        ({"filters": ["y"]}, "outcome itself"),
        ({"filters": ["k"]}, "population: Conditioning on 'k'"),
        ({"stated": []}, "leaves the path x <- c -> y open"),
    ],
)
def test_harmful_conditioning_is_refused(arguments, message):
    dag = Dag.from_edges(["x -> m -> y", "c -> x, y", "x <-> k", "k <-> y", "x -> s"])
    with pytest.raises(Refusal, match=message):
        identify(dag, "x", "y", **arguments)


def test_a_filter_can_make_a_randomised_treatment_confounded():
    dag = Dag.from_edges(["x -> y", "x -> stayed", "frail -> stayed, y"])
    assert not identify(dag, "x", "y", filters=["x"]).confounded
    filtered = identify(dag, "x", "y", filters=["stayed"])
    assert filtered.confounded and filtered.adjustment == ("frail",)


def test_implied_independencies():
    found = {(i.a, i.b, i.given) for i in Dag.from_edges(["a -> b -> c", "d -> c"]).independencies()}
    assert found == {("a", "c", ("b",)), ("a", "d", ()), ("b", "d", ())}


def test_dagitty_text_with_groups_quotes_and_positions():
    dag = Dag.from_dagitty(
        'dag { bb="0,0,1,1" "blood pressure" [latent,pos="-1,2"] {a b}->c<-"blood pressure"; a<->b }'
    )
    assert dag.directed == [("a", "c"), ("b", "c"), ("blood pressure", "c")]
    assert dag.bidirected == [("a", "b")] and dag.latent == {"blood pressure"}


@pytest.mark.parametrize(
    "text", ["pdag { a -> b }", "dag { a -- b }", "dag { a -> }", "dag { a -> b -> a }", "dag { a [x }"]
)
def test_text_that_is_no_dag_is_refused(text):
    with pytest.raises(Refusal):
        Dag.from_dagitty(text)
