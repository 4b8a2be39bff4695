"""Reads a diagram from a plan's edge lines, or from dagitty's text."""

import itertools
import re
from dataclasses import dataclass, field

from erplan.errors import Refusal

MOST_NODES = 500
MOST_EDGES = 10_000
MOST_CHARACTERS = 1_000_000

_MARKS = {"unobserved": "latent", "source": "exposure", "target": "outcome"}
_MARKS |= {"l": "latent", "u": "latent", "s": "selected", "a": "adjusted", "e": "exposure", "o": "outcome"}
_ARROW = re.compile(r"(<->|->|<-)")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|<->|->|<-|--|@-[@>]|[{}\[\]=]|(?:[^\s{}\[\]=,;"<>@-]|-(?![->@]))+|[^\s,;]')


@dataclass
class Drawing:
    nodes: dict[str, None] = field(default_factory=dict)
    directed: set[tuple[str, str]] = field(default_factory=set)
    bidirected: set[tuple[str, str]] = field(default_factory=set)
    marks: set[tuple[str, str]] = field(default_factory=set)  # a node, and what dagitty marks it as

    def add(self, names: list[str]) -> list[str]:
        self.nodes |= dict.fromkeys(names)
        if len(self.nodes) > MOST_NODES:
            raise Refusal(f"The diagram has more than {MOST_NODES} nodes. List plain covariates under `baseline`.")
        return names

    def connect(self, left: list[str], arrow: str, right: list[str]) -> None:
        for a, b in itertools.product(left, right):
            if a == b:
                raise Refusal(f"{a!r} points to itself, which is a cycle. Remove that edge.")
            if arrow == "<->":
                self.bidirected.add((min(a, b), max(a, b)))
            else:
                self.directed.add((a, b) if arrow == "->" else (b, a))
        if len(self.directed) + len(self.bidirected) > MOST_EDGES:
            raise Refusal(f"The diagram has more than {MOST_EDGES:,} edges. Merge nodes that play the same role.")


def from_edges(lines: list[str]) -> Drawing:
    """Lines such as `age, weight -> exposure -> response` and `a <-> b`."""
    drawing = Drawing()
    for line in lines:
        parts = _ARROW.split(line)
        groups = [[name.strip() for name in part.split(",")] for part in parts[::2]]
        if any(not name or re.search(r"[<>→←]|--|^-|-$| - ", name) for group in groups for name in group):
            raise Refusal(f"{line!r} is not an edge. Write names joined by ->, <- or <->, as in 'age, sex -> y'.")
        for group in groups:
            drawing.add(group)
        for left, arrow, right in zip(groups, parts[1::2], groups[1:]):
            drawing.connect(left, arrow, right)
    return drawing


def from_dagitty(text: str) -> Drawing:
    if len(text) > MOST_CHARACTERS:
        raise Refusal(f"The dagitty text is longer than {MOST_CHARACTERS:,} characters. Paste only the model code.")
    whole = re.fullmatch(r'\s*(?:strict\s+)?(\w+)(?:\s+[\w"]+)?\s*\{(.*)\}\s*', text, re.DOTALL)
    if not whole or whole[1].lower() != "dag":
        raise Refusal("The dagitty text must be a DAG, of the form dag { ... }. Paste the model code from dagitty.net.")
    parser = _Parser(_TOKEN.findall(whole[2])[::-1], Drawing())
    parser.statements(0)
    if parser.tokens:
        raise Refusal("The dagitty text has a } with no { before it. Paste the whole model code again.")
    return parser.drawing


@dataclass
class _Parser:
    tokens: list[str]  # last first
    drawing: Drawing

    def next_is(self, *options: str) -> bool:
        return bool(self.tokens) and self.tokens[-1] in options

    def name(self) -> str:
        token = self.tokens.pop() if self.tokens else ""
        if len(token) > 1 and token.startswith('"'):
            return token[1:-1].replace('\\"', '"')
        if not re.fullmatch(r'[^{}\[\]=<>@"#]+', token) or token == "--":
            raise Refusal(
                f"The dagitty text has {repr(token) if token else 'its end'} where a name belongs. "
                "A DAG joins names with ->, <- and <-> only, and closes every bracket."
            )
        return token

    def statements(self, depth: int) -> list[str]:
        names: list[str] = []
        while self.tokens and not self.next_is("}"):
            if self.tokens[-2:-1] == ["="]:  # an attribute of the graph, such as its bounding box
                del self.tokens[-3:]
                continue
            left = self.operand(depth)
            self.mark(left, self.attributes())
            names += left
            while self.next_is("->", "<-", "<->"):
                arrow, right = self.tokens.pop(), self.operand(depth)
                self.drawing.connect(left, arrow, right)
                self.attributes()
                names, left = names + right, right
        return list(dict.fromkeys(names))

    def operand(self, depth: int) -> list[str]:
        if not self.next_is("{"):
            return self.drawing.add([self.name()])
        if depth >= 20:
            raise Refusal("The dagitty text nests braces more than 20 deep. Write the edges out.")
        self.tokens.pop()
        names = self.statements(depth + 1)
        if not self.tokens:
            raise Refusal("The dagitty text has a { that is never closed. Paste the whole model code again.")
        self.tokens.pop()
        return names

    def attributes(self) -> set[str]:
        found = set()
        if self.next_is("["):
            self.tokens.pop()
            while not self.next_is("]"):
                found.add(self.name().lower())
                if self.next_is("="):
                    del self.tokens[-2:]
            self.tokens.pop()
        return found

    def mark(self, names: list[str], attributes: set[str]) -> None:
        self.drawing.marks |= {(name, _MARKS.get(mark, mark)) for name in names for mark in attributes}
