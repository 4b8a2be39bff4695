"""A diagram's text means what it means to dagitty, or is refused."""

import json
import random

import pytest

from erplan import r
from erplan.errors import NotIdentifiableError, Refusal
from erplan.graph.dag import Dag

MARKS = ("latent", "exposure", "outcome", "adjusted", "selected")
# dagitty's own parser, asked once for all the texts. It gives null for one that it rejects.
READ_IN_DAGITTY = """function(texts) {
  js <- V8::v8()
  js$source(system.file("js", "dagitty-alg.js", package = "dagitty"))
  js$assign("texts", as.list(texts))
  js$eval('JSON.stringify(texts.map(text => { try {
    const g = DAGitty.GraphParser.parseGuess(text), ids = nodes => nodes.map(node => node.id)
    const edges = type => g.getEdges().filter(e => e.directed == type).map(e => ids([e.v1, e.v2]))
    return [g.getVertexIDs(), edges(DAGitty.Graph.Edgetype.Directed), edges(DAGitty.Graph.Edgetype.Bidirected),
      [g.getLatentNodes(), g.getSources(), g.getTargets(), g.getAdjustedNodes(), g.getSelectedNodes()].map(ids)]
  } catch (error) { return null } }))')
}"""
NAMES = ["a", "b", "c", "x1", "y.2", "_z", '"blood pressure"', '"größe"', r'"5\" tall"', '"a"', "7", "dag", '"p#q//r"']
ATTRIBUTES = ["[latent]", '[e,pos="-1.5,2"]', "[outcome adjusted]", '[s; label="x, y"]', "[u,]", "[]", "[beta=-0.3]"]
DAMAGE = [
    *',;{}[]="-<>@\\+é\n',
    "->",
    "--",
    "<-@",
    "[latent]",
    "[Latent]",
    "[pos]",
    'bb="1"',
    "node",
    "graph",
    "a-b",
    '""',
]


def statement(rng, depth=0):
    def end():
        if depth < 2 and rng.random() < 0.2:
            return ["{", *statement(rng, depth + 1), *statement(rng, depth + 1), "}"]
        return [rng.choice(NAMES)]

    if rng.random() < 0.4:
        return [rng.choice(NAMES), *rng.sample(ATTRIBUTES, rng.randint(0, 1))]
    tokens = end()
    for _ in range(rng.randint(1, 2)):
        tokens += [rng.choice(["->", "->", "<-", "<->"]), *end()]
    return tokens + rng.sample(['[pos="0,1"]'], rng.random() < 0.2)


def model_code(seed, damaged):
    rng = random.Random(seed)
    tokens = [token for _ in range(rng.randint(1, 3)) for token in statement(rng)]
    for _ in range(rng.randint(1, 2) if damaged else 0):
        at = rng.randrange(len(tokens) + 1)
        tokens[at : at + rng.randint(0, 1)] = rng.sample(DAMAGE, rng.randint(0, 1))
    spaces = [" ", " ", "\n", ";", "\t", *([""] if damaged else [])]
    return "dag {" + "".join(rng.choice(spaces) + token for token in tokens) + "}"


def test_text_is_read_as_dagitty_reads_it_or_refused():
    texts = [model_code(seed, damaged=seed % 4 > 0) for seed in range(4000)]
    readings = json.loads(r.call(READ_IN_DAGITTY, texts=texts)[0])
    agreed = 0
    for seed, (text, theirs) in enumerate(zip(texts, readings, strict=True)):
        try:
            dag = Dag.from_dagitty(text)
        except Refusal as refusal:
            assert seed % 4 > 0 or "cycle" in str(refusal), text
            continue
        assert theirs is not None, text
        nodes, directed, bidirected, marked = theirs
        assert dag.nodes == tuple(sorted(nodes)), text
        assert dag.directed == sorted(map(tuple, directed)), text
        assert dag.bidirected == sorted(tuple(sorted(ends)) for ends in bidirected), text
        assert [dag.marked(mark) for mark in MARKS] == [sorted(names) for names in marked], text
        agreed += 1
    assert agreed > 1000
    assert readings.count(None) > 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { x -> y\n z -> x,y }", r"Line 2 .* write z -> \{x y\}"),
        ("dag { x -> y /* z -> y }", "must be closed"),
        ("dag { il-6 -> y }", "needs double quotes"),
        ("dag { größe -> y }", "needs double quotes"),
        ("dag { {a b} [latent] }", "line of its own"),
        ("dag { u -> y [latent] }", "marks no node"),
        ("dag { u [Latent] }", r"Write \[latent\]"),
        ("dag { a -> b } b -> c", "nothing more"),
        ("dag " + "{" * 5000, "nests"),
    ],
    ids=lambda text: text[:30],
)
def test_a_refusal_says_how_to_write_it(text, message):
    with pytest.raises(Refusal, match=message):
        Dag.from_dagitty(text)


@pytest.mark.parametrize("comment", ["/* z -> y */", "/* z -> y\n } */", "// z -> y\n", "# z -> y, it's \"so\n"])
def test_a_comment_draws_nothing(comment):
    dag = Dag.from_dagitty(f"{comment} dag {{ z -> x {comment} x -> {comment} y }} {comment}")
    assert dag.directed == [("x", "y"), ("z", "x")]


def test_edges_may_have_comments_too():
    dag = Dag.from_edges(["visit# -> x  # not z -> y", "/* z -> y */", "x -> /* m -> */ y // why"])
    assert dag.directed == [("visit#", "x"), ("x", "y")]


@pytest.mark.parametrize("line", ["z -> x y", "z -> x; z -> y", "z -> {x y}", "z -> x\nz -> y", "z => y", "z [latent]"])
def test_an_edge_in_another_syntax_never_becomes_a_node(line):
    with pytest.raises(Refusal, match=r"not an edge|Put a comma"):
        Dag.from_edges(["x -> y", line])


def test_a_selected_node_is_conditioned_on_as_by_a_filter():
    opened = Dag.from_dagitty("dag { x -> y  x -> stayed <- frail -> y  stayed [selected] }")
    assert opened.minimal_adjustment_sets("x", "y") == [{"frail"}]
    closed = Dag.from_dagitty("dag { x -> y  x <- adult -> y  adult [selected] }")
    assert closed.minimal_adjustment_sets("x", "y") == [set()]
    with pytest.raises(NotIdentifiableError):
        Dag.from_dagitty("dag { x -> y -> seen  seen [selected] }").minimal_adjustment_sets("x", "y")
